// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/format/ptout/ptout.h"
#include "tools/simple-pt/sptcmd.h"

static const char usage[] =
	"Usage: sptcmd [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Trace the whole machine while COMMAND runs, into PREFIX.N and PREFIX.sideband.\n\n"
	"What to trace:\n"
	"  -c, --comm NAME             only programs of that name\n"
	"  -K, --no-kernel             leave out the kernel\n"
	"  -U, --no-user               leave out user space\n"
	"  -F, --filter START,END      only this range of addresses\n"
	"  -S, --stop-range START,END  stop in this range; there are two ranges in all\n"
	"  -s, --start-addr ADDRESS    a CPU begins when it gets to this kernel address\n"
	"  -y, --stop-addr ADDRESS     and ends at this one\n"
	"  Each address may be a kernel symbol, or SYMBOL+OFFSET.\n\n"
	"Packets (N is the hardware's value plus one):\n"
	"  -M, --mtc N                 MTC, with this period\n"
	"  -C, --cyc N                 CYC, with this threshold\n"
	"  -P, --psb N                 PSB, at this distance\n"
	"  -R, --disretc               no return compression\n"
	"      --disable-branch        no control flow\n"
	"      --ptwrite               the operands of PTWRITE\n"
	"      --fup-on-ptw            and its addresses\n"
	"      --power                 power events\n\n"
	"Steps and files:\n"
	"  -o, --prefix PREFIX         default " PTOUT_DEFAULT_PREFIX "\n"
	"  -E, --enable                only start; the default without a COMMAND\n"
	"  -D, --dump                  only save; a trace that was running starts again\n"
	"      --disable               only stop; with --dump, stop and save\n"
	"  -N, --dont-dump             leave the trace in the module, for sptdump\n"
	"  -e, --enumerate             list older processes too; the default without --comm\n"
	"  -k, --keep                  leave the pttp events enabled\n"
	"  -d, --reload                load the module anew\n"
	"  -f, --force                 take the hardware from another user\n"
	"  -t, --msr-trace             log the module's MSR accesses in PREFIX.trace\n"
	"      --print-regs            print the registers before stopping\n\n"
	"Example:\n"
	"  sptcmd -K -c ls -- ls -l && spt decode ptout\n";

/* getopt_long() returns this plus the index of an option that has no letter. */
#define FIRST_LONG_OPTION 256

static int add_range(struct sptcmd_options *options, char *text, bool stops)
{
	char *comma = strchr(text, ',');

	if (!comma || comma == text || !comma[1])
		return fail("'%s' is not a range; write START,END", text);
	if (options->nr_ranges == SPTCMD_MAX_RANGES)
		return fail("--filter and --stop-range have only %d ranges between them",
			    SPTCMD_MAX_RANGES);
	*comma = '\0';
	options->ranges[options->nr_ranges++] = (struct sptcmd_range){ text, comma + 1, stops };
	return 0;
}

int sptcmd_parse(int argc, char **argv, struct sptcmd_options *options)
{
	const char *range;
	bool help = false;
	const struct {
		const char *name;
		char letter;
		bool *flag;
		const char **text;
	} known[] = {
		{ "comm", 'c', .text = &options->comm },
		{ "cyc", 'C', .text = &options->cyc_thresh },
		{ "disable", 0, .flag = &options->disable },
		{ "disable-branch", 0, .flag = &options->disable_branch },
		{ "disretc", 'R', .flag = &options->dis_retc },
		{ "dont-dump", 'N', .flag = &options->dont_dump },
		{ "dump", 'D', .flag = &options->dump },
		{ "enable", 'E', .flag = &options->enable },
		{ "enum-all", 'e', .flag = &options->enumerate },
		{ "enumerate", 'e', .flag = &options->enumerate },
		{ "filter", 'F', .text = &range },
		{ "force", 'f', .flag = &options->force },
		{ "fup-on-ptw", 0, .flag = &options->fup_on_ptw },
		{ "help", 'h', .flag = &help },
		{ "keep", 'k', .flag = &options->keep },
		{ "msr-trace", 't', .flag = &options->msr_trace },
		{ "mtc", 'M', .text = &options->mtc_freq },
		{ "no-kernel", 'K', .flag = &options->no_kernel },
		{ "no-user", 'U', .flag = &options->no_user },
		{ "power", 0, .flag = &options->pwr_evt },
		{ "prefix", 'o', .text = &options->prefix },
		{ "print-regs", 0, .flag = &options->print_regs },
		{ "psb", 'P', .text = &options->psb_freq },
		{ "ptwrite", 0, .flag = &options->ptw },
		{ "reload", 'd', .flag = &options->reload },
		{ "start-addr", 's', .text = &options->trace_start },
		{ "stop-addr", 'y', .text = &options->trace_stop },
		{ "stop-range", 'S', .text = &range },
	};
	struct option long_options[ARRAY_SIZE(known) + 1] = {};
	int option;

	*options = (struct sptcmd_options){ .prefix = PTOUT_DEFAULT_PREFIX };
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		long_options[i] =
			(struct option){ known[i].name,
					 known[i].text ? required_argument : no_argument, NULL,
					 known[i].letter ?: FIRST_LONG_OPTION + (int)i };
	while ((option = getopt_long(argc, argv, "+c:C:dDeEfF:hkKM:No:P:Rs:S:tUy:", long_options,
				     NULL)) != -1) {
		size_t i = 0;

		/* simple-pt exits with 1 for wrong usage. */
		if (option == '?') {
			notice("see 'sptcmd --help'");
			return EXIT_FAILURE;
		}
		while (long_options[i].val != option)
			i++;
		if (known[i].flag)
			*known[i].flag = true;
		else
			*known[i].text = optarg;
		if (help) {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		if (known[i].text == &range && add_range(options, optarg, option == 'S'))
			return EXIT_FAILURE;
	}
	options->command = argv + optind;
	options->enable |= !*options->command;
	options->enumerate |= !options->comm;
	return ARGUMENTS_OK;
}
