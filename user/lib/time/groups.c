// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Holds timestamps until the branch comes that they must have preceded, and then bounds them. */
#include "lib/time/pass.h"

/* No processor is known to hold back more. */
#define MAX_DEFERRED_TARGETS 4

void add_wait(struct pass *pass, enum bound_kind kind, u64 position)
{
	struct time_bounder *bounder = pass->bounder;
	const struct time_bound *last = bounder->bounds.count ? vec_last(&bounder->bounds) : NULL;

	pass->has_waits = true;
	if (!last || last->kind != kind || last->first != position)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has no capacity then */
		*vec_push(&bounder->bounds) =
			(struct time_bound){ position, position, .kind = kind };
}

static void add_idle_group(struct pass *pass, const struct timestamp_group *group, u64 position)
{
	add_wait(pass, BOUND_WAIT, position);
	add_timestamp(pass, group->first, position, position);
	if (group->last != group->first) {
		add_wait(pass, BOUND_WAIT, position);
		add_timestamp(pass, group->last, position, position);
	}
}

/* Of N evenly spaced timestamps, the first falls in the first Nth of the code, and so on. */
static __always_inline void add_running_group(struct pass *pass,
					      const struct timestamp_group *group, u64 position,
					      bool is_exact)
{
	u64 first = min(group->position + 1, position);

	if (unlikely(group->last != group->first)) {
		u64 part = (position - group->position) / max(group->nr_periodic, 1U);

		add_timestamp(pass, group->first, group->position, group->position + part);
		vec_last(&pass->bounder->bounds)->opens_pair =
			!group->may_overtake && group->first->kind == TIMESTAMP_PERIODIC &&
			group->last->kind == TIMESTAMP_PERIODIC;
		first = position - part;
	}
	add_timestamp(pass, group->last, is_exact ? position : first, position);
}

void close_group(struct pass *pass, u64 position, enum group_end end)
{
	struct time_bounder *bounder = pass->bounder;
	const struct timestamp_group *group = &bounder->groups.items[pass->first_group++];

	/* The branch itself ran after the sleep, and may lead to another function. */
	if (unlikely(group->woke || end == WHILE_IDLE))
		add_idle_group(pass, group, position - (end == AT_BRANCH));
	else
		add_running_group(pass, group, position,
				  group->last->kind == TIMESTAMP_AT_NEXT &&
					  (end != AT_BRANCH || !group->may_overtake));
	if (pass->first_group == bounder->groups.count)
		pass->first_group = bounder->groups.count = 0;
}

void close_groups(struct pass *pass, enum group_end end)
{
	while (pass->bounder->groups.count)
		close_group(pass, pass->position, pass->idle ? WHILE_IDLE : end);
}

static void join_group(struct timestamp_group *group, const struct timestamp *timestamp)
{
	/* A timing packet after a cycle count gives the same moment, and replaces it. */
	bool replaces = group->last->kind == TIMESTAMP_AT_NEXT && timestamp->cycles &&
			timestamp->cycles == group->last->cycles;

	if (replaces && group->last == group->first)
		group->first = timestamp;
	group->nr_periodic += timestamp->kind == TIMESTAMP_PERIODIC;
	group->last = timestamp;
	group->woke |= timestamp->kind == TIMESTAMP_AFTER_SLEEP;
}

/*
 * How many branches that ran before @timestamp may follow it in the trace. A target flushes all
 * pending branch bits, which limits the number.
 */
static u32 branches_overtaken(const struct pass *pass, const struct timestamp *timestamp)
{
	const struct trace_event *first = &pass->request.batch->trace_events
						   .items[timestamp->trace_event],
				 *trace_event = first;
	u32 bits = (first->at - timestamp->at) / BIT_WIDTH;

	/* Targets at the end of the next full packet of bits may have been deferred past it. */
	if (!bits || bits > pass->request.held_bits + 1)
		return min(bits, pass->request.held_bits);
	while (is_target(trace_event) && trace_event[1].at == trace_event->at &&
	       trace_event - first < MAX_DEFERRED_TARGETS)
		trace_event++;
	return bits + (trace_event - first);
}

void open_group(struct pass *pass, const struct timestamp *timestamp, u64 position, u64 branches)
{
	struct time_bounder *bounder = pass->bounder;
	struct timestamp_group *last = bounder->groups.count ? vec_last(&bounder->groups) : NULL;
	u32 overtaken;
	u64 due;

	if (unlikely(timestamp->kind == TIMESTAMP_AT_LAST) && !pass->idle) {
		add_timestamp(pass, timestamp, position, position);
		return;
	}
	if (last && last->position == position) {
		join_group(last, timestamp);
		return;
	}
	overtaken = pass->request.held_bits ? branches_overtaken(pass, timestamp) : 0;
	due = max(branches + 1 + overtaken, last ? last->due : 0);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&bounder->groups) = (struct timestamp_group){
		.first = timestamp,
		.last = timestamp,
		.nr_periodic = timestamp->kind == TIMESTAMP_PERIODIC,
		.woke = timestamp->kind == TIMESTAMP_AFTER_SLEEP,
		.may_overtake = overtaken,
		.position = position,
		.due = due,
	};
}
