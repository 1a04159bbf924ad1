// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses the options of struct input. */
#include <limits.h>
#include <sched.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/image/symbol-names.h"
#include "lib/open/options.h"
#include "tools/cli/input.h"

#define MAX_THREADS 256

void input_init(struct input *input, const struct command *command)
{
	cpu_set_t cpus;

	*input = (struct input){ .command = command, .nr_threads = 1 };
	if (!sched_getaffinity(0, sizeof(cpus), &cpus))
		input->nr_threads = min(CPU_COUNT(&cpus), MAX_THREADS);
	open_request_init(&input->request);
	trace_init(&input->trace);
}

void input_free(struct input *input)
{
	inlined_code_free(&input->inlined);
	vec_for_each(word, &input->repeated)
		free(*word);
	vec_free(&input->repeated);
	selection_free(&input->selection);
	trace_free(&input->trace);
	open_request_free(&input->request);
}

/* As in "0,2-3". */
static bool add_ranges(struct ranges *ranges, const char *text)
{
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

static int take_list(struct input *input, const char *option, struct ranges *ranges)
{
	if (add_ranges(ranges, optarg))
		return ARGUMENTS_OK;
	return usage_error(input->command, "%s takes numbers and ranges, such as 1,4-6, not '%s'",
			   option, optarg);
}

static int take_jobs(struct input *input, const char *value)
{
	u64 count;

	if (!parse_u64(value, 0, &count) || !count || count > MAX_THREADS)
		return usage_error(input->command,
				   "-j takes a number of threads, from 1 to 256, not '%s'", value);
	input->nr_threads = count;
	return ARGUMENTS_OK;
}

static int take_open_option(struct input *input, const char *name, const char *value)
{
	const char *wanted = open_request_set(&input->request, name, value);

	input->has_firmware_base |= !strcmp(name, "firmware-base");
	return wanted ?
		       usage_error(input->command, "--%s takes %s, not '%s'", name, wanted, value) :
		       ARGUMENTS_OK;
}

static int take_path(struct input *input, const char *path)
{
	if (input->request.path)
		return usage_error(input->command, "only one capture can be read, not also '%s'",
				   path);
	input->request.path = path;
	return ARGUMENTS_OK;
}

static int take_option(struct input *input, int option, const char *long_name, char **argv)
{
	struct selection *selection = &input->selection;

	switch (option) {
	case 'i':
		return take_path(input, optarg);
	case 'j':
		return take_jobs(input, optarg);
	case 'm':
		return take_open_option(input, "firmware", optarg);
	case OPTION_OPEN:
		return take_open_option(input, long_name, optarg);
	case 'p':
	case FILTER_PID:
		return take_list(input, "--pid", &selection->pids);
	case FILTER_TID:
		return take_list(input, "--tid", &selection->tids);
	case 'C':
	case FILTER_CPU:
		return take_list(input, "--cpu", &selection->cpus);
	case FILTER_DEPTH:
		if (parse_u64(optarg, 10, &selection->depth) && selection->depth)
			break;
		return usage_error(input->command, "--depth takes a number from 1 up, not '%s'",
				   optarg);
	case FILTER_COMM:
		*vec_push(&selection->comms) = optarg;
		break;
	case FILTER_FUNCTION:
		*vec_push(&selection->functions) = optarg;
		break;
	case OPTION_STREAM:
		input->stream_name = optarg;
		break;
	case OPTION_TIME:
		input->time_range = optarg;
		break;
	case OPTION_TSC:
		input->raw_ticks = true;
		break;
	case OPTION_INLINE:
		input->shows_inlined = true;
		break;
	case OPTION_FULL_NAMES:
		input->full_names = true;
		break;
	case OPTION_JSON:
		input->json = true;
		break;
	case OPTION_STRICT:
		input->strict = true;
		break;
	default:
		return other_option(input->command, option, argv);
	}
	return ARGUMENTS_OK;
}

static bool has_option(const struct option *options, int value)
{
	while (options->name && options->val != value)
		options++;
	return options->name;
}

/*
 * Saves an option for the command that exports another time range. --function is left out because
 * it would miss the calls that began before that range.
 */
static void repeat_option(struct input *input, int option, const char *name)
{
	if (option == 'i' || option == 'o' || option == 'j' || option == OPTION_TIME ||
	    option == OPTION_TSC || option == FILTER_FUNCTION || option == FILTER_DEPTH)
		return;
	*vec_push(&input->repeated) =
		option <= CHAR_MAX ? xasprintf("-%c%s", option, optarg) :
				     xasprintf("--%s%s%s", name, optarg ? "=" : "", optarg ?: "");
}

int input_parse(struct input *input, int argc, char **argv, const struct option *options,
		int (*take_own)(int option, void *state), void *state)
{
	__autofree char *letters = xasprintf(":hi:j:m:%s%s", has_option(options, 'o') ? "o:" : "",
					     has_option(options, FILTER_PID) ? "p:C:" : "");
	int option, index = 0;

	while ((option = getopt_long(argc, argv, letters, options, &index)) != -1) {
		int status = option >= COMMAND_OPTION || option == 'o' ?
				     take_own(option, state) :
				     take_option(input, option, options[index].name, argv);

		if (status != ARGUMENTS_OK)
			return status;
		repeat_option(input, option, options[index].name);
	}
	if (has_option(options, OPTION_FULL_NAMES))
		symbol_names_shorten(!input->full_names && !input->json);
	if (input->first_operand && optind < argc)
		*input->first_operand = argv[optind++];
	while (optind < argc && !input->takes_many)
		if (take_path(input, argv[optind++]) != ARGUMENTS_OK)
			return EXIT_USAGE;
	if (input->has_firmware_base && !input->request.firmware)
		return usage_error(input->command, "--firmware-base needs --firmware ELF");
	return ARGUMENTS_OK;
}
