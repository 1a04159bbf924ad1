// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>
#include <string.h>

#include "base/alloc.h"
#include "base/message.h"
#include "capture/format.h"
#include "cli/command.h"
#include "record/child.h"
#include "record/source.h"

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_"

static const char help[] =
	"Usage: spt record [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Run COMMAND and record every branch of it, its threads and its children.\n\n"
	"  -o, --output DIR   write the capture to DIR, not to " CAPTURE_DEFAULT_PATH "\n"
	"  --source SOURCE    module: the trace hardware, through simple-pt.ko\n"
	"                     emulator: qemu-user; needs no hardware, and times are not real\n"
	"                     (default: the first of these that works; see 'spt info')\n"
	"  --timing MODE      tsc: a time every few KiB of trace; mtc: about every 300 ns\n"
	"                     (the default); cyc: at nearly every packet\n"
	"  -h, --help         show this\n\n"
	"The exit status is COMMAND's, or 125 if recording failed, 126 if COMMAND cannot be\n"
	"run, and 127 if it was not found.\n\n"
	"Examples:\n"
	"  spt record -- gzip -k notes.txt\n"
	"  spt record -o pipe.data -- sh -c 'ls | wc -l'\n"
	"  spt record --source=emulator --timing=cyc -- ./a.out\n";

static const struct trace_source *find_source(const char *name)
{
	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		if (!strcmp((*source)->name, name))
			return *source;
	}
	return NULL;
}

static enum timing find_timing(const char *name)
{
	static const char *const names[] = {
		[TIMING_TSC] = "tsc",
		[TIMING_MTC] = "mtc",
		[TIMING_CYC] = "cyc",
	};

	for (enum timing timing = TIMING_TSC; timing < ARRAY_SIZE(names); timing++) {
		if (!strcmp(names[timing], name))
			return timing;
	}
	return TIMING_DEFAULT;
}

/* The first source that works, out of all or only the one @wanted. */
static const struct trace_source *choose_source(const struct trace_source *wanted)
{
	__autofree char *blockers = xstrdup("");

	for (const struct trace_source *const *source = trace_sources; *source; source++) {
		__autofree char *blocker = NULL;
		__autofree char *earlier = NULL;

		if (wanted && *source != wanted)
			continue;
		blocker = (*source)->probe();
		if (!blocker)
			return *source;
		earlier = blockers;
		blockers = xasprintf("%s%s with the %s: %s", earlier, *earlier ? "; nor" : "",
				     (*source)->name, blocker);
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
	__autofree char *command_line = quote_command(request.argv);
	__autofree char *program = NULL;
	const struct trace_source *source;
	int status = child_find_program(request.argv[0], &program);

	if (status)
		return status;
	source = choose_source(wanted);
	if (!source)
		return EXIT_CANCELED;
	request.program = program;
	request.command_line = command_line;
	child_hold_signals();
	return source->record(&request);
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "source", required_argument, NULL, 's' },
		{ "timing", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct record_request request = { .output = CAPTURE_DEFAULT_PATH };
	const struct trace_source *source = NULL;

	for (int option; (option = getopt_long(argc, argv, "+:ho:", options, NULL)) != -1;) {
		switch (option) {
		case 'o':
			request.output = optarg;
			if (!*optarg)
				return usage_error(&record_command, "-o needs a name");
			break;
		case 's':
			source = find_source(optarg);
			if (!source)
				return usage_error(&record_command,
						   "--source is module or emulator, not '%s'",
						   optarg);
			break;
		case 't':
			request.timing = find_timing(optarg);
			if (request.timing == TIMING_DEFAULT)
				return usage_error(&record_command,
						   "--timing is tsc, mtc or cyc, not '%s'", optarg);
			break;
		default:
			return other_option(&record_command, option, argv);
		}
	}
	if (optind == argc)
		return usage_error(&record_command, "no command to record");
	request.argv = argv + optind;
	return record(request, source);
}

const struct command record_command = {
	.name = "record",
	.summary = "run a command and record its trace",
	.help = help,
	.run = run,
};
