/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A view that keeps a stretch of the trace as a list of events, each with its call stack. */
#ifndef SPT_LIB_ITER_BUFFER_H
#define SPT_LIB_ITER_BUFFER_H

#include "lib/iter/open-calls.h"
#include "spt.h"

/* Frames form a tree that only grows, so an event needs one number for its whole stack. */
struct kept_frame {
	struct frame frame;
	u32 caller; /* 0 is no frame */
	u32 depth;
};

/* What long runs of events have in common. */
struct event_context {
	const struct stream *stream;
	const struct thread *thread;
	const struct space *space;
	u32 goroutine;
	u32 nr_unsure; /* frames at the bottom of the stack */
	u32 base;      /* the depth of the first selected frame */
	u32 timed;
};

struct kept_event {
	u16 kind; /* as in spt.h */
	u16 flags;
	u32 context;
	u32 frame;
	/* With @instructions, the position before it. */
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
 * Hears of the flow while the buffer does not listen. @from, @to and @at count the instructions of
 * all threads, as positions do. Any member may be NULL.
 */
struct survey {
	/* The stack's instructions include these, but its frames are those that they began in. */
	void (*steps)(struct survey *survey, const struct call_stack *stack,
		      const struct step *steps, size_t count, u64 from, u64 to);
	/* The stack is as these have left it. */
	void (*path_refs)(struct survey *survey, const struct call_stack *stack,
			  const struct path_ref_run *run, u64 from, u64 to);
	void (*event)(struct survey *survey, const struct call_stack *stack,
		      const struct flow_event *event, u64 at);
	void (*gap)(struct survey *survey, const struct call_stack *stack, const struct gap *gap,
		    u64 at);
	/* After each chunk. */
	void (*progress)(struct survey *survey, u64 bytes);
	bool is_done; /* set it to stop; a little more may still come */
};

struct event_buffer {
	struct stacks stacks;
	struct view inner; /* the stacks' own callbacks */
	struct open_calls open_calls;
	bool raw_ticks;
	bool is_listening;
	struct survey *survey; /* or NULL */
	struct spt_position end;
	/* After a restore, @end.events is unknown until the next block. Nothing is kept till then. */
	bool knows_position;

	VEC(struct kept_event) events;
	VEC(struct kept_frame) frames;
	VEC(struct event_context) contexts;
	VEC(struct gap) gaps;
	VEC(struct frame_numbers) by_stack;
};

/* Takes a zeroed @buffer. Its view is &buffer->stacks.view. */
void event_buffer_init(struct event_buffer *buffer);
void event_buffer_free(struct event_buffer *buffer);
void event_buffer_clear(struct event_buffer *buffer);
/* Unless it listens, it only follows the stacks and counts instructions, which is much quicker. */
void event_buffer_listen(struct event_buffer *buffer, bool listens);

static inline struct spt_position position_of(const struct kept_event *event)
{
	return (struct spt_position){ event->instructions, event->nr_events };
}

#endif
