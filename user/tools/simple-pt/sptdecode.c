// SPDX-License-Identifier: GPL-2.0 OR MIT
/* sptdecode: runs our decoder with simple-pt's arguments and exit statuses. */
#include "console/output.h"
#include "lib/base/message.h"
#include "lib/protocol/pt/pt.h"
#include "tools/cli/input.h"
#include "tools/simple-pt/commands.h"

static const char usage[] =
	"Usage: sptdecode [OPTION]... --pt FILE\n"
	"Show the calls in one CPU's trace, as simple-pt does. 'spt decode' can do more.\n"
	"\n"
	"  -p, --pt FILE            the trace, such as ptout.0\n"
	"  -s, --sideband FILE      what was mapped where, such as ptout.sideband; repeatable\n"
	"  -e, --elf FILE[:CODE]    a program; with CODE, FILE gives only the names; repeatable\n"
	"  -k, --kernel FILE        the kernel's vmlinux; as root, the running kernel by default\n"
	"      --symfs DIR          look for programs in DIR, by path or by base name\n"
	"  -i, --insn               also each instruction\n"
	"  -d, --dwarf              with -i, its line of source\n"
	"  -t, --tsc                times in ticks, not microseconds\n"
	"  -a, --abstime            times since the CPU's reset, not since the first line\n"
	"\n"
	"Example:\n"
	"  sptdecode --sideband ptout.sideband --pt ptout.0 | less\n";

/* simple-pt exits with 1 for wrong usage too. */
static int misused(const char *problem)
{
	if (problem)
		notice("error: %s", problem);
	fputs(usage, stderr);
	return EXIT_FAILURE;
}

static void add_elf(struct input *input, char *argument)
{
	char *colon = access(argument, F_OK) ? strchr(argument, ':') : NULL;

	if (colon)
		*colon = '\0';
	*vec_push(&input->request.code) = (struct code_source){
		.path = xstrdup(colon ? colon + 1 : argument),
		.symbols = colon ? argument : NULL,
	};
}

static int parse(struct input *input, struct call_trace_options *shown, int argc, char **argv)
{
	static const struct option options[] = {
		{ "abstime", no_argument, NULL, 'a' },
		{ "dwarf", no_argument, NULL, 'd' },
		{ "elf", required_argument, NULL, 'e' },
		{ "help", no_argument, NULL, 'h' },
		{ "insn", no_argument, NULL, 'i' },
		{ "kernel", required_argument, NULL, 'k' },
		{ "loop", no_argument, NULL, 'l' },
		{ "pt", required_argument, NULL, 'p' },
		{ "sideband", required_argument, NULL, 's' },
		{ "symfs", required_argument, NULL, 'S' },
		{ "tsc", no_argument, NULL, 't' },
		{},
	};
	int option;

	while ((option = getopt_long(argc, argv, "ade:hik:lp:s:t", options, NULL)) != -1) {
		switch (option) {
		case 'a':
			shown->absolute_time = true;
			break;
		case 'd':
			shown->source_lines = true;
			break;
		case 'e':
		case 'k':
			input->request.try_running_kernel &= option != 'k';
			add_elf(input, optarg);
			break;
		case 'h':
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		case 'i':
			shown->instructions = true;
			break;
		case 'l':
			notice("--loop has no effect: every pass of a loop is shown");
			break;
		case 'p':
			*vec_push(&input->request.raw_streams) =
				(struct raw_stream){ pt_protocol.name, optarg };
			break;
		case 's':
			*vec_push(&input->request.sidebands) = optarg;
			break;
		case 'S':
			input->request.symfs = optarg;
			break;
		case 't':
			shown->raw_ticks = true;
			break;
		default:
			return misused(NULL);
		}
	}
	if (optind < argc || !input->request.raw_streams.count)
		return misused("name the trace with --pt FILE");
	if (input->request.raw_streams.count > 1)
		return misused("only one --pt can be given; 'spt decode' merges several");
	return ARGUMENTS_OK;
}

int run_sptdecode(int argc, char **argv)
{
	__cleanup(input_free) struct input input;
	struct call_trace_options shown = {};
	__autofree struct view *view = NULL;
	struct timeline timeline;
	int status;

	input_init(&input);
	input.request.try_running_kernel = true;
	status = parse(&input, &shown, argc, argv);
	if (status != ARGUMENTS_OK)
		return status;
	if (input_open(&input))
		return EXIT_FAILURE;

	line_end(put_text(line_begin(), "TIME      DELTA         INSNs   OPERATION"));
	view = call_trace_view(&shown);
	input_decode(&input, view, &timeline);
	/* Scripts loop over all CPUs, so one that ran nothing must not be an error. */
	status = input_conclude(&input, &timeline.gaps, timeline.totals.bytes,
				timeline.totals.instructions || !timeline.gaps.count);
	timeline_free(&timeline);
	return status;
}
