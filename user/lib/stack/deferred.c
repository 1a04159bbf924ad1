// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/deferred.h"
#include "lib/stack/fast-path.h"
#include "lib/stack/frames.h"
#include "lib/stack/kept-run.h"

/* The most by which two threads' clocks differ. The emulator aligns them only at system calls. */
#define HARDWARE_SKEW_NS 20000
#define EMULATOR_SKEW_NS 50000000
/* Under translation, each thread's clock lags by the time that it has waited for the tracer. */
#define TRANSLATION_SKEW_NS 1000000000
/* Limits the queue's memory if the trace has no timestamps, so that no time limit can pass. */
#define MAX_DEFERRED_INSTRUCTIONS BIT(24)

/* One queued call of a view's callback. */
struct delivery {
	enum {
		DELIVERY_STEPS,
		DELIVERY_PATH_REFS,
		DELIVERY_EVENT,
		DELIVERY_GAP
	} kind;
	struct moment now;
	struct time_line line;
	union {
		size_t nr_steps;
		struct kept_run *kept;
		struct flow_event event;
		struct gap gap;
	};
};

struct deferred {
	VEC(struct delivery) deliveries;
	VEC(struct step) steps;
	/* Indexes of the first delivery and the first step that are still queued. */
	size_t delivery;
	size_t step;
	size_t enable;	   /* where next_enable_time() continues its search */
	u64 nr_parkings;   /* stacks.nr_parkings when the goroutine was last looked for */
	u64 open_position; /* where the last delivery ends, if more steps may join it; else 0 */
	u64 instructions;
	u64 full_at; /* the time at which those reach their limit, or U64_MAX */
};

static struct thread_stacks *thread_at(struct stacks *stacks, const struct moment *now)
{
	return &stacks->threads[thread_index(stacks->timeline->trace, now)];
}

static struct delivery *defer(struct deferred *deferred, const struct moment *now)
{
	struct delivery *delivery = vec_push(&deferred->deliveries);

	*delivery = (struct delivery){ .now = *now };
	deferred->open_position = 0;
	if (now->line)
		delivery->line = *now->line;
	return delivery;
}

/* Counts @instructions as queued. Returns how many of them fill the queue, or else 0. */
static u64 fills_queue(struct deferred *deferred, u64 instructions)
{
	u64 room = MAX_DEFERRED_INSTRUCTIONS - deferred->instructions;

	deferred->instructions += min(instructions, room);
	return instructions >= room ? room : 0;
}

static void take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run)
{
	(stacks->ops.path_refs ?: stacks_take_path_refs)(stacks, now, run);
}

/* Returns false if the thread must still wait; @delivery then holds the remaining steps. */
static bool deliver_queued_steps(struct stacks *stacks, struct thread_stacks *thread,
				 struct delivery *delivery, bool may_wait)
{
	struct deferred *deferred = thread->deferred;
	size_t taken =
		stacks_take_steps(stacks, &delivery->now, deferred->steps.items + deferred->step,
				  delivery->nr_steps, may_wait);

	deferred->step += taken;
	delivery->nr_steps -= taken;
	delivery->now = thread->running->now;
	return !delivery->nr_steps;
}

static bool deliver(struct stacks *stacks, struct thread_stacks *thread, struct delivery *delivery,
		    bool may_wait)
{
	delivery->now.line = delivery->now.line ? &delivery->line : NULL;
	switch (delivery->kind) {
	case DELIVERY_STEPS:
		return deliver_queued_steps(stacks, thread, delivery, may_wait);
	case DELIVERY_PATH_REFS:
		delivery->now.line = delivery->now.line ? &delivery->kept->cursor.line : NULL;
		take_path_refs(stacks, &delivery->now, &delivery->kept->run);
		break;
	case DELIVERY_EVENT:
		stacks_take_event(stacks, &delivery->now, &delivery->event);
		break;
	case DELIVERY_GAP:
		stacks_take_gap(stacks, &delivery->now, &delivery->gap);
		break;
	}
	return true;
}

/*
 * The time of the thread's next queued return from the kernel, or U64_MAX if there is none yet. At
 * such a return the emulator moves the thread's clock past those of all other threads, so the
 * awaited goroutine has parked by that time or never will.
 */
static u64 next_enable_time(struct deferred *deferred)
{
	for (deferred->enable = max(deferred->enable, deferred->delivery);
	     deferred->enable < deferred->deliveries.count; deferred->enable++) {
		const struct delivery *delivery = &deferred->deliveries.items[deferred->enable];

		if (delivery->kind == DELIVERY_EVENT && delivery->event.kind == FLOW_ENABLE)
			return delivery->now.time;
	}
	return U64_MAX;
}

/* The first time at which the thread waits no longer. */
static u64 deadline(const struct stacks *stacks, struct deferred *deferred)
{
	const struct trace *trace = stacks->timeline->trace;
	u64 skew = trace->capture.header.translated ? TRANSLATION_SKEW_NS :
		   trace->capture.header.emulated   ? EMULATOR_SKEW_NS :
						      HARDWARE_SKEW_NS;
	u64 last = deferred->deliveries.items[deferred->delivery].now.time +
		   mul_div(skew, trace->clock_hz ?: NSEC_PER_SEC, NSEC_PER_SEC);

	if (trace->capture.header.emulated)
		last = min(last, next_enable_time(deferred));
	return min(last + 1, deferred->full_at);
}

static void start_deferring(struct stacks *stacks, struct thread_stacks *thread)
{
	thread->deferred = xcalloc(1, sizeof(struct deferred));
	thread->deferred->nr_parkings = stacks->nr_parkings;
	thread->deferred->full_at = U64_MAX;
	*vec_push(&stacks->waiting) = stacks->latest = thread;
}

static void stop_deferring(struct thread_stacks *thread)
{
	vec_for_each(delivery, &thread->deferred->deliveries)
		if (delivery->kind == DELIVERY_PATH_REFS)
			kept_run_free(delivery->kept);
	vec_free(&thread->deferred->deliveries);
	vec_free(&thread->deferred->steps);
	free(thread->deferred);
	thread->deferred = NULL;
}

/* Returns whether the thread has caught up. */
static bool catch_up(struct stacks *stacks, struct thread_stacks *thread, bool gives_up)
{
	struct deferred *deferred = thread->deferred;

	for (; deferred->delivery < deferred->deliveries.count; deferred->delivery++) {
		if (!deliver(stacks, thread, &deferred->deliveries.items[deferred->delivery],
			     !gives_up)) {
			deferred->nr_parkings = stacks->nr_parkings;
			return false;
		}
		gives_up = false;
	}
	stop_deferring(thread);
	return true;
}

/*
 * Picks a waiting thread to retry because another goroutine has parked. Failing that, picks the
 * thread whose deadline passed first, and sets @gives_up.
 */
static struct thread_stacks **next_to_try(struct stacks *stacks, u64 time, bool *gives_up)
{
	struct thread_stacks **overdue = NULL;
	u64 earliest = 0;

	*gives_up = false;
	vec_for_each(thread, &stacks->waiting) {
		u64 due = deadline(stacks, (*thread)->deferred);

		if ((*thread)->deferred->nr_parkings != stacks->nr_parkings)
			return thread;
		if (due <= time && (!overdue || due < earliest)) {
			overdue = thread;
			earliest = due;
		}
	}
	*gives_up = true;
	return overdue;
}

/* Retries the waiting threads, now that the merge has reached @time. */
static void try_waiting(struct stacks *stacks, u64 time)
{
	struct thread_stacks **thread;
	bool gives_up;

	while ((thread = next_to_try(stacks, time, &gives_up)))
		if (catch_up(stacks, *thread, gives_up))
			*thread = stacks->waiting.items[--stacks->waiting.count];
}

/*
 * Looks at the deadlines before a delivery, but not in the midst of another thread's flow. There, how
 * that is cut into deliveries would decide the order of the threads' calls.
 */
static void begin_delivery(struct stacks *stacks, const struct moment *now, bool is_in_order)
{
	struct thread_stacks *thread = thread_at(stacks, now);

	if (likely(!stacks->waiting.count))
		return;
	if (thread != stacks->latest || (thread->deferred && is_in_order))
		try_waiting(stacks, now->time);
	stacks->latest = thread;
}

static bool switches_goroutines(struct stacks *stacks, const struct step *step)
{
	enum exit_kind exit = exit_of(&stacks->functions, step->block);

	return exit == EXIT_GO_ENTER || exit == EXIT_GO_LEAVE;
}

/* Where threads take turns block by block, a delivery for each turn would take much memory. */
static bool extends_last(const struct deferred *deferred, const struct moment *now)
{
	const struct delivery *last;

	if (!deferred->open_position || deferred->open_position != now->position || !now->line)
		return false;
	last = vec_last(&deferred->deliveries);
	return last->now.stream == now->stream &&
	       !memcmp(&last->line, now->line, sizeof(*now->line));
}

static void take_or_queue(struct stacks *stacks, const struct moment *now, const struct step *steps,
			  size_t count, u64 instructions)
{
	struct thread_stacks *thread = thread_at(stacks, now);
	bool is_switch = switches_goroutines(stacks, steps);
	u64 filling;

	if (!thread->deferred && stacks_take_steps(stacks, now, steps, count, true))
		return;
	if (!thread->deferred)
		start_deferring(stacks, thread);
	if (!is_switch && extends_last(thread->deferred, now))
		vec_last(&thread->deferred->deliveries)->nr_steps += count;
	else
		defer(thread->deferred, now)->nr_steps = count;
	thread->deferred->open_position = is_switch ? 0 : now->position + instructions;
	vec_append(&thread->deferred->steps, steps, count);
	filling = fills_queue(thread->deferred, instructions);
	if (filling)
		thread->deferred->full_at = moment_time_after(now, filling);
}

/*
 * Takes each switch by itself, and retries the waiting threads before and after it. So the result
 * depends only on the order of the switches, and not on how the rest of the flow was delivered.
 */
static void take_in_parts(struct stacks *stacks, struct moment now, const struct step *steps,
			  const struct step *end)
{
	while (steps < end) {
		bool is_switch = switches_goroutines(stacks, steps);
		const struct step *first = steps;
		u64 instructions = 0, time;

		do
			instructions += stacks->blocks[steps++->block].nr_instructions;
		while (!is_switch && steps < end && !switches_goroutines(stacks, steps));
		time = moment_time_after(&now, instructions);
		if (is_switch)
			try_waiting(stacks, time);
		take_or_queue(stacks, &now, first, steps - first, instructions);
		if (is_switch)
			try_waiting(stacks, time);
		moment_run(&now, instructions);
	}
}

void deferred_steps(struct view *view, const struct moment *now, const struct step *steps,
		    size_t count)
{
	struct stacks *stacks = container_of(view, struct stacks, view);
	size_t taken;

	begin_delivery(stacks, now, true);
	if (unlikely(stacks->waiting.count)) {
		take_in_parts(stacks, *now, steps, steps + count);
		return;
	}
	taken = stacks_take_steps(stacks, now, steps, count, true);
	if (unlikely(taken < count))
		take_in_parts(stacks, thread_at(stacks, now)->running->now, steps + taken,
			      steps + count);
}

void deferred_path_refs(struct view *view, struct moment *now, struct path_ref_run *run)
{
	struct stacks *stacks = container_of(view, struct stacks, view);
	u64 start = now->position, filling;
	struct delivery *delivery;
	struct deferred *deferred;

	/* Later runs of a batch may be ahead of the other threads. */
	begin_delivery(stacks, now, !run->index);
	deferred = thread_at(stacks, now)->deferred;
	if (likely(!deferred)) {
		take_path_refs(stacks, now, run);
		return;
	}
	delivery = defer(deferred, now);
	delivery->kind = DELIVERY_PATH_REFS;
	delivery->kept = kept_run_new(run, now);
	filling = fills_queue(deferred, run_instructions(run));
	if (filling) {
		time_cursor_seek(run->cursor, now, start + filling);
		deferred->full_at = now->time;
	}
	time_cursor_seek(run->cursor, now, start + run_instructions(run));
}

void deferred_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct stacks *stacks = container_of(view, struct stacks, view);
	struct delivery *delivery;
	struct deferred *deferred;

	begin_delivery(stacks, now, true);
	deferred = thread_at(stacks, now)->deferred;
	if (!deferred) {
		stacks_take_event(stacks, now, event);
		return;
	}
	delivery = defer(deferred, now);
	delivery->kind = DELIVERY_EVENT;
	delivery->event = *event;
}

void deferred_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct stacks *stacks = container_of(view, struct stacks, view);
	struct delivery *delivery;
	struct deferred *deferred;

	begin_delivery(stacks, now, true);
	deferred = thread_at(stacks, now)->deferred;
	if (!deferred) {
		stacks_take_gap(stacks, now, gap);
		return;
	}
	delivery = defer(deferred, now);
	delivery->kind = DELIVERY_GAP;
	delivery->gap = *gap;
}

void deferred_flush(struct stacks *stacks)
{
	try_waiting(stacks, U64_MAX);
}

void deferred_drop(struct stacks *stacks)
{
	vec_for_each(thread, &stacks->waiting)
		stop_deferring(*thread);
	vec_free(&stacks->waiting);
}
