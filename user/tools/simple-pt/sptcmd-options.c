// SPDX-License-Identifier: GPL-2.0 OR MIT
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

/* simple-pt exits with 1 for wrong usage. */
static void misused(void)
{
	notice("see 'sptcmd --help'");
	_exit(EXIT_FAILURE);
}

/* The option's tag says whether the range stops the trace. */
static bool add_range(const struct command_option *option, const char *text)
{
	struct sptcmd_options *options = option->state;
	/* The text is a part of argv, so it can be split in place. */
	char *comma = strchr((char *)text, ',');

	if (!comma || comma == text || !comma[1])
		die("'%s' is not a range; write START,END", text);
	if (options->nr_ranges == SPTCMD_MAX_RANGES)
		die("--filter and --stop-range have only %d ranges between them",
		    SPTCMD_MAX_RANGES);
	*comma = '\0';
	options->ranges[options->nr_ranges++] =
		(struct sptcmd_range){ text, comma + 1, option->tag };
	return true;
}

void sptcmd_parse(int argc, char **argv, struct sptcmd_options *options)
{
	static const struct command command = { "sptcmd", .help = usage, .runs_program = true,
						.misused = misused };
	struct command_option known[] = {
		{ "--comm", 'c', .text = &options->comm },
		{ "--cyc", 'C', .text = &options->cyc_thresh },
		{ "--disable", .flag = &options->disable },
		{ "--disable-branch", .flag = &options->disable_branch },
		{ "--disretc", 'R', .flag = &options->dis_retc },
		{ "--dont-dump", 'N', .flag = &options->dont_dump },
		{ "--dump", 'D', .flag = &options->dump },
		{ "--enable", 'E', .flag = &options->enable },
		{ "--enum-all", 'e', .flag = &options->enumerate },
		{ "--enumerate", 'e', .flag = &options->enumerate },
		{ "--filter", 'F', .parse = add_range, .state = options },
		{ "--force", 'f', .flag = &options->force },
		{ "--fup-on-ptw", .flag = &options->fup_on_ptw },
		{ "--keep", 'k', .flag = &options->keep },
		{ "--msr-trace", 't', .flag = &options->msr_trace },
		{ "--mtc", 'M', .text = &options->mtc_freq },
		{ "--no-kernel", 'K', .flag = &options->no_kernel },
		{ "--no-user", 'U', .flag = &options->no_user },
		{ "--power", .flag = &options->pwr_evt },
		{ "--prefix", 'o', .text = &options->prefix },
		{ "--print-regs", .flag = &options->print_regs },
		{ "--psb", 'P', .text = &options->psb_freq },
		{ "--ptwrite", .flag = &options->ptw },
		{ "--reload", 'd', .flag = &options->reload },
		{ "--start-addr", 's', .text = &options->trace_start },
		{ "--stop-addr", 'y', .text = &options->trace_stop },
		{ "--stop-range", 'S', .parse = add_range, .state = options, .tag = true },
		{},
	};

	*options = (struct sptcmd_options){ .prefix = PTOUT_DEFAULT_PREFIX };
	command_begin(&command);
	parse_options(argc, argv, known);
	options->command = argv + optind;
	options->enable |= !*options->command;
	options->enumerate |= !options->comm;
}
