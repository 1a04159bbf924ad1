/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* simple-pt's programs. spt becomes one of them when it is called by that name. */
#ifndef SPT_TOOLS_SIMPLE_PT_COMMANDS_H
#define SPT_TOOLS_SIMPLE_PT_COMMANDS_H

#include "lib/merge/timeline.h"

/* Each takes main()'s arguments, and returns the exit status. */
int run_fastdecode(int argc, char **argv);
int run_ptfeature(int argc, char **argv);
int run_sptarchive(int argc, char **argv);
int run_sptcmd(int argc, char **argv);
int run_sptdecode(int argc, char **argv);
int run_sptdump(int argc, char **argv);

struct call_trace_options {
	bool instructions;
	bool source_lines; /* of the instructions */
	bool raw_ticks;
	bool absolute_time;
};

/* The view that sptdecode prints. The caller frees it. */
struct view *call_trace_view(const struct call_trace_options *options);

#endif
