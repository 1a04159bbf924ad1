// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/call-filter.h"

static struct call_filter *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct call_filter, stacks);
}

#define pass_on(stacks, member, ...)                             \
	do {                                                     \
		struct view *inner = from_stacks(stacks)->inner; \
		if (inner && inner->member)                      \
			inner->member(inner, ##__VA_ARGS__);     \
	} while (0)

static void begin(struct stacks *stacks, const struct timeline *timeline)
{
	pass_on(stacks, begin, timeline);
}

static void pass_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		from_stacks(stacks)->instructions += stacks->blocks[steps[i].block].nr_instructions;
	pass_on(stacks, steps, &stack->now, steps, count);
}

static void pass_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	pass_on(stacks, event, &stack->now, event);
}

static void pass_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	pass_on(stacks, gap, &stack->now, gap);
}

static void pass_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	struct stacks *stacks = to_stacks(view);

	if (stack_is_selected(stacks, stack_at(stacks, now)))
		pass_on(stacks, ftrace, now, event);
}

static void end(struct stacks *stacks)
{
	pass_on(stacks, end);
	stacks_free(stacks);
}

struct view *call_filter_init(struct call_filter *filter, struct view *inner)
{
	static const struct stack_view ops = {
		.begin = begin,
		.steps = pass_steps,
		.event = pass_event,
		.gap = pass_gap,
		.end = end,
	};

	*filter = (struct call_filter){ .inner = inner };
	stacks_init(&filter->stacks, &ops);
	filter->stacks.view.packet_times = inner && inner->packet_times;
	if (inner && inner->ftrace)
		filter->stacks.view.ftrace = pass_ftrace;
	return &filter->stacks.view;
}
