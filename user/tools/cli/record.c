// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <getopt.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/format.h"
#include "tools/cli/command.h"
#include "tools/cli/trace-arguments.h"
#include "record/emulator/launch.h"
#include "record/host/child.h"
#include "record/recorder/recording.h"

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_"

#define DEFAULT_MAX_CAPTURES 100

enum {
	OPTION_SOURCE = TRACE_COMMAND_OPTION,
	OPTION_RING,
	OPTION_NO_CODE,
	OPTION_MAX_SIZE,
	OPTION_MAX_CAPTURES
};

static const char help[] =
	"Usage: spt record [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
	"Run COMMAND and record every branch of it, its threads and its children. With -p, -t,\n"
	"-G, --comm or -a, record those instead, until COMMAND or PID ends, or Ctrl-C.\n\n"
	"  -o, --output DIR      write the capture to DIR, not to " CAPTURE_DEFAULT_PATH "\n"
	"  --source SOURCE       module: the trace hardware, through simple-pt.ko\n"
	"                        perf: the same, through the kernel's own driver\n"
	"                        software: rewrites the program's branches; needs no hardware\n"
	"                        emulator: qemu-user; needs no hardware, and times are not real\n"
	"                        (default: the first of these that works; see 'spt info')\n" TRACE_HELP
		NO_CODE_HELP
	"  --max-size SIZE       end the recording once the capture has SIZE bytes, such as 2G;\n"
	"                        it also ends before it fills the disk\n"
	"  --ring                keep only the end of the trace, as much as the buffers hold\n"
	"  --trigger EVENT       save the buffers as DIR.1, DIR.2, ... at each EVENT: a\n"
	"                        FUNCTION, tracepoint:NAME, crash, warn, softlockup, hung-task,\n"
	"                        log:TEXT, or signal (SIGUSR2 to spt)\n" SLOWER_THAN_HELP
	"  --max-captures N      save no more than N captures (default 100)\n"
	"  -h, --help            show this\n\n" FUNCTION_HELP
	"The exit status is COMMAND's, or 125 if recording failed, 126 if COMMAND cannot be\n"
	"run, and 127 if it was not found.\n\n"
	"Examples:\n"
	"  spt record -- gzip -k notes.txt\n"
	"  spt record -o pipe.data -- sh -c 'ls | wc -l'\n"
	"  spt record --source=emulator --timing=cyc -- ./a.out\n"
	"  sudo spt record -a -C 2 -- sleep 0.1\n"
	"  sudo spt record --filter vfs_read -- cat notes.txt\n"
	"  sudo spt record -p 4242 --trigger handle_request --slower-than 200us\n"
	"  sudo spt record --trigger crash -- ./flaky\n";

static const struct trace_source *find_source(const char *name)
{
	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		if (!strcasecmp((*source)->name, name))
			return *source;
	}
	return NULL;
}

/* Returns why @source cannot record @request, or NULL. Availability is probed separately. */
static char *find_obstacle(const struct trace_source *source, const struct record_request *request)
{
	const char *refused =
		source->find_refused_option ? source->find_refused_option(request) : NULL;
	const struct launch_architecture *architecture =
		request->program ? launch_architecture(launch_machine(request->program)) : NULL;

	if (refused)
		return xasprintf("%s needs the module", refused);
	if (source->find_obstacle)
		return source->find_obstacle(request);
	if (request->hardware_option && !source->has_hardware)
		return xasprintf("%s needs trace hardware", request->hardware_option);
	if (source->has_hardware && architecture && launch_is_foreign(architecture))
		return xasprintf("this processor cannot run %s program", architecture->title);
	return NULL;
}

/* The first source that works, out of all or only the one @wanted. */
static const struct trace_source *choose_source(const struct trace_source *wanted,
						const struct record_request *request)
{
	__autofree char *blockers = xstrdup(""), *passed_over = NULL;

	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		__autofree char *blocker = NULL;
		__autofree char *earlier = NULL;

		if (wanted && *source != wanted)
			continue;
		blocker = find_obstacle(*source, request);
		if (!blocker) {
			blocker = (*source)->probe();
			if (!blocker && passed_over)
				notice("%s", passed_over);
			if (!blocker)
				return *source;
			/* Missing hardware is normal; mention only other sources that fail. */
			if (!(*source)->has_hardware && !passed_over)
				passed_over = xasprintf("cannot use --source=%s: %s",
							(*source)->name, blocker);
		}
		earlier = blockers;
		blockers = xasprintf(
			"%s%s with the %s%s: %s", earlier, *earlier ? "; nor" : "", (*source)->name,
			*source == &module_source || *source == &emulator_source ? "" : " source",
			blocker);
	}
	notice("error: cannot record%s", blockers);
	return NULL;
}

static void put_shell_word(FILE *line, const char *word)
{
	if (*word && !word[strspn(word, SHELL_SAFE)]) {
		fputs(word, line);
		return;
	}
	fputc('\'', line);
	for (; *word; word++) {
		if (*word == '\'')
			fputs("'\\'", line);
		fputc(*word, line);
	}
	fputc('\'', line);
}

static char *quote_command(char *const *argv)
{
	char *text = NULL;
	size_t size;
	FILE *line = open_memstream(&text, &size);

	if (!line)
		die("out of memory");
	for (char *const *word = argv; *word; word++) {
		if (word != argv)
			fputc(' ', line);
		put_shell_word(line, *word);
	}
	fclose(line);
	return text;
}

static int record(struct record_request request, const struct trace_source *wanted)
{
	__autofree char *command_line = request.argv ? quote_command(request.argv) : NULL;
	__autofree char *program = NULL;
	const struct trace_source *source;
	int status = request.argv ? child_find_program(request.argv[0], &program) : 0;

	if (status)
		return status;
	request.program = program;
	request.names_source = wanted;
	source = choose_source(wanted, &request);
	if (!source)
		return EXIT_CANCELED;
	request.command_line = command_line;
	child_hold_signals();
	return recording_run(source, &request);
}

struct record_arguments {
	struct trace_arguments trace;
	struct record_request request;
	const struct trace_source *source;
};

static int take_option(struct record_arguments *arguments, int option, char **argv)
{
	struct record_request *request = &arguments->request;

	switch (option) {
	case 'o':
		request->output = optarg;
		return *optarg ? ARGUMENTS_OK : usage_error(&record_command, "-o needs a name");
	case OPTION_SOURCE:
		arguments->source = find_source(optarg);
		if (arguments->source)
			return ARGUMENTS_OK;
		return usage_error(&record_command,
				   "--source is module, perf, software or emulator, not '%s'",
				   optarg);
	case OPTION_NO_CODE:
		arguments->trace.options.no_code = true;
		return ARGUMENTS_OK;
	case OPTION_RING:
		arguments->trace.options.stream = false;
		arguments->trace.hardware_option = "--ring";
		return ARGUMENTS_OK;
	case OPTION_MAX_SIZE:
		if (parse_size(optarg, &request->max_size))
			return ARGUMENTS_OK;
		return usage_error(&record_command, "--max-size takes a size such as 2G, not '%s'",
				   optarg);
	case OPTION_MAX_CAPTURES:
		if (parse_u64(optarg, 10, &request->max_captures) && request->max_captures)
			return ARGUMENTS_OK;
		return usage_error(&record_command, "--max-captures is at least 1, not '%s'",
				   optarg);
	default:
		return trace_arguments_take(&arguments->trace, option, argv);
	}
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "source", required_argument, NULL, OPTION_SOURCE },
		{ "no-code", no_argument, NULL, OPTION_NO_CODE },
		{ "ring", no_argument, NULL, OPTION_RING },
		{ "max-size", required_argument, NULL, OPTION_MAX_SIZE },
		{ "max-captures", required_argument, NULL, OPTION_MAX_CAPTURES },
		TRACE_OPTIONS,
		{},
	};
	struct record_arguments arguments = {
		.trace = { .command = &record_command, .options.stream = true },
		.request.output = CAPTURE_DEFAULT_PATH,
	};
	struct record_request *request = &arguments.request;
	struct trace_arguments *trace = &arguments.trace;
	int option, status = ARGUMENTS_OK;

	while (status == ARGUMENTS_OK &&
	       (option = getopt_long(argc, argv, "+:ho:" TRACE_LETTERS, options, NULL)) != -1)
		status = take_option(&arguments, option, argv);
	if (status == ARGUMENTS_OK)
		status = trace_arguments_check(trace);
	if (status != ARGUMENTS_OK)
		return status;
	if (optind == argc && !trace->target && !CPU_COUNT(&trace->options.cpus))
		return usage_error(&record_command, "no command to record, nor -p, --comm or -a");
	if (request->max_captures && !trace->options.nr_triggers)
		return usage_error(&record_command, "--max-captures needs --trigger");
	if (request->max_size && (!trace->options.stream || trace->options.nr_triggers))
		return usage_error(
			&record_command,
			"--max-size does not go with --ring or --trigger; use --buffer-size");

	request->argv = optind < argc ? argv + optind : NULL;
	request->max_captures = request->max_captures ?: DEFAULT_MAX_CAPTURES;
	request->hardware_option = trace->hardware_option;
	request->options = trace->options;
	request->options.from_exec = request->argv && !trace->target;
	request->options.stream &= !trace->options.nr_triggers;
	return record(*request, arguments.source);
}

const struct command record_command = {
	.name = "record",
	.summary = "record the trace of a command, a process or the machine",
	.help = help,
	.run = run,
};
