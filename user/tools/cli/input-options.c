// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses the options of struct input. */
#include <limits.h>
#include <sched.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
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

static bool parse_number(const char *text, u64 least, u64 most, u64 *value)
{
	return parse_u64(text, 0, value) && *value >= least && *value <= most;
}

/* Addresses are hex, as /proc/PID/maps prints them. A file's own name may have an '@' in it. */
static bool add_code(struct input *input, const char *argument, bool raw)
{
	struct code_source *code = vec_push(&input->request.code);
	char *at;

	*code = (struct code_source){ .path = xstrdup(argument), .raw = raw };
	at = strrchr(code->path, '@');
	if (!at || (!raw && !access(argument, F_OK)))
		return !raw;
	*at++ = '\0';
	if (!parse_u64(at + (!raw && *at == '-'), 16, &code->address))
		return false;
	if (*at == '-')
		code->address = -code->address;
	return true;
}

/* Returns NULL, or what the value should have been. */
static const char *take_value(struct input *input, int option, const char *value)
{
	u64 numbers[2] = {};

	switch (option) {
	case OPTION_ELF:
		return add_code(input, value, false) ? NULL :
						       "--elf takes FILE or FILE@BIAS, in hex";
	case OPTION_RAW:
		return add_code(input, value, true) ? NULL : "--raw takes FILE@ADDRESS, in hex";
	case OPTION_IP_FILTER:
		if (!parse_list(value, "-", 16, U64_MAX, 2, 2, numbers) || numbers[0] > numbers[1])
			return "--ip-filter takes FIRST-LAST, in hex";
		*vec_push(&input->request.filters) =
			(struct address_filter){ NULL, numbers[0], numbers[1] };
		return NULL;
	default:
		if (!parse_number(value, 1, MAX_THREADS, numbers))
			return "-j takes a number of threads, from 1 to 256";
		input->nr_threads = numbers[0];
		return NULL;
	}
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
	const char *wanted;

	switch (option) {
	case 'i':
		return take_path(input, optarg);
	case 'p':
		return take_filter(input, FILTER_PID, optarg);
	case 'C':
		return take_filter(input, FILTER_CPU, optarg);
	case OPTION_SIDEBAND:
		*vec_push(&input->request.sidebands) = optarg;
		return INPUT_OK;
	case OPTION_SYMFS:
		input->request.symfs = optarg;
		return INPUT_OK;
	case OPTION_VMLINUX:
		input->request.kernel.vmlinux = optarg;
		return INPUT_OK;
	case OPTION_LOG:
		input->request.log = optarg;
		return INPUT_OK;
	case OPTION_LOG_DUMP:
		if (parse_u64(optarg, 10, &input->request.log_dump) && input->request.log_dump)
			return INPUT_OK;
		return usage_error(input->command, "--dump counts from 1, and is not '%s'", optarg);
	case OPTION_KALLSYMS:
		input->request.kernel.kallsyms = optarg;
		return INPUT_OK;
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
	case OPTION_RAW_STREAM ... OPTION_SETTING:
	case 'm':
		return take_protocol_option(input, option, long_name, optarg);
	case OPTION_ELF ... OPTION_IP_FILTER:
	case 'j':
		wanted = take_value(input, option, optarg);
		return wanted ? usage_error(input->command, "%s, not '%s'", wanted, optarg) :
				INPUT_OK;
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

/* --function is left out because it finds no call that began before the time. */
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
