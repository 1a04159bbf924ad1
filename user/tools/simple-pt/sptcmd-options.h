/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_SIMPLE_PT_SPTCMD_OPTIONS_H
#define SPT_TOOLS_SIMPLE_PT_SPTCMD_OPTIONS_H

#include "tools/cli/command.h"

#define SPTCMD_MAX_RANGES 2

/* String values are written to the module's parameters unchanged; the module validates them. */
struct sptcmd_options {
	char **command; /* may be empty */
	const char *prefix;
	const char *comm;
	const char *cyc_thresh, *mtc_freq, *psb_freq;
	const char *trace_start, *trace_stop;
	struct sptcmd_range {
		const char *start, *end;
		bool stops;
	} ranges[SPTCMD_MAX_RANGES];
	size_t nr_ranges;
	bool no_kernel, no_user, dis_retc, force, enumerate, msr_trace;
	bool disable_branch, ptw, fup_on_ptw, pwr_evt;
	bool reload, keep, enable, disable, dump, dont_dump, print_regs;
};

/* Returns ARGUMENTS_OK, or the exit status. */
int sptcmd_parse(int argc, char **argv, struct sptcmd_options *options);

#endif
