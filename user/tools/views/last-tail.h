/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds how little of a trace needs decoding for --last. */
#ifndef SPT_TOOLS_VIEWS_LAST_TAIL_H
#define SPT_TOOLS_VIEWS_LAST_TAIL_H

#include "lib/trace/names.h"
#include "tools/views/views.h"

/* Blocks. A loop may run for ever between two calls. This takes up to 140 MB for each stream. */
#define MAX_HELD BIT(19)

/* How many of the @unit there are in @step. */
u64 step_weight(struct names *names, enum listing_unit unit, const struct step *step);
/* Sets the tail of @selection, unless all of the trace has to be listed. */
void select_tail(const struct trace *trace, const struct last_request *request,
		 struct selection *selection);

#endif
