/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The course of one call: each leg that it took, how often, and at what cost. Legs are shared
 * among calls, so that courses can be laid side by side. A course grows with the code that the
 * call ran, not with how long it ran.
 */
#ifndef SPT_TOOLS_ANALYSIS_COURSE_H
#define SPT_TOOLS_ANALYSIS_COURSE_H

#include "lib/stack/stack.h"

enum leg_kind {
	LEG_ENTRY,  /* into a function from one call site; the context of the legs within it */
	LEG_BRANCH, /* the code up to a branch, and the way that it went */
	/* These two are not the thread's own doing. */
	LEG_INTERRUPT,
	LEG_OFF_CPU,
};

struct leg {
	u32 id;
	enum leg_kind kind;
	const struct leg *context; /* NULL in the outermost entry, and if it could be anywhere */
	/* Of an entry; of an interrupt, its handler, or NULL if that was not traced. */
	const struct function *function;
	u32 block; /* that ends with the branch */
	u32 next;
	bool taken;
	bool is_page_fault;
	bool is_preemption;
};

struct visit {
	const struct leg *leg;
	u32 previous; /* the visit that led to it for the first time; the first one has itself */
	u64 count;
	struct cost cost;
};

/* Who had the CPU meanwhile. */
struct rival {
	const char *comm; /* NULL if the capture does not say; not yet printable */
	u64 pid;
	u64 tid;
	u64 time;
};

struct rivals {
	VEC(struct rival) list;
};

struct course {
	u64 number; /* from 1, in the order in which the calls began */
	const struct thread *thread;
	u64 start;
	struct cost cost;
	VEC(struct visit) visits; /* in the order of their first times */
	struct rivals rivals;
};

/* Follows the outermost selected calls. All zeroes to begin with. */
struct course_tracker {
	struct table legs;
	u32 nr_legs;
	VEC(const struct leg *) recent; /* two for each block */
	VEC(struct follower *) spare;
	u64 nr_calls;
};

/* For the stack view's callbacks of these names. They use stack->data. */
void course_enter(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *stack);
void course_steps(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *stack,
		  const struct step *steps, size_t count);
void course_event(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *stack,
		  const struct flow_event *event);
void course_switch(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *to);
/* Returns the course if it is the outermost call that ends. It lasts until the next one begins. */
const struct course *course_leave(struct course_tracker *tracker, struct stacks *stacks,
				  struct call_stack *stack);
void course_tracker_free(struct course_tracker *tracker);

/* @copy is zeroed, or holds another course. */
void course_copy(struct course *copy, const struct course *course);
void course_free(struct course *course);
void rivals_add(struct rivals *rivals, struct rival rival);

#endif
