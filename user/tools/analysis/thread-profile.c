// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/thread-profile.h"

static struct call_node *node_of(struct thread_profile *threads, const struct call_stack *stack)
{
	struct call_stack *own = &stack->thread->own;
	struct call_node *node =
		own->data ?: call_tree_child(threads->tree, &threads->tree->root, own);

	own->data = node;
	/* Most threads name themselves after they have begun. */
	node->thread = own->now.thread;
	return node;
}

static void start_booking(struct thread_profile *threads, const struct call_stack *stack)
{
	*vec_slot(&threads->booked, stack->index) = stack->counters;
}

static void book(struct thread_profile *threads, const struct call_stack *stack)
{
	const struct counters *from = &threads->booked.items[stack->index];

	cost_add(&node_of(threads, stack)->total,
		 (struct cost){ stack->counters.instructions - from->instructions,
				stack->counters.time - from->time });
	start_booking(threads, stack);
}

void thread_profile_enter(struct thread_profile *threads, struct call_stack *stack)
{
	if (stack_depth(stack) == 1)
		start_booking(threads, stack);
	node_of(threads, stack)->calls += is_call(top_frame(stack));
}

void thread_profile_leave(struct thread_profile *threads, struct call_stack *stack)
{
	if (stack_depth(stack) == 1)
		book(threads, stack);
}

void thread_profile_switch(struct thread_profile *threads, struct call_stack *from,
			   struct call_stack *to)
{
	if (stack_depth(from))
		book(threads, from);
	start_booking(threads, to);
}

void thread_profile_free(struct thread_profile *threads)
{
	vec_free(&threads->booked);
}
