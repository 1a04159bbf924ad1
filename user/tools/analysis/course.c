// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/course.h"
#include "lib/base/text.h"

/* One thread's state while it is in a call. */
struct follower {
	struct course course;
	VEC(u32) visit_of_leg; /* 1 + its index */
	const struct leg *context;
	VEC(const struct leg *) outer_contexts; /* of the frames below */
	u32 last;				/* visit */
	struct cost carried;			/* of code that has not come to a branch yet */
	/* Up to when its time has been booked, and where it ran then. */
	u64 time;
	const struct stream *stream;
	u64 tid;
	bool is_preempted;
	/* The interrupt that it is in: the depth of its frame, or else that it paused the trace. */
	size_t interrupt_depth;
	bool is_interrupted;
	struct leg interrupt;
	struct cost interrupt_cost;
};

/* Blocks are cut wherever an event falls, so a branch is known by its place. */
static const struct leg *find_leg(struct course_tracker *tracker, struct stacks *stacks,
				  struct leg leg, u64 way)
{
	struct place place = place_in_block(&stacks->functions.names, leg.block, 0);
	u64 key[] = { leg.kind,
		      (size_t)leg.context,
		      (size_t)leg.function,
		      (size_t)place.symbol,
		      place.offset + stacks->blocks[leg.block].size,
		      way };
	void **slot = table_slot(&tracker->legs, key, sizeof(key));

	if (!*slot) {
		leg.id = tracker->nr_legs++;
		*slot = memcpy(xcalloc(1, sizeof(leg)), &leg, sizeof(leg));
	}
	return *slot;
}

static u32 add_visit(struct follower *follower, const struct leg *leg, struct cost cost)
{
	u32 *index = vec_slot(&follower->visit_of_leg, leg->id);
	struct visit *visit;

	if (!*index) {
		*vec_push(&follower->course.visits) =
			(struct visit){ .leg = leg, .previous = follower->last };
		*index = follower->course.visits.count;
	}
	visit = &follower->course.visits.items[*index - 1];
	visit->count++;
	cost_add(&visit->cost, cost);
	return *index - 1;
}

void rivals_add(struct rivals *rivals, struct rival rival)
{
	vec_for_each(known, &rivals->list) {
		if (known->tid == rival.tid && !known->comm == !rival.comm) {
			known->time += rival.time;
			return;
		}
	}
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&rivals->list) = rival;
}

static struct rival rival_at(const struct image *image, const struct stream *stream,
			     const struct sideband_event *change)
{
	const struct thread *thread = image_scene(image, &stream->info, 0, change->time).thread;

	if (change->tid)
		return (struct rival){ thread->comm, thread->pid, thread->tid, 0 };
	return (struct rival){ change->comm, change->other_pid, change->other_tid, 0 };
}

/* Books the part of the time up to @end in which others had the thread's CPU, and returns it. */
static u64 book_absence(struct course_tracker *tracker, struct stacks *stacks,
			struct follower *follower, u64 end)
{
	const struct image *image = &stacks->timeline->trace->image;
	const struct stream *stream = follower->stream;
	u64 tid = follower->tid, absence = 0;
	struct leg leg = { .kind = LEG_OFF_CPU };
	bool was_running = false;

	if (stream->info.cpu < 0 || !tid)
		return 0;
	for (u64 time = follower->time, until = end; time < end; time = until, until = end) {
		const struct sideband_event *change =
			image_last_switch(image, stream->info.cpu, time, &until);
		struct rival rival;

		if (!change || change->tid == tid) {
			was_running = true;
			continue;
		}
		if (was_running || time == follower->time)
			follower->is_preempted = change->preempted;
		was_running = false;
		rival = rival_at(image, stream, change);
		rival.time = until - time;
		rivals_add(&follower->course.rivals, rival);
		absence += rival.time;
	}
	if (!absence)
		return 0;
	leg.is_preemption = follower->is_preempted;
	leg.context = leg.is_preemption ? NULL : follower->context;
	add_visit(follower, find_leg(tracker, stacks, leg, leg.is_preemption),
		  (struct cost){ .time = absence });
	return absence;
}

/* The time that it has waited belongs to what the thread did last. */
static struct follower *catch_up(struct course_tracker *tracker, struct stacks *stacks,
				 const struct call_stack *stack)
{
	struct follower *follower = stack->data;
	u64 time = stack->mileage.time - follower->time;

	if (time) {
		time -= book_absence(tracker, stacks, follower, stack->mileage.time);
		if (follower->interrupt_depth || follower->is_interrupted)
			follower->interrupt_cost.time += time;
		else
			follower->course.visits.items[follower->last].cost.time += time;
	}
	follower->time = stack->mileage.time;
	follower->stream = stack->now.stream;
	follower->tid = stack->now.thread->tid;
	return follower;
}

static void end_interrupt(struct course_tracker *tracker, struct stacks *stacks,
			  struct follower *follower)
{
	follower->interrupt.kind = LEG_INTERRUPT;
	add_visit(follower,
		  find_leg(tracker, stacks, follower->interrupt, follower->interrupt.is_page_fault),
		  follower->interrupt_cost);
	follower->interrupt = (struct leg){};
	follower->interrupt_cost = (struct cost){};
	follower->interrupt_depth = 0;
	follower->is_interrupted = false;
}

static struct follower *begin_course(struct course_tracker *tracker, const struct call_stack *stack)
{
	struct follower *follower = tracker->spare.count ?
					    tracker->spare.items[--tracker->spare.count] :
					    xcalloc(1, sizeof(*follower));
	struct course *course = &follower->course;

	vec_for_each(visit, &course->visits)
		follower->visit_of_leg.items[visit->leg->id] = 0;
	course->visits.count = course->rivals.list.count = 0;
	course->number = ++tracker->nr_calls;
	course->thread = stack->now.thread;
	course->start = stack->mileage.time;
	*follower = (struct follower){
		.course = *course,
		.visit_of_leg = follower->visit_of_leg,
		.outer_contexts = follower->outer_contexts,
		.time = course->start,
	};
	return follower;
}

/* A recursion stays in the context of its first call, or each of its calls would have new legs. */
static const struct leg *recursion_of(const struct leg *context, const struct function *function)
{
	while (context && context->function != function)
		context = context->context;
	return context;
}

void course_enter(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);
	struct leg entry = { .kind = LEG_ENTRY, .function = frame->function };
	struct follower *follower;

	if (stack_depth(stack) == 1)
		stack->data = begin_course(tracker, stack);
	follower = catch_up(tracker, stacks, stack);
	if (follower->context && !follower->interrupt_depth && frame->kind == FRAME_INTERRUPT) {
		follower->interrupt_depth = stack_depth(stack);
		follower->interrupt.function = frame->function;
	}
	if (follower->interrupt_depth) {
		follower->interrupt.is_page_fault |= !!strstr(frame->function->name, "page_fault");
		return;
	}
	entry.context = follower->context;
	entry.block = entry.context ? frame->call : NOWHERE;
	*vec_push(&follower->outer_contexts) = entry.context;
	follower->context = recursion_of(entry.context, entry.function);
	if (follower->context)
		return;
	follower->context = find_leg(tracker, stacks, entry, 0);
	follower->last = add_visit(follower, follower->context, (struct cost){});
}

const struct course *course_leave(struct course_tracker *tracker, struct stacks *stacks,
				  struct call_stack *stack)
{
	struct follower *follower = catch_up(tracker, stacks, stack);

	if (!follower->interrupt_depth)
		follower->context =
			follower->outer_contexts.items[--follower->outer_contexts.count];
	else if (follower->interrupt_depth == stack_depth(stack))
		end_interrupt(tracker, stacks, follower);
	if (stack_depth(stack) > 1)
		return NULL;
	follower->course.cost = top_cost(stack);
	*vec_push(&tracker->spare) = follower;
	return &follower->course;
}

static const struct leg *branch_leg(struct course_tracker *tracker, struct stacks *stacks,
				    const struct leg *context, const struct step *step)
{
	const struct leg **recent = vec_slot(&tracker->recent, 2 * step->block + step->taken);
	enum branch_kind kind = stacks->blocks[step->block].kind;
	bool has_many_ways = kind == BRANCH_INDIRECT_JUMP || kind == BRANCH_INDIRECT_CALL;
	struct leg leg = {
		.kind = LEG_BRANCH,
		.context = context,
		.block = step->block,
		.next = step->next,
		.taken = step->taken,
	};

	if (!*recent || (*recent)->context != context ||
	    (has_many_ways && (*recent)->next != step->next))
		*recent = find_leg(tracker, stacks, leg, has_many_ways ? step->next : step->taken);
	return *recent;
}

void course_steps(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *stack,
		  const struct step *steps, size_t count)
{
	struct follower *follower = catch_up(tracker, stacks, stack);
	u64 instructions = 0;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &stacks->blocks[step->block];
		struct cost cost = { .instructions = block->nr_instructions };

		instructions += cost.instructions;
		cost.time = stack_time_after(stack, instructions) - follower->time;
		follower->time += cost.time;
		cost_add(follower->interrupt_depth ? &follower->interrupt_cost : &follower->carried,
			 cost);
		if (follower->interrupt_depth || block->kind < BRANCH_JUMP)
			continue;
		follower->last =
			add_visit(follower, branch_leg(tracker, stacks, follower->context, step),
				  follower->carried);
		follower->carried = (struct cost){};
	}
}

void course_event(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *stack,
		  const struct flow_event *event)
{
	struct follower *follower = catch_up(tracker, stacks, stack);

	/* A pause within the kernel is the tracer's own. */
	if (follower->interrupt_depth || follower->context->function->in_kernel)
		return;
	if (event->kind == FLOW_DISABLE && event->transfer.asynchronous &&
	    !event->transfer.system_call)
		follower->is_interrupted = true;
	else if (event->kind == FLOW_ENABLE && follower->is_interrupted)
		end_interrupt(tracker, stacks, follower);
}

/* Go's own functions only carry out the wait that another has asked for. */
static const struct leg *context_outside_runtime(const struct leg *context)
{
	while (context->context && has_prefix(context->function->name, "runtime."))
		context = context->context;
	return context;
}

void course_switch(struct course_tracker *tracker, struct stacks *stacks, struct call_stack *to)
{
	struct follower *follower = to->data;
	struct leg leg = { .kind = LEG_OFF_CPU };

	/* While its stack grows, a goroutine does not wait but is slow in a callee. */
	if (!to->goroutine || !stack_depth(to) ||
	    (to == to->thread->left &&
	     has_prefix(top_frame(to)->function->name, "runtime.morestack")))
		return;
	leg.context = context_outside_runtime(follower->context);
	add_visit(follower, find_leg(tracker, stacks, leg, 0),
		  (struct cost){ .time = to->mileage.time - follower->time });
	follower->time = to->mileage.time;
	follower->stream = to->now.stream;
	follower->tid = to->now.thread->tid;
}

void course_tracker_free(struct course_tracker *tracker)
{
	vec_for_each(follower, &tracker->spare) {
		course_free(&(*follower)->course);
		vec_free(&(*follower)->visit_of_leg);
		vec_free(&(*follower)->outer_contexts);
		free(*follower);
	}
	vec_free(&tracker->spare);
	vec_free(&tracker->recent);
	table_free(&tracker->legs, free);
}

void course_copy(struct course *copy, const struct course *course)
{
	course_free(copy);
	*copy = (struct course){
		.number = course->number,
		.thread = course->thread,
		.start = course->start,
		.cost = course->cost,
	};
	vec_reserve(&copy->visits, course->visits.count);
	vec_for_each(visit, &course->visits)
		*vec_push(&copy->visits) = *visit;
	vec_for_each(rival, &course->rivals.list)
		*vec_push(&copy->rivals.list) = *rival;
}

void course_free(struct course *course)
{
	vec_free(&course->visits);
	vec_free(&course->rivals.list);
}
