// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/message.h"
#include "lib/base/new-file.h"
#include "lib/base/text.h"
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

enum {
	OPTION_FORMAT = COMMAND_OPTION,
	OPTION_MAX_SIZE,
	OPTION_WEIGHT,
	OPTION_PERIOD,
	OPTION_STACK,
	OPTION_INLINED,
	OPTION_INCLUDE,
	OPTION_EXCLUDE,
	OPTION_SOURCES,
	OPTION_SOURCE_DIR,
};

static const struct option options[] = {
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
	{ "weight", required_argument, NULL, OPTION_WEIGHT },
	{ "period", required_argument, NULL, OPTION_PERIOD },
	{ "stack", required_argument, NULL, OPTION_STACK },
	{ "inline", no_argument, NULL, OPTION_INLINED },
	{ "include", required_argument, NULL, OPTION_INCLUDE },
	{ "exclude", required_argument, NULL, OPTION_EXCLUDE },
	{ "sources", no_argument, NULL, OPTION_SOURCES },
	{ "source-dir", required_argument, NULL, OPTION_SOURCE_DIR },
	{ "output", required_argument, NULL, 'o' },
	FILTER_OPTIONS,
	INPUT_OPTIONS,
	{},
};

#define OWN(option)	  BIT((option)-COMMAND_OPTION)
#define CHOICE_OF_SOURCES (OWN(OPTION_INCLUDE) | OWN(OPTION_EXCLUDE) | OWN(OPTION_SOURCE_DIR))

static const struct format {
	const char *name;
	struct exporter *(*create)(const struct export_options *options);
	const char *default_output;
	u64 own_options;
} formats[] = {
	{ "html", html_exporter, "spt.html",
	  OWN(OPTION_INLINED) | OWN(OPTION_SOURCES) | CHOICE_OF_SOURCES },
	{ "perfetto", perfetto_exporter, "spt.pftrace",
	  OWN(OPTION_MAX_SIZE) | OWN(OPTION_INLINED) },
	{ "folded", folded_exporter, STANDARD_OUTPUT,
	  OWN(OPTION_MAX_SIZE) | OWN(OPTION_WEIGHT) | OWN(OPTION_INLINED) },
	{ "callgrind", callgrind_exporter, "callgrind.out.spt", OWN(OPTION_INLINED) },
	{ "lcov", lcov_exporter, STANDARD_OUTPUT, OWN(OPTION_INCLUDE) | OWN(OPTION_EXCLUDE) },
	{ "perf", perf_exporter, "spt.perf", OWN(OPTION_PERIOD) | OWN(OPTION_STACK) },
};

#define FORMAT_NAMES "html, perfetto, folded, callgrind, lcov or perf"

struct request {
	const struct format *format;
	struct export_options options;
	u64 given;
	struct new_file file; /* unless it is standard output */
};

static int bad_value(const char *rule)
{
	return usage_error(&export_command, "%s, not '%s'", rule, optarg);
}

static int take_format(struct request *request)
{
	for (request->format = formats; request->format < formats + ARRAY_SIZE(formats);
	     request->format++)
		if (!strcasecmp(request->format->name, optarg))
			return ARGUMENTS_OK;
	return bad_value("--format takes " FORMAT_NAMES);
}

static int take_option(int option, void *state)
{
	static const char *const weights[] = { "instructions", "time", "calls", NULL };
	struct request *request = state;
	struct export_options *chosen = &request->options;

	if (option == 'o') {
		chosen->out_name = optarg;
		return *optarg ? ARGUMENTS_OK :
				 usage_error(&export_command, "-o needs a file's name");
	}
	request->given |= OWN(option);
	switch (option) {
	case OPTION_FORMAT:
		return take_format(request);
	case OPTION_WEIGHT:
		return take_word(&export_command, "--weight", weights, &chosen->weight);
	case OPTION_SOURCE_DIR:
		chosen->source_folder = optarg;
		if (!is_directory(optarg))
			return bad_value("--source-dir takes a folder");
		break;
	case OPTION_INCLUDE:
		*vec_push(&chosen->sources.included) = optarg;
		break;
	case OPTION_EXCLUDE:
		*vec_push(&chosen->sources.excluded) = optarg;
		break;
	case OPTION_MAX_SIZE:
		chosen->max_size = 0;
		if (strcasecmp(optarg, "none") != 0 && !parse_size(optarg, &chosen->max_size))
			return bad_value("--max-size takes a size, such as 50M, or none");
		break;
	case OPTION_PERIOD:
		if (!parse_u64(optarg, 10, &chosen->period) || !chosen->period)
			return bad_value("--period takes a number of branches, from 1");
		break;
	case OPTION_STACK:
		if (!parse_u64(optarg, 10, &chosen->stack_size) ||
		    chosen->stack_size > MAX_BRANCH_STACK)
			return bad_value("--stack takes a number of branches, from 0 to 1024");
		break;
	}
	chosen->shows_inlined |= option == OPTION_INLINED;
	chosen->shows_sources |= option == OPTION_SOURCES;
	chosen->is_size_given |= option == OPTION_MAX_SIZE;
	return ARGUMENTS_OK;
}

static int check_request(struct request *request)
{
	const struct format *format = request->format;
	u64 foreign;

	if (!format)
		return usage_error(&export_command, "give --format=" FORMAT_NAMES);
	foreign = request->given & ~(format->own_options | OWN(OPTION_FORMAT));
	if (foreign)
		return usage_error(&export_command, "--%s does not go with --format=%s",
				   options[__builtin_ctzll(foreign)].name, format->name);
	foreign = request->given & CHOICE_OF_SOURCES;
	if (foreign && format->create == html_exporter && !request->options.shows_sources)
		return usage_error(&export_command, "--%s needs --sources",
				   options[__builtin_ctzll(foreign)].name);
	request->options.out_name = request->options.out_name ?: format->default_output;
	if (!strcmp(request->options.out_name, STANDARD_OUTPUT) &&
	    strcmp(format->default_output, STANDARD_OUTPUT) != 0 && isatty(STDOUT_FILENO))
		return usage_error(&export_command,
				   "--format=%s is not for a terminal; give -o FILE", format->name);
	return ARGUMENTS_OK;
}

static int check_input(const struct request *request, const struct input *input)
{
	if (is_sampled(&input->trace) &&
	    (request->format->create != folded_exporter ||
	     request->given & ~(OWN(OPTION_FORMAT) | OWN(OPTION_MAX_SIZE))))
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
	__cleanup(request_free) struct request request = {
		.options = { .period = DEFAULT_PERIOD,
			     .stack_size = DEFAULT_STACK_SIZE,
			     .max_size = DEFAULT_MAX_SIZE },
	};
	__cleanup(input_free) struct input input;
	int status;

	input_init(&input, &export_command);
	status = input_parse(&input, argc, argv, options, take_option, &request);
	if (status == ARGUMENTS_OK)
		status = check_request(&request);
	if (status != ARGUMENTS_OK)
		return status;
	watch(&request);
	status = input_open(&input);
	if (status != ARGUMENTS_OK)
		return status;
	input.shows_inlined = request.options.shows_inlined;
	request.options.selection = &input.selection;
	request.options.trace = &input.trace;
	request.options.capture_name = input.name;
	request.options.repeated = input.repeated.items;
	request.options.nr_repeated = input.repeated.count;
	request.options.capture_path =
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
