// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/inlined-stacks.h"
#include "tools/analysis/slow-calls.h"

#define SAMPLE_SIZE 256
/* Calls get their numbers in batches of so many. */
#define NUMBERING_PERIOD 1024

static struct slow_calls *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct slow_calls, stacks);
}

static u64 length_of(const struct slow_calls *calls, const struct call_profile *call_profile)
{
	return measure(calls->request.by_time, call_profile->cost);
}

static int compare_identities(struct call_identity a, struct call_identity b)
{
	return compare(a.stack, b.stack) ?: compare(a.instructions, b.instructions);
}

static struct call_identity identity_of(const struct call_stack *stack)
{
	return (struct call_identity){ stack->index, stack->counters.instructions };
}

/* The kept call that begins now on @stack, or NULL. A jump back may pass one again. */
static struct call_profile *find_kept(struct slow_calls *calls, const struct call_stack *stack,
				      struct open_call *open)
{
	struct call_identity identity = identity_of(stack);
	struct wanted_call *next;
	size_t index;

	if (identity.instructions < open->next_kept || !is_call(top_frame(stack)))
		return NULL;
	index = vec_partition_point(&calls->kept, item,
				    compare_identities(item->identity, identity) < 0);
	next = index < calls->kept.count ? &calls->kept.items[index] : NULL;
	open->next_kept = next && next->identity.stack == identity.stack ?
				  next->identity.instructions :
				  U64_MAX;
	if (!next || open->next_kept != identity.instructions || next->has_begun)
		return NULL;
	next->has_begun = true;
	return next->call;
}

/* The sample goes by a hash, so that every run gives the same answer. */
static void offer(struct slow_calls *calls, const struct call_profile *call_profile)
{
	shortlist_offer(&calls->slowest, call_profile, ~length_of(calls, call_profile));
	shortlist_offer(&calls->sample, call_profile,
			hash_bytes(&call_profile->number, sizeof(call_profile->number)));
}

static void offer_measured(struct slow_calls *calls, const struct measured_call *call, u64 number)
{
	offer(calls, &(struct call_profile){ .number = number,
					     .sequence = call->sequence,
					     .identity = call->identity,
					     .thread = call->thread,
					     .start = call->start,
					     .cost = call->cost });
}

static void number_calls(struct slow_calls *calls, struct heap_entry horizon)
{
	struct waiting_call next;
	u64 number;

	while ((number = call_order_next(&calls->order, horizon, &next))) {
		struct open_call *open = &calls->open.items[next.call.identity.stack];

		if (next.is_whole)
			offer_measured(calls, &next.call, number);
		else if (open->call.sequence == next.call.sequence)
			open->number = number;
	}
}

static void begin_measuring(struct slow_calls *calls, const struct call_stack *stack,
			    struct open_call *open)
{
	const struct timeline *timeline = calls->stacks.timeline;
	struct heap_entry now = { stack->now.time,
				  stream_index(timeline->trace, stack->now.stream) };

	open->call = (struct measured_call){
		.sequence = ++calls->tracker.nr_calls,
		.identity = identity_of(stack),
		.thread = stack->now.thread,
		.start = stack->counters.time,
	};
	open->number = calls->stacks.view.ignores_order ? 0 : open->call.sequence;
	if (open->number)
		return;
	open->ticket = call_order_add(&calls->order, now.index, now.time, &open->call);
	if (open->call.sequence % NUMBERING_PERIOD == 0) {
		struct heap_entry others = timeline_horizon(timeline);

		number_calls(calls, heap_before(now, others) ? now : others);
	}
}

static void end_measuring(struct slow_calls *calls, const struct call_stack *stack,
			  struct open_call *open)
{
	struct waiting_call *waiting;

	open->call.cost = top_cost(stack);
	if (open->number) {
		offer_measured(calls, &open->call, open->number);
		return;
	}
	waiting = call_order_find(&calls->order, open->ticket);
	waiting->call.cost = open->call.cost;
	waiting->is_whole = true;
}

/* A stack has data while its call is followed. */
static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct slow_calls *calls = from_stacks(stacks);
	struct open_call *open;

	if (stack_depth(stack) > 1) {
		if (stack->data)
			call_profile_enter(&calls->tracker, stack);
		return;
	}
	open = vec_slot(&calls->open, stack->index);
	if (calls->follows == FOLLOWS_NONE) {
		begin_measuring(calls, stack, open);
		return;
	}
	open->kept = calls->follows == FOLLOWS_ALL ? NULL : find_kept(calls, stack, open);
	if (calls->follows == FOLLOWS_ALL || open->kept) {
		call_profile_enter(&calls->tracker, stack);
		calls->nr_followed++;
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
static void compare_kept(struct slow_calls *calls, struct call_profile *kept,
			 const struct call_profile *call_profile)
{
	if (calls->follows == FOLLOWS_TYPICAL) {
		compare_typical(&calls->comparison, call_profile);
		return;
	}
	/* A long call has millions of visits, and the result needs none of them. */
	kept->cost = call_profile->cost;
	vec_for_each(preemptor, &call_profile->preemptors.list)
		*vec_push(&kept->preemptors.list) = *preemptor;
	compare_slow(&calls->comparison, call_profile, kept);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct slow_calls *calls = from_stacks(stacks);
	const struct call_profile *call_profile =
		stack->data ? call_profile_leave(&calls->tracker, stack) : NULL;
	struct open_call *open;

	if (stack_depth(stack) > 1)
		return;
	open = &calls->open.items[stack->index];
	stack->data = NULL;
	calls->nr_followed -= !!call_profile;
	if (calls->follows >= FOLLOWS_TYPICAL) {
		if (call_profile)
			compare_kept(calls, open->kept, call_profile);
		return;
	}
	if (!add_length(calls, stack, call_profile ? call_profile->tracing : (struct cost){},
			returned))
		partial_calls_add(&calls->partial, stack, calls->request.by_time);
	else if (call_profile)
		offer(calls, call_profile);
	else
		end_measuring(calls, stack, open);
}

static void end_trace(struct stacks *stacks)
{
	struct slow_calls *calls = from_stacks(stacks);

	number_calls(calls, (struct heap_entry){ U64_MAX, U32_MAX });
	if (calls->follows < FOLLOWS_TYPICAL)
		partial_calls_end_trace(&calls->partial, stacks->timeline);
}

/*
 * A call's number must be the one that gdb finds for it. A goroutine's call may come later than its
 * time says; see deferred.h. With a depth, the later passes take steps anyway.
 */
static bool may_ignore_order(const struct timeline *timeline)
{
	return timeline->trace->capture.streams.count > 1 && !timeline->selection.depth &&
	       !image_has_go(&timeline->trace->image);
}

static void take_pause(struct view *view, struct timeline *timeline)
{
	struct slow_calls *calls = from_stacks(to_stacks(view));

	if (calls->follows != FOLLOWS_NONE)
		view->ignores_order = view->steps_run_ahead = may_ignore_order(timeline);
	calls->follows = FOLLOWS_NONE;
	replay_note(&calls->replay, &calls->stacks, timeline, calls->tracker.nr_calls);
}

static void jump(struct slow_calls *calls, const struct replay_point *point)
{
	replay_jump(&calls->replay, point);
	calls->tracker.nr_calls = point->mark;
	vec_for_each(open, &calls->open)
		open->next_kept = 0;
}

static int order_by_identity(const void *left, const void *right)
{
	const struct wanted_call *a = left, *b = right;

	return compare_identities(a->identity, b->identity);
}

static int order_by_sequence(const void *left, const void *right)
{
	const struct wanted_call *a = *(void *const *)left, *b = *(void *const *)right;

	return compare(a->call->sequence, b->call->sequence);
}

/* Goes on until the call has begun, and nothing is followed any more. */
static void follow(struct slow_calls *calls, const struct wanted_call *wanted, bool is_first)
{
	const struct replay_point *point =
		replay_point_before(&calls->replay, wanted->call->sequence);

	if (!wanted->has_begun && (is_first || replay_should_jump(&calls->replay, point)))
		jump(calls, point);
	while ((!wanted->has_begun || calls->nr_followed) && replay_step(&calls->replay))
		;
}

static void follow_kept(struct slow_calls *calls)
{
	__autovec VEC(struct wanted_call *) turns = {};

	vec_sort(&calls->kept, order_by_identity);
	vec_for_each(wanted, &calls->kept)
		*vec_push(&turns) = wanted;
	vec_sort(&turns, order_by_sequence);
	vec_for_each(wanted, &turns)
		follow(calls, *wanted, wanted == turns.items);
	calls->kept.count = 0;
}

static void forget_calls(struct slow_calls *calls)
{
	shortlist_free(&calls->slowest);
	shortlist_free(&calls->sample);
	latency_free(&calls->latency);
	partial_calls_free(&calls->partial);
	calls->latency = (struct latency){};
	calls->partial = (struct partial_calls){};
}

/* Only a call's profile tells what spt's probes cost it, and so how long it really was. */
static void follow_all(struct slow_calls *calls)
{
	calls->follows = FOLLOWS_ALL;
	calls->stacks.view.ignores_order = calls->stacks.view.steps_run_ahead = false;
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
	shortlist_settle(&calls->slowest);
	shortlist_settle(&calls->sample);
	calls->threshold = calls->request.threshold ?: find_threshold(lengths, resolution);
	calls->nr_slow = distribution_count_above(lengths, calls->threshold);
	calls->nr_slow_partial =
		distribution_count_above(&calls->partial.lengths, calls->threshold);

	/* The sample's quickest call is typical, if no other is. */
	vec_for_each(call_profile, &calls->sample.calls)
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
	vec_for_each(call_profile, &calls->sample.calls) {
		if (length_of(calls, call_profile) > typical_most)
			continue;
		if (calls->follows == FOLLOWS_ALL)
			compare_typical(&calls->comparison, call_profile);
		else
			*vec_push(&calls->kept) = (struct wanted_call){ call_profile->identity,
									.call = call_profile };
	}
	if (calls->follows == FOLLOWS_ALL)
		return;
	calls->follows = FOLLOWS_TYPICAL;
	follow_kept(calls);
	calls->tracker.nr_typical_arcs = calls->tracker.arcs.count;
}

static void compare_slow_calls(struct slow_calls *calls, u64 typical_most)
{
	vec_for_each(call_profile, &calls->slowest.calls) {
		if (length_of(calls, call_profile) <= max(calls->threshold, typical_most) &&
		    !calls->comparison.is_alone)
			continue;
		if (calls->follows == FOLLOWS_ALL)
			compare_slow(&calls->comparison, call_profile, call_profile);
		else
			*vec_push(&calls->kept) = (struct wanted_call){ call_profile->identity,
									.call = call_profile };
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
		vec_for_each(call_profile, &calls->slowest.calls)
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
		.slowest.limit = request->limit,
		.sample.limit = SAMPLE_SIZE,
		.tracker.stacks = &calls->stacks,
		.paths.tracker = &calls->tracker,
	};
	stacks_init(&calls->stacks, &ops);
	calls->stacks.functions.inlined = request->inlined;
	calls->end_stacks = view->end;
	view->end = end_or_give_up;
	view->pause = take_pause;
	view->needs_spacing = true;
	view->steps_run_ahead = false;
	return view;
}

void slow_calls_free(struct slow_calls *calls)
{
	forget_calls(calls);
	replay_end(&calls->replay);
	call_order_free(&calls->order);
	vec_free(&calls->open);
	vec_free(&calls->kept);
	comparison_free(&calls->comparison);
	call_profile_tracker_free(&calls->tracker);
	stacks_free(&calls->stacks);
}
