// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses the options of struct input. */
#include <limits.h>
#include <sched.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/open/options.h"
#include "tools/cli/filters.h"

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

static int take_jobs(struct input *input, const char *value)
{
	u64 count;

	if (!parse_u64(value, 0, &count) || !count || count > MAX_THREADS)
		return usage_error(input->command,
				   "-j takes a number of threads, from 1 to 256, not '%s'", value);
	input->nr_threads = count;
	return INPUT_OK;
}

static int take_open_option(struct input *input, const char *name, const char *value)
{
	const char *wanted = open_request_set(&input->request, name, value);

	input->has_firmware_base |= !strcmp(name, "firmware-base");
	return wanted ?
		       usage_error(input->command, "--%s takes %s, not '%s'", name, wanted, value) :
		       INPUT_OK;
}

static int take_path(struct input *input, const char *path)
{
	if (input->request.path)
		return usage_error(input->command, "only one capture can be read, not also '%s'",
				   path);
	input->request.path = path;
	return INPUT_OK;
}

static int take_option(struct input *input, int option, const char *long_name, char **argv)
{
	switch (option) {
	case 'i':
		return take_path(input, optarg);
	case 'p':
		return take_filter(input, FILTER_PID, optarg);
	case 'C':
		return take_filter(input, FILTER_CPU, optarg);
	case OPTION_STREAM:
		input->stream_name = optarg;
		return INPUT_OK;
	case OPTION_TIME:
		input->time_range = optarg;
		return INPUT_OK;
	case OPTION_TSC:
		input->raw_ticks = true;
		return INPUT_OK;
	case OPTION_INLINE:
		input->shows_inlined = true;
		return INPUT_OK;
	case OPTION_FULL_NAMES:
		input->full_names = true;
		return INPUT_OK;
	case OPTION_STRICT:
		input->strict = true;
		return INPUT_OK;
	case FILTER_PID ... FILTER_DEPTH:
		return take_filter(input, option, optarg);
	case OPTION_OPEN:
		return take_open_option(input, long_name, optarg);
	case 'm':
		return take_open_option(input, "firmware", optarg);
	case 'j':
		return take_jobs(input, optarg);
	default:
		return other_option(input->command, option, argv);
	}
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

		if (status != INPUT_OK)
			return status;
		repeat_option(input, option, options[index].name);
	}
	if (input->first_operand && optind < argc)
		*input->first_operand = argv[optind++];
	while (optind < argc && !input->takes_many)
		if (take_path(input, argv[optind++]) != INPUT_OK)
			return EXIT_USAGE;
	if (input->has_firmware_base && !input->request.firmware)
		return usage_error(input->command, "--firmware-base needs --firmware ELF");
	return INPUT_OK;
}
