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
static void misused(void)
{
	fputs(usage, stderr);
	_exit(EXIT_FAILURE);
}

static bool add_elf(const struct command_option *option, const char *argument)
{
	struct open_request *request = option->state;
	char *colon = access(argument, F_OK) ? strchr((char *)argument, ':') : NULL;

	if (colon)
		*colon = '\0';
	*vec_push(&request->code) = (struct code_source){
		.path = xstrdup(colon ? colon + 1 : argument),
		.symbols = colon ? argument : NULL,
	};
	request->try_running_kernel &= option->letter != 'k';
	return true;
}

static void parse(struct open_request *request, struct call_trace_options *shown, int argc,
		  char **argv)
{
	static const struct command command = { "sptdecode", .help = usage, .misused = misused };
	__autovec VEC(const char *) traces = {};
	bool loop = false;
	struct command_option options[] = {
		{ "--abstime", 'a', .flag = &shown->absolute_time },
		{ "--dwarf", 'd', .flag = &shown->source_lines },
		{ "--elf", 'e', .parse = add_elf, .state = request },
		{ "--insn", 'i', .flag = &shown->instructions },
		{ "--kernel", 'k', .parse = add_elf, .state = request },
		{ "--loop", 'l', .flag = &loop },
		{ "--pt", 'p', .texts = &traces },
		{ "--sideband", 's', .texts = &request->sidebands },
		{ "--symfs", .text = &request->symfs },
		{ "--tsc", 't', .flag = &shown->raw_ticks },
		{},
	};

	command_begin(&command);
	parse_options(argc, argv, options);
	if (loop)
		notice("--loop has no effect: every pass of a loop is shown");
	if (optind < argc || traces.count != 1) {
		notice("error: %s",
		       optind < argc || !traces.count ?
			       "name the trace with --pt FILE" :
			       "only one --pt can be given; 'spt decode' merges several");
		misused();
	}
	*vec_push(&request->raw_streams) = (struct raw_stream){ pt_protocol.name, *traces.items };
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
	parse(&input.request, &shown, argc, argv);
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
