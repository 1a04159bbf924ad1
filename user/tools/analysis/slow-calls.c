// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/slow-calls.h"

#define SAMPLE_SIZE 256

static struct slow_calls *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct slow_calls, stacks);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	call_profile_enter(&from_stacks(stacks)->tracker, stacks, stack);
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	call_profile_steps(&from_stacks(stacks)->tracker, stacks, stack, steps, count);
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	call_profile_event(&from_stacks(stacks)->tracker, stacks, stack, event);
}

static void take_switch(struct stacks *stacks, struct call_stack *from, struct call_stack *to)
{
	call_profile_switch(&from_stacks(stacks)->tracker, stacks, to);
}

static void keep_if_slowest(struct slow_calls *calls, const struct call_profile *call_profile)
{
	u64 cost = measure(calls->by_time, call_profile->cost);
	size_t index = calls->slowest.count;

	if (index < calls->limit)
		*vec_push(&calls->slowest) = (struct call_profile){};
	else if (cost > heap_first(&calls->quickest_first)->time)
		index = heap_pop(&calls->quickest_first).index;
	else
		return;
	call_profile_copy(&calls->slowest.items[index], call_profile);
	heap_push(&calls->quickest_first, cost, index);
}

/* Reservoir sampling, by a hash, so that every run gives the same answer. */
static void keep_by_chance(struct slow_calls *calls, const struct call_profile *call_profile)
{
	u64 seen = calls->latency.time.count;
	size_t index = calls->sample.count;

	if (index < SAMPLE_SIZE)
		*vec_push(&calls->sample) = (struct call_profile){};
	else
		index = hash_bytes(&seen, sizeof(seen)) % seen;
	if (index < SAMPLE_SIZE)
		call_profile_copy(&calls->sample.items[index], call_profile);
}

/* What spt's own probes cost is no part of a call's length, and so never makes it slow. */
static bool add_length(struct slow_calls *calls, struct call_stack *stack, struct cost tracing,
		       bool returned)
{
	struct counters *entered = &top_frame(stack)->entered, real = *entered;
	bool is_whole;

	entered->instructions += tracing.instructions;
	entered->time += tracing.time;
	is_whole = latency_add(&calls->latency, stack, returned);
	*entered = real;
	return is_whole;
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct slow_calls *calls = from_stacks(stacks);
	const struct call_profile *call_profile =
		call_profile_leave(&calls->tracker, stacks, stack);

	if (!call_profile)
		return;
	if (!add_length(calls, stack, call_profile->tracing, returned)) {
		partial_calls_add(&calls->partial, stack, calls->by_time);
		return;
	}
	keep_if_slowest(calls, call_profile);
	keep_by_chance(calls, call_profile);
}

static void end_trace(struct stacks *stacks)
{
	partial_calls_end_trace(&from_stacks(stacks)->partial, stacks->timeline);
}

struct view *slow_calls_init(struct slow_calls *calls, bool by_time, size_t limit)
{
	static const struct stack_view ops = {
		.enter = enter,
		.leave = leave,
		.steps = take_steps,
		.event = take_event,
		.switched = take_switch,
		.ending = end_trace,
	};

	*calls = (struct slow_calls){ .by_time = by_time, .limit = limit };
	stacks_init(&calls->stacks, &ops);
	return &calls->stacks.view;
}

/* The quicker half gives the spread, so that it holds however many of the calls are slow. */
static u64 find_threshold(const struct distribution *lengths, u64 resolution)
{
	u64 median = distribution_quantile(lengths, 500);
	u64 spread = median - distribution_quantile(lengths, 250);
	u64 margin = max(median / 2, 6 * spread);

	return median + max(margin, 2 * resolution);
}

/* A trigger may well fire at the first call. All of its cost is then to be explained. */
static void explain_only_call(struct slow_calls *calls)
{
	calls->comparison.usual = calls->comparison.margin = 0;
	calls->comparison.is_alone = true;
	calls->nr_explained = 1;
	compare_slow(&calls->comparison, calls->slowest.items);
}

void slow_calls_compare(struct slow_calls *calls, u64 threshold, u64 resolution)
{
	const struct distribution *lengths =
		calls->by_time ? &calls->latency.time : &calls->latency.instructions;
	struct comparison *comparison = &calls->comparison;
	u64 typical_most = U64_MAX;

	if (calls->by_time && !resolution)
		resolution = calls->stacks.timeline->timestamp_spacing;
	latency_settle(&calls->latency);
	calls->threshold = threshold ?: find_threshold(lengths, resolution);
	calls->nr_slow = distribution_count_above(lengths, calls->threshold);
	calls->nr_slow_partial =
		distribution_count_above(&calls->partial.lengths, calls->threshold);

	/* The sample's quickest call is typical, if no other is. */
	vec_for_each(call_profile, &calls->sample)
		typical_most = min(typical_most, measure(calls->by_time, call_profile->cost));
	typical_most =
		max(typical_most, min(distribution_quantile(lengths, 750), calls->threshold));
	comparison->blocks = calls->stacks.blocks;
	comparison->by_time = calls->by_time;
	comparison->noise = 2 * resolution;
	comparison->usual = min(distribution_quantile(lengths, 500), typical_most);
	comparison->margin = calls->threshold - min(calls->threshold, comparison->usual);
	if (lengths->count == 1)
		explain_only_call(calls);
	vec_for_each(call_profile, &calls->sample)
		if (measure(calls->by_time, call_profile->cost) <= typical_most)
			compare_typical(comparison, call_profile);
	vec_for_each(call_profile, &calls->slowest) {
		if (measure(calls->by_time, call_profile->cost) >
		    max(calls->threshold, typical_most)) {
			compare_slow(comparison, call_profile);
			calls->nr_explained++;
		}
	}
	comparison_sort(comparison);
}

void slow_calls_free(struct slow_calls *calls)
{
	vec_for_each(call_profile, &calls->slowest)
		call_profile_free(call_profile);
	vec_for_each(call_profile, &calls->sample)
		call_profile_free(call_profile);
	vec_free(&calls->slowest);
	vec_free(&calls->sample);
	vec_free(&calls->quickest_first.entries);
	comparison_free(&calls->comparison);
	latency_free(&calls->latency);
	partial_calls_free(&calls->partial);
	call_profile_tracker_free(&calls->tracker);
	stacks_free(&calls->stacks);
}
