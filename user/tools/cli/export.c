// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/new-file.h"
#include "lib/capture/directory.h"
#include "tools/cli/input.h"
#include "tools/export/export.h"
#include "lib/merge/samples.h"
#include "lib/stack/stack.h"
#include "tools/views/views.h"

#define STANDARD_OUTPUT "-"
/*
 * With this period, a sample's oldest branch is the previous sample's newest. The code between any
 * two branches is then in exactly one branch stack, which is what the optimisers count.
 */
#define DEFAULT_STACK_SIZE 32
#define DEFAULT_PERIOD	   (DEFAULT_STACK_SIZE - 1)
/* A browser gives Perfetto's viewer about 2 GB, and a trace takes many times its size there. */
#define DEFAULT_MAX_SIZE (50 * MIB)

/* An option's tag has a bit for each format that it goes with, or is 0 if it goes with all. */
enum {
	HTML = BIT(0),
	PERFETTO = BIT(1),
	FOLDED = BIT(2),
	CALLGRIND = BIT(3),
	LCOV = BIT(4),
	PERF = BIT(5),
};

static const struct format {
	const char *name;
	struct exporter *(*create)(const struct export_options *options);
	const char *default_output;
	unsigned int tag;
} formats[] = {
	{ "html", html_exporter, "spt.html", HTML },
	{ "perfetto", perfetto_exporter, "spt.pftrace", PERFETTO },
	{ "folded", folded_exporter, STANDARD_OUTPUT, FOLDED },
	{ "callgrind", callgrind_exporter, "callgrind.out.spt", CALLGRIND },
	{ "lcov", lcov_exporter, STANDARD_OUTPUT, LCOV },
	{ "perf", perf_exporter, "spt.perf", PERF },
};

#define FORMAT_NAMES "html, perfetto, folded, callgrind, lcov or perf"

struct request {
	const struct format *format;
	struct export_options options;
	bool needs_trace;     /* an option does */
	struct new_file file; /* unless it is standard output */
};

static bool parse_format(const struct command_option *option, const char *text)
{
	const struct format **format = option->state;

	for (*format = formats; *format < formats + ARRAY_SIZE(formats); ++*format)
		if (!strcasecmp((*format)->name, text))
			return true;
	return false;
}

static bool parse_max_size(const char *text, u64 *size)
{
	*size = 0;
	return !strcasecmp(text, "none") || parse_size(text, size);
}

static void check_option(struct request *request, const struct command_option *option)
{
	static const char *const of_sources[] = { "--include", "--exclude", "--source-dir", NULL };
	const struct format *format = request->format;
	bool is_size = option->number == &request->options.max_size;

	if (!(option->tag & format->tag))
		usage_error("%s does not go with --format=%s", option->name, format->name);
	if (format->tag == HTML && !request->options.shows_sources &&
	    matches_any(of_sources, option->name))
		usage_error("%s needs --sources", option->name);
	request->options.is_size_given |= is_size;
	request->needs_trace |= !is_size;
}

static void check_request(struct request *request, const struct command_option *options)
{
	const struct format *format = request->format;

	if (!format)
		usage_error("give --format=" FORMAT_NAMES);
	for (; options->name; options++)
		if (options->is_given && options->tag)
			check_option(request, options);
	request->options.out_name = request->options.out_name ?: format->default_output;
	if (!strcmp(request->options.out_name, STANDARD_OUTPUT) &&
	    strcmp(format->default_output, STANDARD_OUTPUT) != 0 && isatty(STDOUT_FILENO))
		usage_error("--format=%s is not for a terminal; give -o FILE", format->name);
}

static int check_input(const struct request *request, const struct input *input)
{
	if (is_sampled(&input->trace) && (request->format->tag != FOLDED || request->needs_trace))
		return fail(
			"%s has no trace; of samples, only --format=folded can be made, without --weight or --inline",
			input->name);
	if (request->options.weight == WEIGHT_TIME && input->trace.origin == UNKNOWN_TIME)
		return fail("%s has no times; use --weight=instructions", input->name);
	return 0;
}

static bool is_standard_output(const struct request *request)
{
	return !strcmp(request->options.out_name, STANDARD_OUTPUT);
}

static void watch(const struct request *request)
{
	struct stat status;

	if (!(is_standard_output(request) ? fstat(STDOUT_FILENO, &status) :
					    stat(request->options.out_name, &status)))
		watch_output(&status);
}

/*
 * Protects programs and debug files from being overwritten. output_was_read() is not enough: they
 * are opened only when needed, and some of them by libdw.
 */
static bool is_elf(const char *path)
{
	__autoclose int fd = open_regular(path, 0);
	char magic[SELFMAG];

	return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static int check_not_read(const char *name)
{
	return output_was_read() ? fail("%s is being read; give -o another name", name) : 0;
}

static int open_output(struct request *request)
{
	const char *name = request->options.out_name;
	__autofree char *target = follow_links(name);

	if (is_standard_output(request)) {
		request->options.out = stdout;
		request->options.out_name = "standard output";
		return check_not_read(request->options.out_name);
	}
	if (check_not_read(name))
		return -1;
	if (directory_reserves(target))
		return fail("%s is a part of a capture; give -o another name", name);
	if (is_elf(name))
		return fail("%s is a program or its debug file; give -o another name", name);
	if (new_file_open(&request->file, name, DEFFILEMODE))
		return fail("cannot write %s: %m; give -o another name", name);
	request->options.out = request->file.out;
	return 0;
}

/* An export that fails leaves the earlier one as it was. */
static int close_output(struct request *request, bool complete)
{
	const char *name = request->options.out_name;

	if (request->options.out == stdout)
		return complete ? 0 : -1;
	if (complete && !check_not_read(name))
		return new_file_commit(&request->file) ? fail("cannot write %s: %m", name) : 0;
	new_file_discard(&request->file);
	return -1;
}

static int export_samples(struct request *request, struct input *input)
{
	u64 count = fold_samples(&request->options);
	int error = close_output(request, count);
	int status = input_conclude_samples(input, count);

	return error ? EXIT_FAILURE : status;
}

static int export_trace(struct request *request, struct input *input)
{
	struct exporter *exporter = request->format->create(&request->options);
	bool complete, is_named = request->file.target;
	struct timeline timeline;

	if (!exporter) {
		close_output(request, false);
		return EXIT_FAILURE;
	}
	input_decode(input, exporter->view, &timeline);
	if (to_stacks(exporter->view))
		mention_missing_symbols(&to_stacks(exporter->view)->functions);
	complete = !exporter->finish(exporter, &timeline) &&
		   (timeline.totals.instructions || timeline.totals.notes);
	complete = !close_output(request, complete);
	if (complete && is_named)
		notice("wrote %s", request->options.out_name);
	return input_finish(input, &timeline, !complete);
}

static void request_free(struct request *request)
{
	vec_free(&request->options.sources.included);
	vec_free(&request->options.sources.excluded);
}

static int run_export(int argc, char **argv)
{
	static const char *const weights[] = { "instructions", "time", "calls", NULL };
	__cleanup(request_free) struct request request = {
		.options = { .period = DEFAULT_PERIOD,
			     .stack_size = DEFAULT_STACK_SIZE,
			     .max_size = DEFAULT_MAX_SIZE },
	};
	__cleanup(input_free) struct input input;
	struct export_options *chosen = &request.options;
	struct command_option own[] = {
		{ "--format", .parse = parse_format, .state = &request.format,
		  .rule = "--format takes " FORMAT_NAMES },
		{ "--max-size", .number = &chosen->max_size, .parse_number = parse_max_size,
		  .rule = "--max-size takes a size, such as 50M, or none",
		  .tag = PERFETTO | FOLDED },
		{ "--weight", .choice = &chosen->weight, .words = weights, .tag = FOLDED },
		{ "--period", .number = &chosen->period,
		  .rule = "--period takes a number of branches, from 1", .tag = PERF },
		{ "--stack", .number = &chosen->stack_size, .may_be_zero = true,
		  .most = MAX_BRANCH_STACK,
		  .rule = "--stack takes a number of branches, from 0 to 1024", .tag = PERF },
		{ "--inline", .flag = &chosen->shows_inlined,
		  .tag = HTML | PERFETTO | FOLDED | CALLGRIND },
		{ "--include", .texts = &chosen->sources.included, .tag = HTML | LCOV },
		{ "--exclude", .texts = &chosen->sources.excluded, .tag = HTML | LCOV },
		{ "--sources", .flag = &chosen->shows_sources, .tag = HTML },
		{ SOURCE_DIR_OPTION(&chosen->source_folder), .tag = HTML },
		{ "--output", 'o', .text = &chosen->out_name, .rule = "-o needs a file's name" },
		{},
	};

	input_init(&input);
	input_parse(&input, argc, argv, own);
	check_request(&request, own);
	watch(&request);
	if (input_open(&input))
		return EXIT_FAILURE;
	input.shows_inlined = chosen->shows_inlined;
	chosen->selection = &input.selection;
	chosen->trace = &input.trace;
	chosen->capture_name = input.name;
	chosen->repeated = input.repeated.items;
	chosen->nr_repeated = input.repeated.count;
	chosen->capture_path =
		strcmp(input.name, CAPTURE_DEFAULT_PATH) ? input.request.path : input.name;
	if (check_input(&request, &input) || open_output(&request))
		return EXIT_FAILURE;
	return (is_sampled(&input.trace) ? export_samples : export_trace)(&request, &input);
}

const struct command export_command = {
	.name = "export",
	.summary = "write a trace as a web page, or for Perfetto, KCachegrind and others",
	.help = "Usage: spt export --format=NAME [OPTION]... [CAPTURE]\n"
		"Write a trace as a file for another tool.\n"
		"\n"
		"  --format=html        a page with a timeline and a flame graph (to spt.html)\n"
		"    --sources          with annotated source; takes --include and --exclude\n"
		"    --source-dir DIR   look for the sources there first\n"
		"  --format=perfetto    for Perfetto's viewer (to spt.pftrace)\n"
		"    --max-size SIZE    drop the shortest calls to fit: 50M (the default), or none\n"
		"  --format=folded      stacks for flame graphs (to standard output)\n"
		"    --max-size SIZE    merge the lightest paths to fit; likewise\n"
		"    --weight NAME      instructions (the default), time or calls\n"
		"  --format=callgrind   for KCachegrind (to callgrind.out.spt)\n"
		"  --format=lcov        line and branch coverage (to standard output)\n"
		"    --include PATTERN  only these sources, such as 'src/*'; repeatable\n"
		"    --exclude PATTERN  not these; likewise\n"
		"  --format=perf        a perf.data for perf, autofdo and BOLT (to spt.perf)\n"
		"    --period N         a sample every N taken branches (default: 31)\n"
		"    --stack N          with the last N branches in it (default: 32)\n"
		"  --inline             with inlined functions; not for lcov and perf\n"
		"  -o, --output FILE    where to write; - is standard output\n" FILTER_HELP
			INPUT_HELP "\n"
		"Examples:\n"
		"  spt export --format=html && xdg-open spt.html\n"
		"  spt export --format=perfetto --max-size 200M -o big.pftrace\n"
		"  spt export --format=lcov -o run.info && genhtml -o coverage run.info\n",
	.run = run_export,
};
