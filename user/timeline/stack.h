/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeps each thread's call stack, and reports the functions that it enters and leaves. */
#ifndef SPT_TIMELINE_STACK_H
#define SPT_TIMELINE_STACK_H

#include "timeline/names.h"
#include "timeline/timeline.h"

enum frame_kind {
	FRAME_CALLED,
	FRAME_TAIL,	 /* jumped to; it ends with the frame below it */
	FRAME_INTERRUPT, /* or a signal's handler */
	FRAME_INFERRED,	 /* found running, at the start of the trace or after a gap */
};

/* A thread's clocks. */
struct mileage {
	u64 time;
	u64 instructions;
	u64 cycles;
};

struct frame {
	enum frame_kind kind;
	struct place function;
	u64 return_address; /* 0 if unknown */
	struct mileage entered;
};

struct call_stack {
	VEC(struct frame) frames;
	struct moment now; /* when it last ran */
	struct mileage mileage;
	/* What came between the last step and the next. */
	enum {
		STACK_FLOWING,
		STACK_ENABLED,
		STACK_INTERRUPTED,
		STACK_LOST
	} state;
	u64 resume_address;
};

struct stacks {
	/* Both are called with the frame on top of the stack. */
	void (*enter)(struct stacks *stacks, const struct call_stack *stack);
	void (*leave)(struct stacks *stacks, const struct call_stack *stack, bool returned);
	struct names *names;
	const struct trace *trace;
	struct call_stack *all;
	size_t count;
};

/* The callbacks are set by the caller. */
void stacks_init(struct stacks *stacks, const struct trace *trace, struct names *names);
/* Leaves the functions that are still running. */
void stacks_finish(struct stacks *stacks);

struct call_stack *stack_at(struct stacks *stacks, const struct moment *now);
void stack_run(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
	       size_t count);
void stack_event(struct call_stack *stack, const struct flow_event *event);
void stack_gap(struct call_stack *stack);

#endif
