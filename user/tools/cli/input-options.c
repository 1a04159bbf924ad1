// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses the options of struct input. */
#include <sched.h>
#include <string.h>

#include "lib/image/symbol-names.h"
#include "lib/open/open.h"
#include "tools/cli/input.h"

#define MAX_THREADS 256

void input_init(struct input *input)
{
	cpu_set_t cpus;

	*input = (struct input){ .nr_threads = 1 };
	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		input->nr_threads = min(CPU_COUNT(&cpus), MAX_THREADS);
	trace_init(&input->trace);
}

void input_free(struct input *input)
{
	inlined_code_free(&input->inlined);
	vec_free_each(&input->repeated, word, free(*word));
	selection_free(&input->selection);
	trace_free(&input->trace);
	open_request_free(&input->request);
}

/* As in "0,2-3". */
static bool parse_ranges(const struct command_option *option, const char *text)
{
	struct ranges *ranges = option->state;
	__autofree char *copy = xstrdup(text);

	for (char *rest = copy; rest;) {
		char *last = strsep(&rest, ","), *first = strsep(&last, "-");
		struct range *range = vec_push(&ranges->list);

		if (!parse_u64(trim(first), 10, &range->first) ||
		    !parse_u64(trim(last ?: first), 10, &range->last) || range->first > range->last)
			return false;
	}
	return true;
}

bool parse_folder(const struct command_option *option, const char *text)
{
	*(const char **)option->state = text;
	return is_directory(text);
}

/* For any option that open_request_set() knows by its name. */
static bool parse_open_option(const struct command_option *option, const char *text)
{
	const char *wanted = open_request_set(option->state, option->name + strlen("--"), text);

	if (wanted)
		usage_error("%s takes %s, not '%s'", option->name, wanted, text);
	return true;
}

static void take_path(struct open_request *request, const char *path)
{
	if (request->path)
		usage_error("only one capture can be read, not also '%s'", path);
	request->path = path;
}

/*
 * Saves an option for the command that exports another time range. --function is left out because
 * it would miss the calls that began before that range.
 */
static void repeat_option(struct input *input, const struct command_option *option)
{
	static const char *const left_out[] = { "--input", "--output",	 "--jobs",  "--time",
						"--tsc",   "--function", "--depth", NULL };

	if (!matches_any(left_out, option->name))
		*vec_push(&input->repeated) =
			option->by_letter ?
				xasprintf("-%c%s", option->letter, optarg) :
				xasprintf("%s%s%s", option->name, optarg ? "=" : "", optarg ?: "");
}

/* clang-format off */
#define RANGES(name, ranges) \
	.parse = parse_ranges, .state = (ranges), .rule = name " takes numbers and ranges, such as 1,4-6"
#define TO_OPEN .parse = parse_open_option, .state = &input->request
#define SETTING(name, argument) { "--" name, TO_OPEN, .takes_no_value = (argument) == no_argument, \
				  .may_lack_value = (argument) == optional_argument }
/* clang-format on */

void input_parse(struct input *input, int argc, char **argv, struct command_option *own)
{
	struct selection *selection = &input->selection;
	const char *path;
	struct command_option common[] = {
		{ "--firmware-base", TO_OPEN },
		{ "--firmware", 'm', TO_OPEN },
		{ "--input", 'i', .text = &path },
		{ "--sideband", TO_OPEN },
		{ "--symfs", TO_OPEN },
		{ "--vmlinux", TO_OPEN },
		{ "--log", TO_OPEN },
		{ "--dump", TO_OPEN },
		{ "--kallsyms", TO_OPEN },
		{ "--elf", TO_OPEN },
		{ "--raw", TO_OPEN },
		{ "--ip-filter", TO_OPEN },
		PROTOCOL_OPTIONS(SETTING),
		{ "--stream", .text = &input->stream_name },
		{ "--strict", .flag = &input->strict },
		{ "--jobs", 'j', .number = &input->nr_threads, .most = MAX_THREADS,
		  .rule = "-j takes a number of threads, from 1 to 256" },
		{ .more = own },
	};
	struct command_option of_processes[] = {
		{ "--pid", 'p', RANGES("--pid", &selection->pids) },
		{ "--cpu", 'C', RANGES("--cpu", &selection->cpus) },
		{ "--cpus", 'C', RANGES("--cpu", &selection->cpus) },
		{ "--comm", .texts = &selection->comms },
		{ .more = common },
	};
	struct command_option all[] = {
		{ "--tid", RANGES("--tid", &selection->tids) },
		{ "--function", .texts = &selection->functions },
		{ "--depth", .number = &selection->depth,
		  .rule = "--depth takes a number from 1 up" },
		{ "--time", .text = &input->time_range },
		{ "--tsc", .flag = &input->raw_ticks },
		{ .more = of_processes },
	};
	struct command_option *tables[] = { all, of_processes, common }, *option;

	while ((option = next_option(argc, argv, tables[input->filters]))) {
		if (option->text == &path)
			take_path(&input->request, path);
		repeat_option(input, option);
	}
	for (option = own; option && option->name; option++)
		if (option->flag == &input->full_names)
			symbol_names_shorten(!input->full_names && !input->json);
	if (input->first_operand && optind < argc)
		*input->first_operand = argv[optind++];
	while (optind < argc && !input->takes_many)
		take_path(&input->request, argv[optind++]);
	if (common[0].is_given && !input->request.firmware)
		usage_error("--firmware-base needs --firmware ELF");
}
