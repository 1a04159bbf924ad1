// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/capture/format.h"
#include "tools/cli/command.h"
#include "tools/cli/trace-arguments.h"
#include "record/emulator/launch.h"
#include "record/host/child.h"
#include "record/recorder/recording.h"

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_"

#define DEFAULT_MAX_CAPTURES 100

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

/* A source that needs no hardware, and takes what @refuser does not. NULL if there is none. */
static const char *find_substitute(const struct trace_source *refuser,
				   const struct record_request *request)
{
	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		__autofree char *obstacle = find_obstacle(*source, request);

		if (*source != refuser && !(*source)->has_hardware && !obstacle)
			return (*source)->name;
	}
	return NULL;
}

/* The first source that works, out of all or only the one @wanted. */
static const struct trace_source *choose_source(const struct trace_source *wanted,
						const struct record_request *request)
{
	__autofree char *blockers = xstrdup(""), *passed_over = NULL;

	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		__autofree char *blocker = NULL;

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
		xappendf(&blockers, "%s with the %s%s: %s", *blockers ? "; nor" : "",
			 (*source)->title ?: (*source)->name, (*source)->title ? "" : " source",
			 blocker);
	}
	if (wanted && !wanted->has_hardware && find_substitute(wanted, request))
		xappendf(&blockers, "; try --source=%s", find_substitute(wanted, request));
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

static bool parse_source(const struct command_option *option, const char *text)
{
	const struct trace_source *const *source = trace_sources;

	while (*source && strcasecmp((*source)->name, text) != 0)
		source++;
	*(const struct trace_source **)option->state = *source;
	return *source;
}

static int run(int argc, char **argv)
{
	struct record_request request = { .output = CAPTURE_DEFAULT_PATH };
	const struct trace_source *source = NULL;
	struct trace_arguments trace = {};
	bool ring = false;
	struct command_option own[] = {
		{ "--output", 'o', .text = &request.output, .rule = "-o needs a name" },
		{ "--source", .parse = parse_source, .state = &source,
		  .rule = "--source is module, perf, software or emulator" },
		{ "--no-code", .flag = &trace.options.no_code },
		{ "--ring", .flag = &ring },
		{ "--max-size", .number = &request.max_size, .parse_number = parse_size,
		  .rule = "--max-size takes a size such as 2G" },
		{ MAX_CAPTURES_OPTION(&request.max_captures) },
		{},
	};

	trace_arguments_parse(&trace, argc, argv, own);
	trace.options.stream = !ring && !trace.options.nr_triggers;
	if (optind == argc && !trace.target && !CPU_COUNT(&trace.options.cpus))
		usage_error("no command to record, nor -p, --comm or -a");
	if (request.max_captures && !trace.options.nr_triggers)
		usage_error("--max-captures needs --trigger");
	if (request.max_size && !trace.options.stream)
		usage_error("--max-size does not go with --ring or --trigger; use --buffer-size");

	request.argv = optind < argc ? argv + optind : NULL;
	request.max_captures = request.max_captures ?: DEFAULT_MAX_CAPTURES;
	request.hardware_option = ring ? "--ring" : trace.hardware_option;
	request.options = trace.options;
	request.options.from_exec = request.argv && !trace.target;
	return record(request, source);
}

const struct command record_command = {
	.name = "record",
	.summary = "record the trace of a command, a process or the machine",
	.help = "Usage: spt record [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
		"Run COMMAND and record every branch of it, its threads and its children. With -p, -t,\n"
		"-G, --comm or -a, record those instead, until COMMAND or PID ends, or Ctrl-C.\n\n"
		"  -o, --output DIR      write the capture to DIR, not to " CAPTURE_DEFAULT_PATH
		"\n"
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
		"  sudo spt record --trigger crash -- ./flaky\n",
	.run = run,
	.runs_program = true,
};
