/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The clocks of two threads are not exact enough to order their events: one thread may seem
 * to resume a goroutine just before another parks it. The first thread's flow and events
 * are then queued until the goroutine parks or a time limit passes. Everything else goes
 * straight to the stacks.
 */
#ifndef SPT_LIB_STACK_DEFERRED_H
#define SPT_LIB_STACK_DEFERRED_H

#include "lib/stack/stack.h"

/* The stacks' view has these as its callbacks. */
void deferred_steps(struct view *view, const struct moment *now, const struct step *steps,
		    size_t count);
void deferred_path_refs(struct view *view, struct moment *now, struct path_ref_run *run);
void deferred_event(struct view *view, const struct moment *now, const struct flow_event *event);
void deferred_gap(struct view *view, const struct moment *now, const struct gap *gap);
/* At the end of the trace. */
void deferred_flush(struct stacks *stacks);
/* Discards everything that is queued. */
void deferred_drop(struct stacks *stacks);

#endif
