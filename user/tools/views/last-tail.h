/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds how much of the end of a trace must be decoded for --last. */
#ifndef SPT_TOOLS_VIEWS_LAST_TAIL_H
#define SPT_TOOLS_VIEWS_LAST_TAIL_H

#include "lib/trace/names.h"
#include "tools/views/views.h"

/*
 * The most blocks held for each stream, which takes up to 140 MB. A limit is needed because a loop
 * may run for any length of time between two calls.
 */
#define MAX_HELD BIT(19)

/* Returns how many calls, branches or instructions @step has, according to @kind. */
u64 step_weight(struct names *names, enum listing_kind kind, const struct step *step);
/* Sets the tail of @selection, unless all of the trace has to be listed. */
void select_tail(const struct trace *trace, const struct last_request *request,
		 struct selection *selection);

#endif
