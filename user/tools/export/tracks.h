/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the exports with a timeline share: a track for each call stack, its clock and its slices. */
#ifndef SPT_TOOLS_EXPORT_TRACKS_H
#define SPT_TOOLS_EXPORT_TRACKS_H

#include "tools/export/slices.h"
#include "lib/stack/stack.h"
#include "tools/views/figures.h"

/* Perfetto reads no more than 255 levels, and an event takes one. Deeper calls are only counted. */
#define MAX_TRACK_DEPTH 250

struct track {
	char *name;		     /* NULL until the track is used */
	const struct thread *thread; /* NULL for what ran on a stream under no known thread */
	u64 calls;
	VEC(u64) calls_before; /* by depth */
};

/* A gap, an ftrace event or a note. */
struct mark {
	u64 time;
	const char *category;
	char *name;
	char *text;
};

#define CATEGORY_GAP "gap"

/* A stack view with tracks. */
struct tracks {
	struct stacks stacks;
	/* Takes over the mark's texts. */
	void (*mark)(struct stacks *stacks, const struct call_stack *stack, struct mark mark);
	VEC(struct track) all; /* by stack_index() */
	u64 calls;
	u64 too_deep;
};

/* What a track's clock counts. */
static inline enum unit clock_unit(const struct trace *trace)
{
	return time_unit(trace, false);
}

/* Converts a length of time. */
u64 clock_length(const struct trace *trace, u64 time);
/* What the clock of a stack with these counters shows. */
u64 clock_at(const struct stacks *stacks, u64 time, u64 instructions);
u64 clock_now(const struct stacks *stacks, const struct call_stack *stack);

/* @tracks is zeroed but for its mark(). Of @ops, it keeps the event and the gap. */
void tracks_init(struct tracks *tracks, struct stack_view ops);
struct track *track_of(struct tracks *tracks, const struct call_stack *stack);
/* For a stack view's enter and leave. Both return false if the frame is too deep. */
bool track_enter(struct tracks *tracks, const struct call_stack *stack);
bool track_leave(struct tracks *tracks, const struct call_stack *stack, bool returned,
		 struct slice *slice);
void tracks_free(struct tracks *tracks);

void mark_free(struct mark *mark);

#endif
