// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/inlined-stacks.h"
#include "tools/analysis/slow-calls.h"

#define SAMPLE_SIZE 256

static struct slow_calls *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct slow_calls, stacks);
}

static u64 length_of(const struct slow_calls *calls, const struct call_profile *call_profile)
{
	return measure(calls->request.by_time, call_profile->cost);
}

static bool is_kept_next(struct slow_calls *calls)
{
	if (calls->next_kept == calls->kept.count ||
	    calls->kept.items[calls->next_kept]->number != calls->tracker.nr_calls + 1)
		return false;
	calls->next_kept++;
	return true;
}

/* A stack has data while its call is followed. */
static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct slow_calls *calls = from_stacks(stacks);

	if (stack_depth(stack) > 1) {
		if (stack->data)
			call_profile_enter(&calls->tracker, stack);
	} else if (calls->follows == FOLLOWS_ALL || is_kept_next(calls)) {
		call_profile_enter(&calls->tracker, stack);
		calls->nr_followed++;
	} else {
		*vec_slot(&calls->open, stack->index) = (struct call_profile){
			.number = ++calls->tracker.nr_calls,
			.thread = stack->now.thread,
			.start = stack->counters.time,
		};
	}
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	if (stack->data)
		call_profile_steps(&from_stacks(stacks)->tracker, stack, steps, count);
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	if (stack->data)
		call_profile_event(&from_stacks(stacks)->tracker, stack, event);
}

static void take_switch(struct stacks *stacks, struct call_stack *from, struct call_stack *to)
{
	if (to->data)
		call_profile_switch(&from_stacks(stacks)->tracker, to);
}

static void keep_if_slowest(struct slow_calls *calls, const struct call_profile *call_profile)
{
	u64 cost = length_of(calls, call_profile);
	size_t index = calls->slowest.count;

	if (index < calls->request.limit)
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

/* Each call is compared as it ends, so that no profile needs to be kept. */
static void compare_kept(struct slow_calls *calls, const struct call_profile *call_profile)
{
	size_t i = vec_partition_point(&calls->kept, kept, (*kept)->number < call_profile->number);

	if (calls->follows == FOLLOWS_TYPICAL) {
		compare_typical(&calls->comparison, call_profile);
		return;
	}
	call_profile_copy(calls->kept.items[i], call_profile);
	compare_slow(&calls->comparison, calls->kept.items[i]);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct slow_calls *calls = from_stacks(stacks);
	const struct call_profile *call_profile =
		stack->data ? call_profile_leave(&calls->tracker, stack) : NULL;

	if (stack_depth(stack) > 1)
		return;
	stack->data = NULL;
	calls->nr_followed -= !!call_profile;
	if (calls->follows >= FOLLOWS_TYPICAL) {
		if (call_profile)
			compare_kept(calls, call_profile);
		return;
	}
	if (!call_profile) {
		calls->open.items[stack->index].cost = top_cost(stack);
		call_profile = &calls->open.items[stack->index];
	}
	if (!add_length(calls, stack, call_profile->tracing, returned)) {
		partial_calls_add(&calls->partial, stack, calls->request.by_time);
		return;
	}
	keep_if_slowest(calls, call_profile);
	keep_by_chance(calls, call_profile);
}

static void end_trace(struct stacks *stacks)
{
	if (from_stacks(stacks)->follows < FOLLOWS_TYPICAL)
		partial_calls_end_trace(&from_stacks(stacks)->partial, stacks->timeline);
}

static void take_pause(struct view *view, struct timeline *timeline)
{
	struct slow_calls *calls = from_stacks(to_stacks(view));

	calls->follows = FOLLOWS_NONE;
	replay_note(&calls->replay, &calls->stacks, timeline, calls->tracker.nr_calls);
}

static void jump(struct slow_calls *calls, const struct replay_point *point)
{
	replay_jump(&calls->replay, point);
	calls->tracker.nr_calls = point->mark;
}

static int order_by_number(const void *left, const void *right)
{
	return compare((*(struct call_profile *const *)left)->number,
		       (*(struct call_profile *const *)right)->number);
}

static void follow_kept(struct slow_calls *calls)
{
	vec_sort(&calls->kept, order_by_number);
	calls->next_kept = 0;
	while (calls->nr_followed || calls->next_kept < calls->kept.count) {
		if (!calls->nr_followed) {
			u64 number = calls->kept.items[calls->next_kept]->number;
			const struct replay_point *point =
				replay_point_before(&calls->replay, number);

			if (number <= calls->tracker.nr_calls ||
			    replay_should_jump(&calls->replay, point))
				jump(calls, point);
		}
		if (!replay_step(&calls->replay))
			break;
	}
}

static void forget_calls(struct slow_calls *calls)
{
	vec_for_each(call_profile, &calls->slowest)
		call_profile_free(call_profile);
	vec_for_each(call_profile, &calls->sample)
		call_profile_free(call_profile);
	vec_free(&calls->slowest);
	vec_free(&calls->sample);
	vec_free(&calls->quickest_first.entries);
	latency_free(&calls->latency);
	partial_calls_free(&calls->partial);
	calls->latency = (struct latency){};
	calls->partial = (struct partial_calls){};
}

/* Only a call's profile tells what spt's probes cost it, and so how long it really was. */
static void follow_all(struct slow_calls *calls)
{
	calls->follows = FOLLOWS_ALL;
	timeline_forgo_path_refs(calls->replay.timeline);
	forget_calls(calls);
	jump(calls, calls->replay.points.items);
	while (replay_step(&calls->replay))
		;
}

static bool has_probes(const struct stacks *stacks)
{
	vec_for_each(function, &stacks->functions.all)
		if ((*function)->role == ROLE_TRACER && (*function)->total.instructions)
			return true;
	return false;
}

/* The quicker half gives the spread, so that it holds however many of the calls are slow. */
static u64 find_threshold(const struct distribution *lengths, u64 resolution)
{
	u64 median = distribution_quantile(lengths, 500);
	u64 spread = median - distribution_quantile(lengths, 250);
	u64 margin = max(median / 2, 6 * spread);

	return median + max(margin, 2 * resolution);
}

static u64 find_resolution(const struct slow_calls *calls)
{
	const struct timeline *timeline = calls->stacks.timeline;

	if (!calls->request.by_time)
		return 0;
	return calls->request.resolution && !timeline->has_cycles ? calls->request.resolution :
								    timeline->timestamp_spacing;
}

/* Says what is slow, and sets up the comparison. Returns the length of the longest typical call. */
static u64 judge_lengths(struct slow_calls *calls)
{
	const struct distribution *lengths =
		calls->request.by_time ? &calls->latency.time : &calls->latency.instructions;
	u64 resolution = find_resolution(calls), typical_most = U64_MAX;
	struct comparison *comparison = &calls->comparison;

	latency_settle(&calls->latency);
	calls->threshold = calls->request.threshold ?: find_threshold(lengths, resolution);
	calls->nr_slow = distribution_count_above(lengths, calls->threshold);
	calls->nr_slow_partial =
		distribution_count_above(&calls->partial.lengths, calls->threshold);

	/* The sample's quickest call is typical, if no other is. */
	vec_for_each(call_profile, &calls->sample)
		typical_most = min(typical_most, length_of(calls, call_profile));
	typical_most =
		max(typical_most, min(distribution_quantile(lengths, 750), calls->threshold));
	comparison->blocks = calls->stacks.blocks;
	comparison->by_time = calls->request.by_time;
	comparison->noise = 2 * resolution;
	/* A trigger may well fire at the first call. All of its cost is then to be explained. */
	comparison->is_alone = lengths->count == 1;
	if (!comparison->is_alone) {
		comparison->usual = min(distribution_quantile(lengths, 500), typical_most);
		comparison->margin = calls->threshold - min(calls->threshold, comparison->usual);
	}
	return typical_most;
}

static void compare_typical_calls(struct slow_calls *calls, u64 typical_most)
{
	vec_for_each(call_profile, &calls->sample) {
		if (length_of(calls, call_profile) > typical_most)
			continue;
		if (calls->follows == FOLLOWS_ALL)
			compare_typical(&calls->comparison, call_profile);
		else
			*vec_push(&calls->kept) = call_profile;
	}
	if (calls->follows == FOLLOWS_ALL)
		return;
	calls->follows = FOLLOWS_TYPICAL;
	follow_kept(calls);
	calls->kept.count = 0;
	calls->tracker.nr_typical_arcs = calls->tracker.arcs.count;
}

static void compare_slow_calls(struct slow_calls *calls, u64 typical_most)
{
	vec_for_each(call_profile, &calls->slowest) {
		if (length_of(calls, call_profile) <= max(calls->threshold, typical_most) &&
		    !calls->comparison.is_alone)
			continue;
		if (calls->follows == FOLLOWS_ALL)
			compare_slow(&calls->comparison, call_profile);
		else
			*vec_push(&calls->kept) = call_profile;
		calls->nr_explained++;
	}
	if (calls->follows == FOLLOWS_ALL)
		return;
	calls->follows = FOLLOWS_SLOW;
	follow_kept(calls);
}

static void follow_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run)
{
	call_paths_take(&from_stacks(stacks)->paths, now, run);
}

static void prepare_to_go_back(struct slow_calls *calls)
{
	struct stacks *stacks = &calls->stacks;

	if (has_probes(stacks)) {
		follow_all(calls);
	} else if (stacks->selection->depth) {
		/* What is skipped within a call may lie too deep to count. */
		timeline_forgo_path_refs(calls->replay.timeline);
	} else {
		stacks->ops.path_refs = follow_path_refs;
		stacks->reduction = REDUCE_NOTHING;
	}
}

static void compare_calls(struct stacks *stacks)
{
	struct slow_calls *calls = from_stacks(stacks);

	if (calls->follows != FOLLOWS_ALL)
		prepare_to_go_back(calls);
	if (calls->latency.time.count) {
		u64 typical_most = judge_lengths(calls);

		if (!calls->comparison.is_alone)
			compare_typical_calls(calls, typical_most);
		compare_slow_calls(calls, typical_most);
		vec_for_each(call_profile, &calls->slowest)
			comparison_add(&calls->comparison, call_profile);
		comparison_sort(&calls->comparison);
	}
	call_paths_free(&calls->paths);
	replay_end(&calls->replay);
}

/* The stacks' own end would report what the run with inlined frames is going to report again. */
static void end_or_give_up(struct view *view)
{
	struct slow_calls *calls = from_stacks(to_stacks(view));

	calls->has_given_up = calls->request.inlined &&
			      has_named_copy(&calls->stacks.timeline->flow.graph,
					     calls->stacks.selection, calls->request.inlined);
	if (!calls->has_given_up)
		calls->end_stacks(view);
}

struct view *slow_calls_init(struct slow_calls *calls, const struct slow_calls_request *request)
{
	static const struct stack_view ops = {
		.enter = enter,
		.leave = leave,
		.steps = take_steps,
		.event = take_event,
		.switched = take_switch,
		.ending = end_trace,
		.end = compare_calls,
		/* That holds for the first pass. The others take the path references themselves. */
		.skips_callees = skips_all_callees,
		.by_thread = true,
	};
	struct view *view = &calls->stacks.view;

	*calls = (struct slow_calls){
		.request = *request,
		.tracker.stacks = &calls->stacks,
		.paths.tracker = &calls->tracker,
	};
	stacks_init(&calls->stacks, &ops);
	calls->stacks.functions.inlined = request->inlined;
	calls->end_stacks = view->end;
	view->end = end_or_give_up;
	view->pause = take_pause;
	view->needs_spacing = true;
	return view;
}

void slow_calls_free(struct slow_calls *calls)
{
	forget_calls(calls);
	replay_end(&calls->replay);
	vec_free(&calls->open);
	vec_free(&calls->kept);
	comparison_free(&calls->comparison);
	call_profile_tracker_free(&calls->tracker);
	stacks_free(&calls->stacks);
}
