// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/deferred.h"
#include "lib/stack/frames.h"

/* The most by which two threads' clocks differ. The emulator aligns them only at system calls. */
#define HARDWARE_SKEW_NS 20000
#define EMULATOR_SKEW_NS 50000000
/* Under translation, each thread's clock lags by the time that it has waited for the tracer. */
#define TRANSLATION_SKEW_NS 1000000000
/* Limits the queue's memory if the trace has no timestamps, so that no time limit can pass. */
#define MAX_DEFERRED_STEPS BIT(22)

/* One queued call of a view's callback. */
struct delivery {
	enum {
		DELIVERY_STEPS,
		DELIVERY_EVENT,
		DELIVERY_GAP
	} kind;
	struct moment now;
	struct time_line line;
	union {
		size_t nr_steps;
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
	size_t enable;	 /* where next_enable_time() continues its search */
	u64 nr_parkings; /* stacks.nr_parkings when the goroutine was last looked for */
};

static struct thread_stacks *thread_at(struct stacks *stacks, const struct moment *now)
{
	return &stacks->threads[thread_index(stacks->timeline->trace, now)];
}

static struct delivery *defer(struct deferred *deferred, const struct moment *now)
{
	struct delivery *delivery = vec_push(&deferred->deliveries);

	*delivery = (struct delivery){ .now = *now };
	if (now->line)
		delivery->line = *now->line;
	return delivery;
}

/* Returns false if the thread must still wait; @delivery then holds the remaining steps. */
static bool deliver(struct stacks *stacks, struct thread_stacks *thread, struct delivery *delivery,
		    bool may_wait)
{
	struct deferred *deferred = thread->deferred;
	size_t taken;

	delivery->now.line = delivery->now.line ? &delivery->line : NULL;
	if (delivery->kind == DELIVERY_EVENT)
		stacks_take_event(stacks, &delivery->now, &delivery->event);
	if (delivery->kind == DELIVERY_GAP)
		stacks_take_gap(stacks, &delivery->now, &delivery->gap);
	if (delivery->kind != DELIVERY_STEPS)
		return true;
	taken = stacks_take_steps(stacks, &delivery->now, deferred->steps.items + deferred->step,
				  delivery->nr_steps, may_wait);
	deferred->step += taken;
	delivery->nr_steps -= taken;
	delivery->now = thread->running->now;
	return !delivery->nr_steps;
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

static bool is_overdue(const struct stacks *stacks, struct deferred *deferred, u64 time)
{
	const struct trace *trace = stacks->timeline->trace;
	u64 skew = trace->capture.header.translated ? TRANSLATION_SKEW_NS :
		   trace->capture.header.emulated   ? EMULATOR_SKEW_NS :
						      HARDWARE_SKEW_NS;

	if (trace->capture.header.emulated && time > next_enable_time(deferred))
		return true;
	return deferred->steps.count > MAX_DEFERRED_STEPS ||
	       time > deferred->deliveries.items[deferred->delivery].now.time +
			       mul_div(skew, trace->clock_hz ?: NSEC_PER_SEC, NSEC_PER_SEC);
}

static void stop_deferring(struct thread_stacks *thread)
{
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

static u64 waiting_since(const struct thread_stacks *thread)
{
	return thread->deferred->deliveries.items[thread->deferred->delivery].now.time;
}

/*
 * Picks a waiting thread to retry because another goroutine has parked. Failing that, picks the
 * overdue thread that has waited longest, and sets @gives_up.
 */
static struct thread_stacks **next_to_try(struct stacks *stacks, u64 time, bool *gives_up)
{
	struct thread_stacks **overdue = NULL;

	*gives_up = false;
	vec_for_each(thread, &stacks->waiting) {
		if ((*thread)->deferred->nr_parkings != stacks->nr_parkings)
			return thread;
		if (is_overdue(stacks, (*thread)->deferred, time) &&
		    (!overdue || waiting_since(*thread) < waiting_since(*overdue)))
			overdue = thread;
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

void deferred_steps(struct view *view, const struct moment *now, const struct step *steps,
		    size_t count)
{
	struct stacks *stacks = container_of(view, struct stacks, view);
	struct thread_stacks *thread = thread_at(stacks, now);
	size_t taken = thread->deferred ? 0 : stacks_take_steps(stacks, now, steps, count, true);

	if (unlikely(taken < count)) {
		if (!thread->deferred) {
			thread->deferred = xcalloc(1, sizeof(struct deferred));
			thread->deferred->nr_parkings = stacks->nr_parkings;
			*vec_push(&stacks->waiting) = thread;
			now = &thread->running->now;
		}
		defer(thread->deferred, now)->nr_steps = count - taken;
		for (; taken < count; taken++)
			*vec_push(&thread->deferred->steps) = steps[taken];
	}
	if (unlikely(stacks->waiting.count))
		try_waiting(stacks, now->time);
}

void deferred_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct stacks *stacks = container_of(view, struct stacks, view);
	struct deferred *deferred = thread_at(stacks, now)->deferred;
	struct delivery *delivery;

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
	struct deferred *deferred = thread_at(stacks, now)->deferred;
	struct delivery *delivery;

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
