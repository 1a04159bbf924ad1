// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/events/switches.h"

/* How far to search, in blocks. This is a few microseconds of execution. */
#define MAX_DISTANCE 4096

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

/* The index just after the stack switch nearest to @step within @low..@high, or else @step. */
static u32 find_switch(struct names *names, const struct step *steps, u32 step, u32 low, u32 high)
{
	for (u32 distance = 0; distance < MAX_DISTANCE; distance++) {
		if (distance < step - low && switches_stack(names, &steps[step - distance - 1]))
			return step - distance;
		if (distance < high - step && switches_stack(names, &steps[step + distance]))
			return step + distance + 1;
	}
	return step;
}

static bool is_barrier(const struct flow_event *event)
{
	return event->kind == FLOW_CONTEXT || event->kind == FLOW_ENABLE ||
	       event->kind == FLOW_DISABLE || event->kind == FLOW_GAP ||
	       event->kind == FLOW_PATH_REFS;
}

/* The events stay in the order of their steps. Returns the event's new place. */
static struct flow_event *move_event(struct flow_event *event, const struct flow_event *first,
				     const struct flow_event *last, u32 step)
{
	struct flow_event moved = *event;

	for (; event > first && event[-1].step > step; event--)
		event[0] = event[-1];
	for (; event < last && event[1].step < step; event++)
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

static void snap(struct names *names, struct flow_batch *batch, struct flow_event *event,
		 u64 *positions)
{
	const struct flow_event *first = event, *last = event, *end = vec_last(&batch->events);
	const struct flow_event *moved;
	u32 low, high, step = event->step;

	while (first > batch->events.items && !is_barrier(first - 1))
		first--;
	while (last < end && !is_barrier(last + 1))
		last++;
	low = first > batch->events.items ? first[-1].step : 0;
	high = last < end ? last[1].step : batch->steps.count;
	/* A change that coincides with a pause in the trace is already in the right place. */
	if (step <= low || step >= high)
		return;
	moved = move_event(event, first, last,
			   find_switch(names, batch->steps.items, step, low, high));
	if (positions)
		move_position(names->graph, batch, positions, event - batch->events.items,
			      moved - batch->events.items, step);
}

void snap_switches(struct names *names, struct flow_batch *batch, u64 *positions)
{
	const struct thread *thread = NULL;

	vec_for_each(event, &batch->events) {
		const struct thread *last = thread;

		if (event->kind != FLOW_CONTEXT)
			continue;
		thread = event->context.thread;
		if (last && last->tid != thread->tid)
			snap(names, batch, event, positions);
	}
}
