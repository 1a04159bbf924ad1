/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Adds frames for inlined functions to any view that keeps call stacks. A private set of stacks
 * follows the real calls and is copied to the view's stacks, with the inlined frames inserted. So
 * --function and --depth apply to both kinds of frame.
 *
 * A call of an inlined function lasts as long as the executed branches belong to it.
 */
#ifndef SPT_TOOLS_ANALYSIS_INLINED_STACKS_H
#define SPT_TOOLS_ANALYSIS_INLINED_STACKS_H

#include "lib/calls/inlined.h"
#include "lib/stack/stack.h"

/*
 * Runs @timeline. If its view keeps stacks, the view sees frames for all inlined functions if @all
 * is set, and otherwise for those that the selection names. @code must start zeroed, and must
 * outlive the results.
 */
int timeline_run_inlined(struct timeline *timeline, struct inlined_code *code, bool all);

/*
 * That takes a pass of its own to find the code that ran. A view that shows nothing before its end can
 * spare it: it runs without inlined frames, and asks this of its own @graph. If an inlined copy of a
 * function in @names did run, it starts afresh with the second, which keeps the gaps of the first run.
 */
bool has_named_copy(const struct graph *graph, const struct selection *names,
		    struct inlined_code *code);
int timeline_rerun_inlined(struct timeline *timeline, struct inlined_code *code);

/* For another pass over what @earlier selects. It says nothing of the gaps. */
static inline struct timeline timeline_again(const struct timeline *earlier, struct view *view)
{
	return (struct timeline){ earlier->trace, earlier->selection, earlier->nr_threads, view,
				  .quiet = true };
}

/* Whether an inlined function in @names ran in @timeline's selection. Call before running it. */
bool inlined_function_ran(const struct timeline *timeline, const struct selection *names);

#endif
