// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/follower.h"
#include "lib/base/text.h"

static const struct arc *find_arc(struct call_profile_tracker *tracker, struct arc arc, u64 outcome)
{
	return arc_at(&tracker->arcs, arcs_find(&tracker->arcs, tracker->stacks, &arc, outcome));
}

/* A recursion stays in the context of its first call, or each of its calls would have new arcs. */
static const struct arc *recursion_of(const struct arc *context, const struct function *function)
{
	while (context && context->function != function)
		context = context->context;
	return context;
}

/* The context of the frame at @depth, as it would be if no entry were closed. */
static const struct arc *full_context(struct call_profile_tracker *tracker,
				      const struct call_stack *stack, size_t depth)
{
	const struct follower *follower = stack->data;
	const struct arc *context = follower->context;

	if (follower->interrupt_depth)
		depth = follower->interrupt_depth - 1;
	depth = min(depth, tracker->stacks->max_depth);
	for (size_t i = vec_last(&follower->outer_contexts)->depth; i < depth; i++) {
		const struct frame *frame = &stack->frames.items[stack->base + i];
		struct arc entry = {
			.kind = ARC_ENTRY,
			.context = context,
			.function = frame->function,
			.block = frame->call,
		};

		if (frame->kind != FRAME_THUNK)
			context = recursion_of(context, frame->function) ?:
					  find_arc(tracker, entry, 0);
	}
	return context;
}

u32 follower_first_visit(struct call_profile_tracker *tracker, struct follower *follower, u32 arc)
{
	*vec_push(&follower->call_profile.visits) =
		(struct visit){ .arc = arc_at(&tracker->arcs, arc), .previous = follower->last };
	return *vec_slot(&follower->visit_of_arc, arc) = follower->call_profile.visits.count;
}

void preemptors_add(struct preemptors *preemptors, struct preemptor preemptor)
{
	vec_for_each(known, &preemptors->list) {
		if (known->tid == preemptor.tid && !known->comm == !preemptor.comm) {
			known->time += preemptor.time;
			return;
		}
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&preemptors->list) = preemptor;
}

static struct preemptor preemptor_at(const struct image *image, const struct stream *stream,
				     const struct sideband_event *change)
{
	const struct thread *thread = image_context(image, &stream->info, 0, change->time).thread;

	if (change->tid)
		return (struct preemptor){ thread->comm, thread->pid, thread->tid, 0, false };
	return (struct preemptor){ change->comm, change->other_pid, change->other_tid, 0,
				   change->other_tid };
}

/* Every wait goes through these, so they say nothing about one. */
static bool is_scheduler(const struct function *function)
{
	static const char *const prefixes[] = { "__schedule",	      "schedule_timeout",
						"schedule_hrtimeout", "schedule_preempt_disabled",
						"schedule_rtlock",    "io_schedule" };
	bool found = !strcmp(function->name, "schedule");

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		found |= has_prefix(function->name, prefixes[i]);
	return found && function->in_kernel;
}

/* The function that called the scheduler, if the kernel is traced. */
static const struct arc *waiting_context(struct call_profile_tracker *tracker,
					 const struct call_stack *stack, size_t waiting_depth)
{
	const struct follower *follower = stack->data;
	const struct arc *context = full_context(tracker, stack, waiting_depth);

	/* A page fault may wait, and its frames have had no contexts so far. */
	for (size_t depth = follower->interrupt_depth; depth && depth <= stack_depth(stack);
	     depth++) {
		struct arc entry = {
			.kind = ARC_ENTRY,
			.context = context,
			.function = stack->frames.items[stack->base + depth - 1].function,
		};

		context = find_arc(tracker, entry, 0);
	}
	for (const struct arc *entry = context; entry->context; entry = entry->context)
		if (is_scheduler(entry->function))
			context = entry->context;
	return context;
}

/* Books the part of the time up to @end in which others had the thread's CPU, and returns it. */
static u64 book_absence(struct call_profile_tracker *tracker, const struct call_stack *stack,
			size_t depth, u64 end)
{
	struct follower *follower = stack->data;
	const struct image *image = &tracker->stacks->timeline->trace->image;
	const struct stream *stream = follower->stream;
	u64 tid = follower->tid, absence = 0;
	struct arc arc = { .kind = ARC_OFF_CPU };
	bool was_running = false;

	if (stream->info.cpu < 0 || !tid)
		return 0;
	for (u64 time = follower->time, until = end; time < end; time = until, until = end) {
		const struct sideband_event *change =
			image_last_switch(image, stream->info.cpu, time, &until);
		struct preemptor preemptor;

		if (!change || change->tid == tid) {
			was_running = true;
			continue;
		}
		if (was_running || time == follower->time)
			follower->is_preempted = change->preempted;
		was_running = false;
		preemptor = preemptor_at(image, stream, change);
		preemptor.time = until - time;
		preemptors_add(&follower->call_profile.preemptors, preemptor);
		absence += preemptor.time;
	}
	if (!absence)
		return 0;
	arc.is_preemption = follower->is_preempted;
	arc.context = arc.is_preemption ? NULL : waiting_context(tracker, stack, depth);
	add_visit(tracker, follower, find_arc(tracker, arc, arc.is_preemption)->id,
		  (struct cost){ .time = absence });
	return absence;
}

/* The time that it has waited belongs to what the thread did last, in the frame at @depth. */
static struct follower *catch_up(struct call_profile_tracker *tracker,
				 const struct call_stack *stack, size_t depth)
{
	struct follower *follower = stack->data;
	u64 time = stack->counters.time - follower->time;

	if (time) {
		time -= book_absence(tracker, stack, depth, stack->counters.time);
		if (follower->interrupt_depth || follower->is_interrupted)
			follower->interrupt_cost.time += time;
		else
			follower->call_profile.visits.items[follower->last].cost.time += time;
	}
	follower->time = stack->counters.time;
	follower->stream = stack->now.stream;
	follower->tid = stack->now.thread->tid;
	return follower;
}

struct follower *follower_catch_up(struct call_profile_tracker *tracker,
				   const struct call_stack *stack)
{
	return catch_up(tracker, stack, stack_depth(stack));
}

static void end_interrupt(struct call_profile_tracker *tracker, struct follower *follower)
{
	follower->interrupt.kind = ARC_INTERRUPT;
	add_visit(tracker, follower,
		  find_arc(tracker, follower->interrupt,
			   follower->interrupt.is_page_fault + 2 * follower->interrupt.is_tracing)
			  ->id,
		  follower->interrupt_cost);
	follower->follows_breakpoint = follower->interrupt.is_tracing;
	follower->interrupt = (struct arc){};
	follower->interrupt_cost = (struct cost){};
	follower->interrupt_depth = 0;
	follower->is_interrupted = false;
}

static struct follower *begin_call_profile(struct call_profile_tracker *tracker,
					   const struct call_stack *stack)
{
	struct follower *follower = tracker->spare.count ?
					    tracker->spare.items[--tracker->spare.count] :
					    xcalloc(1, sizeof(*follower));
	struct call_profile *call_profile = &follower->call_profile;

	vec_for_each(visit, &call_profile->visits)
		follower->visit_of_arc.items[visit->arc->id] = 0;
	call_profile->visits.count = call_profile->preemptors.list.count = 0;
	call_profile->number = ++tracker->nr_calls;
	call_profile->thread = stack->now.thread;
	call_profile->start = stack->counters.time;
	*follower = (struct follower){
		.call_profile = *call_profile,
		.visit_of_arc = follower->visit_of_arc,
		.outer_contexts = follower->outer_contexts,
		.time = call_profile->start,
	};
	return follower;
}

/* The module's @entry is the work of a probe, and so is the trampoline that has led there. */
static void note_tracing(const struct arc *entry)
{
	const struct arc *probe = NULL, *outer = entry;

	for (; outer->context; outer = outer->context)
		if (!probe && (outer->function->role == ROLE_PROBE ||
			       outer->function->role == ROLE_RETURN_PROBE))
			probe = outer;
	/* Unless it is the module itself that is being explained. */
	if (outer->function->role != ROLE_TRACER)
		((struct arc *)(probe ?: entry))->is_tracing = true;
}

/* A context is visited before what lies in it. */
static void set_tracing_apart(struct call_profile *call_profile)
{
	call_profile->tracing = (struct cost){};
	vec_for_each(visit, &call_profile->visits) {
		const struct arc *arc = visit->arc;

		if (arc->context && arc->context->is_tracing && arc->kind != ARC_OFF_CPU)
			((struct arc *)arc)->is_tracing = true;
		if (!arc->is_tracing)
			continue;
		cost_add(&call_profile->tracing, visit->cost);
		visit->cost = (struct cost){};
	}
	cost_subtract(&call_profile->cost, call_profile->tracing);
}

static void enter_context(struct call_profile_tracker *tracker, const struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);
	struct follower *follower = stack->data;
	const struct arc *outer = follower->context;
	const struct arc *context = recursion_of(outer, frame->function);
	struct arc entry = {
		.kind = ARC_ENTRY,
		.context = outer,
		.function = frame->function,
		.block = outer ? frame->call : NOWHERE,
	};

	if (outer && is_closed(tracker, outer) && (!context || context == outer))
		return;
	if (!context) {
		context = find_arc(tracker, entry, 0);
		if (entry.function->role == ROLE_TRACER && !context->is_tracing)
			note_tracing(context);
		follower->last = add_visit(tracker, follower, context->id, (struct cost){});
	}
	*vec_push(&follower->outer_contexts) = (struct outer_context){ outer, stack_depth(stack) };
	*vec_slot(&tracker->nr_open, context->function->id) += !is_closed(tracker, context);
	follower->context = context;
}

static void leave_context(struct call_profile_tracker *tracker, const struct call_stack *stack)
{
	struct follower *follower = stack->data;
	const struct arc *context = follower->context;

	if (vec_last(&follower->outer_contexts)->depth != stack_depth(stack))
		return;
	tracker->nr_open.items[context->function->id] -= !is_closed(tracker, context);
	follower->context =
		follower->outer_contexts.items[--follower->outer_contexts.count].context;
}

void call_profile_enter(struct call_profile_tracker *tracker, struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);
	struct follower *follower;

	if (stack_depth(stack) == 1)
		stack->data = begin_call_profile(tracker, stack);
	follower = catch_up(tracker, stack, stack_depth(stack) - 1);
	if (follower->context && !follower->interrupt_depth && frame->kind == FRAME_INTERRUPT) {
		follower->interrupt_depth = stack_depth(stack);
		follower->interrupt.function = frame->function;
		follower->interrupt.is_tracing =
			follower->follows_breakpoint && frame->function->role == ROLE_PROBE;
	}
	if (follower->interrupt_depth) {
		follower->interrupt.is_page_fault |= !!strstr(frame->function->name, "page_fault");
		follower->interrupt.is_tracing |= frame->function->role == ROLE_TRACER &&
						  follower->interrupt.function->role == ROLE_PROBE;
	} else {
		enter_context(tracker, stack);
	}
}

const struct call_profile *call_profile_leave(struct call_profile_tracker *tracker,
					      struct call_stack *stack)
{
	struct follower *follower = follower_catch_up(tracker, stack);

	if (!follower->interrupt_depth)
		leave_context(tracker, stack);
	else if (follower->interrupt_depth == stack_depth(stack))
		end_interrupt(tracker, follower);
	if (stack_depth(stack) > 1)
		return NULL;
	follower->call_profile.cost = top_cost(stack);
	set_tracing_apart(&follower->call_profile);
	*vec_push(&tracker->spare) = follower;
	return &follower->call_profile;
}

u32 follower_find_arc(struct call_profile_tracker *tracker, const struct follower *follower,
		      const struct step *step)
{
	enum branch_kind kind = tracker->stacks->blocks[step->block].kind;
	struct arc arc = {
		.kind = ARC_BRANCH,
		.context = follower->context,
		.block = step->block,
		.next = step->next,
		.taken = step->taken,
	};

	return arcs_find(&tracker->arcs, tracker->stacks, &arc,
			 has_many_ways(kind) ? step->next : step->taken);
}

void follower_end_summed(struct follower *follower)
{
	if (follower->interrupt_depth)
		return;
	follower->last = follower->visit_of_arc.items[follower->context->id] - 1;
	cost_add(&follower->call_profile.visits.items[follower->last].cost, follower->carried);
	follower->carried = (struct cost){};
}

void call_profile_steps(struct call_profile_tracker *tracker, struct call_stack *stack,
			const struct step *steps, size_t count)
{
	struct follower *follower = follower_catch_up(tracker, stack);
	bool needs_arcs = follower_needs_arcs(tracker, follower);
	u64 instructions = 0;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &tracker->stacks->blocks[step->block];

		instructions += block->nr_instructions;
		follower_run(follower, block->nr_instructions,
			     stack_time_after(stack, instructions));
		if (block->kind < BRANCH_JUMP)
			continue;
		if (needs_arcs)
			follower_end_arc(tracker, follower,
					 follower_find_arc(tracker, follower, step));
		else
			follower_end_summed(follower);
	}
}

void call_profile_event(struct call_profile_tracker *tracker, struct call_stack *stack,
			const struct flow_event *event)
{
	struct follower *follower = follower_catch_up(tracker, stack);
	const struct frame *top = top_frame(stack);

	/* A pause within the kernel is the tracer's own. */
	if (follower->interrupt_depth || top[-(top->kind == FRAME_THUNK)].function->in_kernel)
		return;
	if (event->kind == FLOW_DISABLE && event->transfer.asynchronous &&
	    !event->transfer.system_call)
		follower->is_interrupted = true;
	else if (event->kind == FLOW_ENABLE && follower->is_interrupted)
		end_interrupt(tracker, follower);
}

/* Go's own functions only carry out the wait that another has asked for. */
static const struct arc *context_outside_runtime(const struct arc *context)
{
	while (context->context && has_prefix(context->function->name, "runtime."))
		context = context->context;
	return context;
}

void call_profile_switch(struct call_profile_tracker *tracker, struct call_stack *to)
{
	struct follower *follower = to->data;
	struct arc arc = { .kind = ARC_OFF_CPU };

	/* While its stack grows, a goroutine does not wait but is slow in a callee. */
	if (!to->goroutine || !stack_depth(to) ||
	    (to == to->thread->left &&
	     has_prefix(top_frame(to)->function->name, "runtime.morestack")))
		return;
	arc.context = context_outside_runtime(full_context(tracker, to, stack_depth(to)));
	add_visit(tracker, follower, find_arc(tracker, arc, 0)->id,
		  (struct cost){ .time = to->counters.time - follower->time });
	follower->time = to->counters.time;
	follower->stream = to->now.stream;
	follower->tid = to->now.thread->tid;
}

void call_profile_tracker_free(struct call_profile_tracker *tracker)
{
	vec_for_each(follower, &tracker->spare) {
		call_profile_free(&(*follower)->call_profile);
		vec_free(&(*follower)->visit_of_arc);
		vec_free(&(*follower)->outer_contexts);
		free(*follower);
	}
	vec_free(&tracker->spare);
	vec_free(&tracker->nr_open);
	arcs_free(&tracker->arcs);
}

void call_profile_copy(struct call_profile *copy, const struct call_profile *call_profile)
{
	call_profile_free(copy);
	*copy = (struct call_profile){
		.number = call_profile->number,
		.sequence = call_profile->sequence,
		.identity = call_profile->identity,
		.thread = call_profile->thread,
		.start = call_profile->start,
		.cost = call_profile->cost,
	};
	vec_reserve(&copy->visits, call_profile->visits.count);
	vec_for_each(visit, &call_profile->visits)
		*vec_push(&copy->visits) = *visit;
	vec_for_each(preemptor, &call_profile->preemptors.list)
		*vec_push(&copy->preemptors.list) = *preemptor;
}

void call_profile_free(struct call_profile *call_profile)
{
	vec_free(&call_profile->visits);
	vec_free(&call_profile->blames);
	vec_free(&call_profile->preemptors.list);
}
