/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Gives inlined functions frames in any view that keeps call stacks. Stacks of its own follow the
 * real calls, and the view's are made to match them, with the inlined frames in between. So the
 * selection's functions and depth apply to both kinds.
 *
 * A call of an inlined function lasts for as long as the branches that run are its own.
 */
#ifndef SPT_TOOLS_ANALYSIS_INLINED_STACKS_H
#define SPT_TOOLS_ANALYSIS_INLINED_STACKS_H

#include "lib/calls/inlined.h"
#include "lib/stack/stack.h"

/*
 * Runs @timeline. If its view keeps stacks, that sees a frame for each inlined function if @all is
 * set, and otherwise for those that the selection names. @code is zeroed, and outlasts the results.
 */
int timeline_run_inlined(struct timeline *timeline, struct inlined_code *code, bool all);

/* Whether an inlined function that @names has ran in what @timeline, which has not run, selects. */
bool inlined_function_ran(const struct timeline *timeline, const struct selection *names);

#endif
