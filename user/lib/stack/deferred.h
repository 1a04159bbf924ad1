/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The clocks of two threads are not exact enough to order them: one may resume a goroutine a little
 * before another is seen to park it. The first thread's flow is then kept back until that has
 * happened, or until it is clear that it will not. All other flow passes straight to the stacks.
 */
#ifndef SPT_LIB_STACK_DEFERRED_H
#define SPT_LIB_STACK_DEFERRED_H

#include "lib/stack/stack.h"

/* The stacks' view has these as its callbacks. */
void deferred_steps(struct view *view, const struct moment *now, const struct step *steps,
		    size_t count);
void deferred_event(struct view *view, const struct moment *now, const struct flow_event *event);
void deferred_gap(struct view *view, const struct moment *now, const struct gap *gap);
/* At the end of the trace. */
void deferred_flush(struct stacks *stacks);
/* Forgets the flow that is kept back. */
void deferred_drop(struct stacks *stacks);

#endif
