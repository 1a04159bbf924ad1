// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/events/switches.h"

/* x86 calls __switch_to_asm(), which jumps to __switch_to(). RISC-V calls __switch_to() itself. */
static bool switches_stack(struct names *names, const struct step *step)
{
	enum branch_kind kind = names->graph->blocks[step->block].kind;
	struct place to;

	if (kind != BRANCH_CALL && kind != BRANCH_INDIRECT_CALL)
		return false;
	to = place_in_block(names, step->next, 0);
	return to.named && !to.offset &&
	       (!strcmp(to.symbol->name, "__switch_to_asm") ||
		!strcmp(to.symbol->name, "__switch_to"));
}

/* The index just after the stack switch nearest to @step within @low..@high, or else 0. */
static u32 find_switch(struct names *names, const struct step *steps, u32 step, u32 low, u32 high)
{
	for (u32 distance = 0; distance < MAX_SWITCH_DISTANCE; distance++) {
		if (distance < step - low && switches_stack(names, &steps[step - distance - 1]))
			return step - distance;
		if (distance < high - step && switches_stack(names, &steps[step + distance]))
			return step + distance + 1;
	}
	return 0;
}

/* A sync point is one too, so that the result does not depend on where chunks end. */
static bool is_barrier(const struct flow_event *event)
{
	return event->kind == FLOW_CONTEXT || event->kind == FLOW_ENABLE ||
	       event->kind == FLOW_DISABLE || event->kind == FLOW_GAP ||
	       event->kind == FLOW_PATH_REFS || event->kind == FLOW_SYNC;
}

/* The events stay in the order of their steps. Returns the event's new place, from @first to @last. */
static struct flow_event *move_event(struct flow_event *event, const struct flow_event *first,
				     const struct flow_event *last, u32 step)
{
	struct flow_event moved = *event;

	for (; event > first && event[-1].step > step; event--)
		event[0] = event[-1];
	for (; event < last && (event < first || event[1].step < step); event++)
		event[0] = event[1];
	moved.step = step;
	*event = moved;
	return event;
}

/* The event with the index @from, which came before the step @step, now has the index @to. */
static void move_position(const struct graph *graph, const struct flow_batch *batch, u64 *positions,
			  size_t from, size_t to, u32 step)
{
	const struct step *steps = batch->steps.items;
	u64 position = positions[from];

	while (step < batch->events.items[to].step)
		position += graph->blocks[steps[step++].block].nr_instructions;
	while (step > batch->events.items[to].step)
		position -= graph->blocks[steps[--step].block].nr_instructions;
	for (; from > to; from--)
		positions[from] = positions[from - 1];
	for (; from < to; from++)
		positions[from] = positions[from + 1];
	positions[to] = position;
}

struct snapper {
	struct names *names;
	struct flow_batch *batch;
	u64 *positions;
};

/* The events between two barriers, and the steps. */
struct reach {
	const struct flow_event *first;
	const struct flow_event *last;
	const struct flow_event *before; /* the barriers; NULL at the ends of the batch */
	const struct flow_event *after;
	u32 low;
	u32 high;
};

static void extend_forwards(const struct flow_batch *batch, struct reach *reach)
{
	const struct flow_event *end = vec_last(&batch->events);

	while (reach->last < end && !is_barrier(reach->last + 1))
		reach->last++;
	reach->after = reach->last < end ? reach->last + 1 : NULL;
	reach->high = reach->after ? reach->after->step : batch->steps.count;
}

static struct reach reach_of(const struct flow_batch *batch, const struct flow_event *event)
{
	struct reach reach = { .first = event, .last = event };

	while (reach.first > batch->events.items && !is_barrier(reach.first - 1))
		reach.first--;
	reach.before = reach.first > batch->events.items ? reach.first - 1 : NULL;
	reach.low = reach.before ? reach.before->step : 0;
	extend_forwards(batch, &reach);
	return reach;
}

static void move(const struct snapper *snapper, struct flow_event *event, const struct reach *reach,
		 u32 step)
{
	const struct flow_event *events = snapper->batch->events.items;
	u32 old_step = event->step;
	const struct flow_event *moved = move_event(event, reach->first, reach->last, step);

	if (snapper->positions)
		move_position(snapper->names->graph, snapper->batch, snapper->positions,
			      event - events, moved - events, old_step);
}

static void snap_past_sync(const struct snapper *snapper, struct flow_event *event,
			   const struct flow_event *sync)
{
	struct reach reach = { sync, sync, .low = sync->step };

	extend_forwards(snapper->batch, &reach);
	move(snapper, event, &reach,
	     find_switch(snapper->names, snapper->batch->steps.items, reach.low, reach.low, reach.high) ?:
		     reach.low);
}

static bool is_sync_or_end(const struct flow_event *barrier)
{
	return !barrier || barrier->kind == FLOW_SYNC;
}

/* Elsewhere there is no call to wait for, or it would not be recognised. */
static bool is_in_named_kernel(struct names *names, const struct step *step)
{
	const struct image *image = names->graph->image;

	return step->block &&
	       image_region(image, names->graph->blocks[step->block].region)->overlay ==
		       &image->kernel &&
	       place_in_block(names, step->block, 0).named;
}

/* Returns false if the change is left to the next batch. */
static bool snap(const struct snapper *snapper, struct flow_event *event)
{
	const struct step *steps = snapper->batch->steps.items;
	struct reach reach = reach_of(snapper->batch, event);
	u32 found;

	/* A change that coincides with a pause in the trace is already in the right place. */
	if ((event->step <= reach.low && !is_sync_or_end(reach.before)) ||
	    (event->step >= reach.high && !is_sync_or_end(reach.after)) || reach.low == reach.high)
		return true;
	found = find_switch(snapper->names, steps, event->step, reach.low, reach.high);
	if (found)
		move(snapper, event, &reach, found);
	if (found || !is_sync_or_end(reach.after) ||
	    reach.high - event->step >= MAX_SWITCH_DISTANCE ||
	    !is_in_named_kernel(snapper->names, &steps[reach.high - 1]))
		return true;
	if (reach.after)
		snap_past_sync(snapper, event, reach.after);
	return reach.after;
}

/* A batch begins with its context, and then perhaps a time before its first sync point. */
static void snap_first(const struct snapper *snapper)
{
	struct flow_event *first = snapper->batch->events.items;
	struct reach reach = reach_of(snapper->batch, first);

	if (first->kind == FLOW_CONTEXT && reach.after && reach.after->kind == FLOW_SYNC)
		snap_past_sync(snapper, first, reach.after);
}

bool snap_switches(struct names *names, struct flow_batch *batch, u64 *positions, bool is_due)
{
	const struct snapper snapper = { names, batch, positions };
	struct flow_event last = {};

	if (is_due && batch->events.count)
		snap_first(&snapper);
	vec_for_each(event, &batch->events) {
		const struct flow_event now = *event;

		if (now.kind != FLOW_CONTEXT)
			continue;
		if (last.context.thread && last.context.thread->tid != now.context.thread->tid &&
		    !snap(&snapper, event)) {
			event->context = last.context;
			return true;
		}
		last = now;
	}
	return false;
}
