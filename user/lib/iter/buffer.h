/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A view that stores part of a trace as a list of events, each with its call stack. It has two
 * modes: when "listening" it stores events, and otherwise it only keeps the stacks up to date.
 */
#ifndef SPT_LIB_ITER_BUFFER_H
#define SPT_LIB_ITER_BUFFER_H

#include "lib/stack/stack.h"
#include "spt.h"

/* Frames form a tree that only grows, so an event needs one number for its whole stack. */
struct kept_frame {
	struct frame frame;
	u32 caller; /* 0 is no frame */
	u32 depth;
};

/* Fields that rarely change from one event to the next, and so are stored once. */
struct event_context {
	const struct stream *stream;
	const struct thread *thread;
	const struct space *space;
	u32 goroutine;
	u32 nr_unsure; /* how many of the outermost frames are inferred */
	u32 base;      /* the depth of the first selected frame */
	u32 timed;
};

struct kept_event {
	u16 kind; /* as in spt.h */
	u16 flags;
	u32 context;
	u32 frame;
	/* These two are the event's position; see position_of(). */
	u32 nr_events;
	u64 instructions;
	u64 time;
	union {
		struct step step;
		struct counters at_return;
		struct {
			u64 from;
			u64 to;
		} transfer;
		struct note note;
		const struct ftrace_event *marker;
		size_t gap;
		u64 previous_tid;
	};
};

/*
 * Callbacks for a fast scan of the trace, during which no events are stored. @from, @to and @at are
 * positions: they count the instructions of all threads. Any member may be NULL.
 */
struct survey {
	/* @stack's counters include these steps, but its frames are as they were before them. */
	void (*steps)(struct survey *survey, const struct call_stack *stack,
		      const struct step *steps, size_t count, u64 from, u64 to);
	/* @stack is as it is after these paths. */
	void (*path_refs)(struct survey *survey, const struct call_stack *stack,
			  const struct path_ref_run *run, u64 from, u64 to);
	void (*event)(struct survey *survey, const struct call_stack *stack,
		      const struct flow_event *event, u64 at);
	void (*gap)(struct survey *survey, const struct call_stack *stack, const struct gap *gap,
		    u64 at);
	/* After each chunk. */
	void (*progress)(struct survey *survey, u64 bytes);
	bool is_done; /* set this to stop; a few more callbacks may follow */
};

struct event_buffer {
	struct stacks stacks;
	struct view inner; /* the stacks' own callbacks */
	bool raw_ticks;
	bool is_listening;
	struct survey *survey; /* or NULL */
	struct spt_position end;
	/* False from a restore to the next block: @end.events is unknown, so nothing is stored. */
	bool knows_position;

	VEC(struct kept_event) events;
	VEC(struct kept_frame) frames;
	VEC(struct event_context) contexts;
	VEC(struct gap) gaps;
	VEC(struct frame_numbers) by_stack;
	struct table markers; /* that events point to; a caller may hold one past a clear */
};

/* Takes a zeroed @buffer. Its view is &buffer->stacks.view. */
void event_buffer_init(struct event_buffer *buffer);
void event_buffer_free(struct event_buffer *buffer);
void event_buffer_clear(struct event_buffer *buffer);
/* Sets the mode. Without listening, the buffer can use the fast path. */
void event_buffer_listen(struct event_buffer *buffer, bool listens);

static inline struct spt_position position_of(const struct kept_event *event)
{
	return (struct spt_position){ event->instructions, event->nr_events };
}

#endif
