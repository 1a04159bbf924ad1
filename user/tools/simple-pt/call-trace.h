/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The view that sptdecode prints. */
#ifndef SPT_TOOLS_SIMPLE_PT_CALL_TRACE_H
#define SPT_TOOLS_SIMPLE_PT_CALL_TRACE_H

#include "lib/merge/timeline.h"

struct call_trace_options {
	bool instructions;
	bool source_lines; /* of the instructions */
	bool raw_ticks;
	bool absolute_time;
};

/* The caller frees the result. */
struct view *call_trace_view(const struct call_trace_options *options);

#endif
