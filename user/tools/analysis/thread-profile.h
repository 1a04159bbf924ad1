/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What each thread ran. A goroutine's call is shared among the threads that it ran on. */
#ifndef SPT_TOOLS_ANALYSIS_THREAD_PROFILE_H
#define SPT_TOOLS_ANALYSIS_THREAD_PROFILE_H

#include "tools/analysis/call-tree.h"

/* Zero-initialise it and set tree, whose root gets one child for each thread. */
struct thread_profile {
	struct call_tree *tree;
	VEC(struct counters) booked; /* counted so far, by stack_index() */
};

/* For the stack view's callbacks. They use stack->data. */
void thread_profile_enter(struct thread_profile *threads, struct call_stack *stack);
void thread_profile_leave(struct thread_profile *threads, struct call_stack *stack);
void thread_profile_switch(struct thread_profile *threads, struct call_stack *from,
			   struct call_stack *to);
void thread_profile_free(struct thread_profile *threads);

#endif
