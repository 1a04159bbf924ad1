// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/iter/buffer.h"
#include "lib/stack/fast-path.h"

/* For one stack: the index in event_buffer.frames of each frame stored so far, by depth. */
struct frame_numbers {
	VEC(u32) list;
};

static struct event_buffer *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct event_buffer, stacks);
}

static struct event_buffer *from_view(struct view *view)
{
	return container_of(view, struct event_buffer, stacks.view);
}

static struct frame_numbers *numbers_of(struct event_buffer *buffer, const struct call_stack *stack)
{
	return vec_slot(&buffer->by_stack, stack->index);
}

static u32 keep_frames(struct event_buffer *buffer, const struct call_stack *stack)
{
	struct frame_numbers *numbers = numbers_of(buffer, stack);
	size_t depth = stack->frames.count;

	if (depth && top_frame(stack)->kind == FRAME_THUNK)
		depth--;
	for (size_t i = numbers->list.count; i < depth; i++) {
		u32 caller = i ? numbers->list.items[i - 1] : 0;

		*vec_push(&numbers->list) = buffer->frames.count;
		*vec_push(&buffer->frames) =
			(struct kept_frame){ stack->frames.items[i], caller, i };
	}
	return depth ? numbers->list.items[depth - 1] : 0;
}

static u32 keep_context(struct event_buffer *buffer, const struct call_stack *stack)
{
	struct event_context context = {
		.stream = stack->now.stream,
		.thread = stack->now.thread,
		.space = stack->now.space,
		.goroutine = stack->goroutine,
		.nr_unsure = max(stack->nr_doubtful, stack->nr_guessed),
		.base = min(stack->base, stack->frames.count),
		.timed = stack->now.timed,
	};

	if (!buffer->contexts.count ||
	    memcmp(vec_last(&buffer->contexts), &context, sizeof(context)) != 0)
		*vec_push(&buffer->contexts) = context;
	return buffer->contexts.count - 1;
}

/* Returns an event with @stack's current time, thread and frames. */
static struct kept_event make_event(struct event_buffer *buffer, const struct call_stack *stack,
				    u16 kind)
{
	return (struct kept_event){
		.kind = kind,
		.context = keep_context(buffer, stack),
		.frame = keep_frames(buffer, stack),
		.nr_events = buffer->end.events,
		.instructions = buffer->end.instructions,
		.time = buffer->raw_ticks ? stack->now.ticks : stack->now.time,
	};
}

static void keep(struct event_buffer *buffer, const struct kept_event *event)
{
	if (buffer->knows_position)
		*vec_push(&buffer->events) = *event;
	buffer->end.events++;
}

static void keep_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	struct event_buffer *buffer = from_stacks(stacks);
	struct kept_event event = make_event(buffer, stack, SPT_BLOCK);
	u64 instructions = 0;

	for (const struct step *step = steps; step < steps + count; step++) {
		instructions += stacks->blocks[step->block].nr_instructions;
		event.step = *step;
		event.time = buffer->raw_ticks ? moment_ticks_after(&stack->now, instructions) :
						 moment_time_after(&stack->now, instructions);
		if (likely(buffer->knows_position))
			*vec_push(&buffer->events) = event;
		buffer->knows_position = true;
		event.instructions = buffer->end.instructions + instructions;
		event.nr_events = 0;
	}
	buffer->end = position_of(&event);
}

static void count_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
			size_t count)
{
	struct event_buffer *buffer = from_stacks(stacks);
	u64 from = buffer->end.instructions;

	for (size_t i = 0; i < count; i++)
		buffer->end.instructions += stacks->blocks[steps[i].block].nr_instructions;
	if (buffer->survey && buffer->survey->steps)
		buffer->survey->steps(buffer->survey, stack, steps, count, from,
				      buffer->end.instructions);
}

static void survey_event(struct stacks *stacks, struct call_stack *stack,
			 const struct flow_event *event)
{
	struct event_buffer *buffer = from_stacks(stacks);

	if (buffer->survey && buffer->survey->event)
		buffer->survey->event(buffer->survey, stack, event, buffer->end.instructions);
}

static void survey_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	struct event_buffer *buffer = from_stacks(stacks);

	if (buffer->survey && buffer->survey->gap)
		buffer->survey->gap(buffer->survey, stack, gap, buffer->end.instructions);
}

static void keep_call(struct stacks *stacks, struct call_stack *stack)
{
	struct event_buffer *buffer = from_stacks(stacks);
	struct frame_numbers *numbers = numbers_of(buffer, stack);
	/* There are no callbacks for frames outside the selection, so those may have changed. */
	size_t valid = stack_depth(stack) > 1 ? stack->frames.count - 1 : 0;
	struct kept_event event;

	numbers->list.count = min(numbers->list.count, valid);
	event = make_event(buffer, stack, SPT_CALL);
	keep(buffer, &event);
}

static void keep_return(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct kept_event event = make_event(from_stacks(stacks), stack, SPT_RETURN);

	event.flags = returned ? 0 : SPT_UNSEEN;
	event.at_return = stack->counters;
	keep(from_stacks(stacks), &event);
}

static void keep_flow_event(struct stacks *stacks, struct call_stack *stack,
			    const struct flow_event *flow)
{
	static const u16 kinds[] = {
		[FLOW_ENABLE] = SPT_ENABLE,
		[FLOW_DISABLE] = SPT_DISABLE,
		[FLOW_INTERRUPT] = SPT_INTERRUPT,
		[FLOW_NOTE] = SPT_NOTE,
	};
	struct kept_event event = make_event(from_stacks(stacks), stack, kinds[flow->kind]);

	if (flow->kind == FLOW_NOTE) {
		event.note = flow->note;
	} else {
		event.transfer.from = flow->transfer.from;
		event.transfer.to = flow->transfer.to;
		if (flow->transfer.asynchronous && !flow->transfer.system_call)
			event.flags = SPT_ASYNCHRONOUS;
	}
	keep(from_stacks(stacks), &event);
}

static void keep_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	struct event_buffer *buffer = from_stacks(stacks);
	struct kept_event event = make_event(buffer, stack, SPT_GAP);

	event.gap = buffer->gaps.count;
	*vec_push(&buffer->gaps) = *gap;
	keep(buffer, &event);
}

static void keep_switch(struct event_buffer *buffer, const struct call_stack *to, u64 previous_tid)
{
	struct kept_event event = make_event(buffer, to, SPT_SWITCH);

	event.previous_tid = previous_tid;
	keep(buffer, &event);
}

static void keep_goroutine_switch(struct stacks *stacks, struct call_stack *from,
				  struct call_stack *to)
{
	if (from->frames.count >= from->base || to->frames.count >= to->base)
		keep_switch(from_stacks(stacks), to, from->now.thread->tid);
}

static void take_marker(struct view *view, const struct moment *now,
			const struct ftrace_event *marker)
{
	struct event_buffer *buffer = from_view(view);
	const struct call_stack *stack = stack_at(&buffer->stacks, now);
	struct kept_event event;

	if (!buffer->is_listening || stack->frames.count < stack->base)
		return;
	event = make_event(buffer, stack, SPT_MARKER);
	event.marker = ftrace_event_keep(&buffer->markers, marker);
	keep(buffer, &event);
}

/* Stores a switch event if another thread last ran on this CPU. */
static void look_for_switch(struct event_buffer *buffer, const struct moment *now)
{
	struct stacks *stacks = &buffer->stacks;
	const struct trace *trace = stacks->timeline->trace;
	const struct call_stack *last = stacks->running[stream_index(trace, now->stream)];
	const struct thread_stacks *thread = &stacks->threads[thread_index(trace, now)];
	struct call_stack next;

	if (likely(!last || last->now.thread->tid == now->thread->tid) || !buffer->is_listening ||
	    now->stream->info.cpu < 0 || thread->deferred)
		return;
	next = *thread->running;
	next.now = *now;
	if (next.frames.count >= next.base)
		keep_switch(buffer, &next, last->now.thread->tid);
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	look_for_switch(from_view(view), now);
	from_view(view)->inner.steps(view, now, steps, count);
}

static void take_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	look_for_switch(from_view(view), now);
	from_view(view)->inner.event(view, now, event);
}

static void take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run)
{
	struct event_buffer *buffer = from_view(&stacks->view);
	u64 before = now->position, from = buffer->end.instructions;

	stacks_take_path_refs(stacks, now, run);
	buffer->end.instructions += now->position - before;
	if (buffer->survey && buffer->survey->path_refs)
		buffer->survey->path_refs(
			buffer->survey,
			stacks->threads[thread_index(stacks->timeline->trace, now)].running, run,
			from, buffer->end.instructions);
}

void event_buffer_listen(struct event_buffer *buffer, bool listens)
{
	static const struct stack_view counting = {
		.steps = count_steps,
		.path_refs = take_path_refs,
		.event = survey_event,
		.gap = survey_gap,
		.skips_callees = skips_all_callees,
	};
	static const struct stack_view listening = {
		.enter = keep_call,
		.leave = keep_return,
		.steps = keep_steps,
		.event = keep_flow_event,
		.switched = keep_goroutine_switch,
		.gap = keep_gap,
	};
	struct stacks *stacks = &buffer->stacks;

	buffer->is_listening = listens;
	stacks_set_view(stacks, listens ? &listening : &counting);
	stacks->view.path_refs =
		listens || selects_some_calls(stacks->selection) ? NULL : buffer->inner.path_refs;
}

void event_buffer_clear(struct event_buffer *buffer)
{
	buffer->events.count = buffer->contexts.count = buffer->gaps.count = 0;
	buffer->frames.count = 0;
	*vec_push(&buffer->frames) = (struct kept_frame){};
	vec_for_each(numbers, &buffer->by_stack)
		numbers->list.count = 0;
}

void event_buffer_init(struct event_buffer *buffer)
{
	struct view *view = &buffer->stacks.view;

	stacks_init(&buffer->stacks, &(struct stack_view){ .by_thread = true });
	buffer->inner = *view;
	view->steps = take_steps;
	view->event = take_event;
	view->ftrace = take_marker;
	view->path_refs = NULL;
	view->steps_run_ahead = false;
	buffer->knows_position = true;
	event_buffer_clear(buffer);
}

void event_buffer_free(struct event_buffer *buffer)
{
	vec_for_each(numbers, &buffer->by_stack)
		vec_free(&numbers->list);
	vec_free(&buffer->by_stack);
	table_free(&buffer->markers, free);
	vec_free(&buffer->events);
	vec_free(&buffer->frames);
	vec_free(&buffer->contexts);
	vec_free(&buffer->gaps);
	stacks_free(&buffer->stacks);
}
