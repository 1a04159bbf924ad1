// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/message.h"
#include "tools/simple-pt/sptcmd-options.h"
#include "lib/format/ptout/ptout.h"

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

enum {
	DISABLE = 256,
	DISABLE_BRANCH,
	FUP_ON_PTW,
	POWER,
	PRINT_REGS,
	PTWRITE
};

static const struct option long_options[] = {
	{ "comm", required_argument, NULL, 'c' },
	{ "cyc", required_argument, NULL, 'C' },
	{ "disable", no_argument, NULL, DISABLE },
	{ "disable-branch", no_argument, NULL, DISABLE_BRANCH },
	{ "disretc", no_argument, NULL, 'R' },
	{ "dont-dump", no_argument, NULL, 'N' },
	{ "dump", no_argument, NULL, 'D' },
	{ "enable", no_argument, NULL, 'E' },
	{ "enum-all", no_argument, NULL, 'e' },
	{ "enumerate", no_argument, NULL, 'e' },
	{ "filter", required_argument, NULL, 'F' },
	{ "force", no_argument, NULL, 'f' },
	{ "fup-on-ptw", no_argument, NULL, FUP_ON_PTW },
	{ "help", no_argument, NULL, 'h' },
	{ "keep", no_argument, NULL, 'k' },
	{ "msr-trace", no_argument, NULL, 't' },
	{ "mtc", required_argument, NULL, 'M' },
	{ "no-kernel", no_argument, NULL, 'K' },
	{ "no-user", no_argument, NULL, 'U' },
	{ "power", no_argument, NULL, POWER },
	{ "prefix", required_argument, NULL, 'o' },
	{ "print-regs", no_argument, NULL, PRINT_REGS },
	{ "psb", required_argument, NULL, 'P' },
	{ "ptwrite", no_argument, NULL, PTWRITE },
	{ "reload", no_argument, NULL, 'd' },
	{ "start-addr", required_argument, NULL, 's' },
	{ "stop-addr", required_argument, NULL, 'y' },
	{ "stop-range", required_argument, NULL, 'S' },
	{},
};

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

static int take_option(struct sptcmd_options *options, int option)
{
	const struct {
		int option;
		bool *flag;
		const char **text;
	} plain[] = {
		{ 'c', NULL, &options->comm },
		{ 'C', NULL, &options->cyc_thresh },
		{ 'M', NULL, &options->mtc_freq },
		{ 'o', NULL, &options->prefix },
		{ 'P', NULL, &options->psb_freq },
		{ 's', NULL, &options->trace_start },
		{ 'y', NULL, &options->trace_stop },
		{ 'd', &options->reload, NULL },
		{ 'D', &options->dump, NULL },
		{ 'e', &options->enumerate, NULL },
		{ 'E', &options->enable, NULL },
		{ 'f', &options->force, NULL },
		{ 'k', &options->keep, NULL },
		{ 'K', &options->no_kernel, NULL },
		{ 'N', &options->dont_dump, NULL },
		{ 'R', &options->dis_retc, NULL },
		{ 't', &options->msr_trace, NULL },
		{ 'U', &options->no_user, NULL },
		{ DISABLE, &options->disable, NULL },
		{ DISABLE_BRANCH, &options->disable_branch, NULL },
		{ FUP_ON_PTW, &options->fup_on_ptw, NULL },
		{ POWER, &options->pwr_evt, NULL },
		{ PRINT_REGS, &options->print_regs, NULL },
		{ PTWRITE, &options->ptw, NULL },
	};

	if (option == 'F' || option == 'S')
		return add_range(options, optarg, option == 'S');
	for (size_t i = 0; i < ARRAY_SIZE(plain); i++) {
		if (plain[i].option != option)
			continue;
		if (plain[i].flag)
			*plain[i].flag = true;
		else
			*plain[i].text = optarg;
		return 0;
	}
	notice("see 'sptcmd --help'");
	return -1;
}

int sptcmd_parse(int argc, char **argv, struct sptcmd_options *options)
{
	int option;

	*options = (struct sptcmd_options){ .prefix = PTOUT_DEFAULT_PREFIX };
	while ((option = getopt_long(argc, argv, "+c:C:dDeEfF:hkKM:No:P:Rs:S:tUy:", long_options,
				     NULL)) != -1) {
		if (option == 'h') {
			fputs(usage, stdout);
			return EXIT_SUCCESS;
		}
		/* simple-pt exits with 1 for wrong usage. */
		if (take_option(options, option))
			return EXIT_FAILURE;
	}
	options->command = argv + optind;
	options->enable |= !*options->command;
	options->enumerate |= !options->comm;
	return SPTCMD_GO_ON;
}
