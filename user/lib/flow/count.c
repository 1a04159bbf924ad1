// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counting is a chain of leaps through the memo, with no branch that depends on the traced
 * program. Each leap waits for the load before it, so several lanes, each with an interval of its
 * own, take turns to hide that wait. A lane's walker takes over for whatever is not a leap.
 */
#include "lib/base/cpu.h"
#include "lib/flow/count.h"
#include "lib/flow/memo.h"
#include "lib/flow/strides.h"
#include "lib/flow/walker.h"

/* Leaps between two checks that the return stacks have room. */
#define BURST 1024

struct lane {
	u32 at;
	u32 left; /* of the next cue's distance, in a measured segment */
	size_t block;
	const struct cue *cue;
	u32 *top;
	u32 *log; /* where its next stride goes, if they are logged */
};

struct counter {
	struct flow_worker *worker;
	struct flow_batch *batch;	      /* NULL unless the leaps are logged */
	struct stride_range ranges[NR_LANES]; /* by log: what it has begun */
	struct walker walkers[NR_LANES];
	struct lane lanes[NR_LANES];
	u32 next_interval;
	u64 instructions;
	u8 inferred_traits; /* that measured leaps have relied on */
};

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only running lanes leap. */

/* With @all_have_rows, the hot loop is spared a tenth of its work. */
static __always_inline const struct leap *find_leap(const struct lane *lane, struct leap *memo,
						    const u8 *bits, bool all_have_rows)
{
	return memo_entry(memo, all_have_rows ? lane->block : memo_row(lane->block),
			  peek_bits(bits, lane->at));
}

static __always_inline bool is_in_reach(const struct lane *lane, u32 reach)
{
	return reach && lane->at + reach <= lane->cue->at;
}

static __always_inline bool take_leap(struct lane *lane, struct leap *memo, const u8 *bits,
				      bool all_have_rows, bool logs, u64 *instructions)
{
	const struct leap *leap = find_leap(lane, memo, bits, all_have_rows);
	u32 reach = leap_reach(leap);

	if (unlikely(!is_in_reach(lane, reach)))
		return false;
	if (logs)
		*lane->log++ = make_stride(leap - memo, false);
	*instructions += leap->instructions;
	lane->at = (lane->at + reach) & ~CUE_IS_TARGET;
	lane->block =
		leap->next | (*lane->top & leap->to_caller) | (lane->cue->block & leap->to_target);
	lane->cue = (const void *)lane->cue + leap->cue_bytes;
	lane->top[1] = leap->returns_to;
	lane->top = (void *)lane->top + leap->stack_bytes;
	return true;
}

/* A signal's distance is even, so only the walker comes to one. */
static __always_inline bool is_in_measure(const struct lane *lane, const struct leap *leap,
					  u32 reach)
{
	return is_in_reach(lane, reach) && 2U * leap->halfwords < lane->left;
}

static __always_inline u32 distance_of(const struct segment *segment, const struct cue *cue)
{
	return segment->distances.items[cue - segment->cues.items];
}

static __always_inline void take_measured_leap(struct lane *lane, const struct leap *leap,
					       const struct segment *segment, u32 *bottom,
					       u8 *inferred_traits)
{
	u32 at = lane->at + leap->reach, left = lane->left - 2 * leap->halfwords;
	u32 arrives = -(u32) !((left ^ CUE_IS_TARGET) | (at ^ lane->cue->at));
	u32 inferred = leap->next | (*lane->top & leap->to_caller);

	*inferred_traits |= leap->traits & ~arrives;
	lane->at = at - CUE_IS_TARGET;
	lane->block = (inferred & ~arrives) | (lane->cue->block & leap->to_target & arrives);
	lane->cue = (const void *)lane->cue + (sizeof(struct cue) & arrives);
	lane->left = (left & ~arrives) | (distance_of(segment, lane->cue) & arrives);
	lane->top[1] = leap->returns_to;
	lane->top = max((u32 *)((void *)lane->top + leap->stack_bytes), bottom);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* leap_lanes() for a measured segment. Its lanes are too large for the registers anyway. */
static __always_inline int leap_measured_lanes(struct counter *counter, int nr_lanes)
{
	const struct segment segment = counter->worker->segment;
	struct leap *memo = counter->worker->flow->memo;
	u8 inferred_traits = 0;
	u64 instructions = 0;
	int i = 0;

	for (int turn = 0; turn < BURST; turn++) {
		for (i = 0; i < nr_lanes; i++) {
			struct lane lane = counter->lanes[i];
			const struct leap *leap = find_leap(&lane, memo, segment.bits.items, false);

			if (unlikely(!is_in_measure(&lane, leap, leap_reach(leap))))
				goto out;
			instructions += leap->instructions;
			take_measured_leap(&lane, leap, &segment,
					   counter->walkers[i].returns->blocks.items,
					   &inferred_traits);
			if (lane.log)
				*lane.log++ =
					make_stride(leap - memo, lane.cue != counter->lanes[i].cue);
			counter->lanes[i] = lane;
		}
	}
out:
	counter->instructions += instructions;
	counter->inferred_traits |= inferred_traits;
	return i;
}

/* Returns the first lane that cannot leap, or @nr_lanes after a whole burst. */
static __always_inline int leap_lanes(struct counter *counter, const int nr_lanes,
				      bool all_have_rows, bool logs)
{
	const u8 *bits = counter->worker->segment.bits.items;
	struct leap *memo = counter->worker->flow->memo;
	struct lane lanes[NR_LANES];
	u64 instructions = 0;
	int stuck = nr_lanes;

#pragma GCC unroll 8
	for (int i = 0; i < nr_lanes; i++)
		lanes[i] = counter->lanes[i];
	for (int turn = 0; turn < BURST; turn++) {
#pragma GCC unroll 8
		for (int i = 0; i < nr_lanes; i++) {
			if (!take_leap(&lanes[i], memo, bits, all_have_rows, logs, &instructions)) {
				stuck = i;
				goto out;
			}
		}
	}
out:
#pragma GCC unroll 8
	for (int i = 0; i < nr_lanes; i++)
		counter->lanes[i] = lanes[i];
	counter->instructions += instructions;
	return stuck;
}

static __always_inline int leap_some_lanes(struct counter *counter, int nr_lanes,
					   bool all_have_rows, bool logs)
{
	if (nr_lanes == NR_LANES)
		return leap_lanes(counter, NR_LANES, all_have_rows, logs);
	return nr_lanes > 1 ? leap_lanes(counter, 2, all_have_rows, logs) :
			      leap_lanes(counter, 1, all_have_rows, logs);
}

static __accelerated int leap_accelerated(struct counter *counter, int nr_lanes)
{
	return leap_some_lanes(counter, nr_lanes, true, false);
}

static __accelerated int leap_and_log_accelerated(struct counter *counter, int nr_lanes)
{
	return leap_some_lanes(counter, nr_lanes, true, true);
}

static int leap_portably(struct counter *counter, int nr_lanes)
{
	return leap_some_lanes(counter, nr_lanes, false, counter->batch);
}

static __accelerated int leap_measured_accelerated(struct counter *counter, int nr_lanes)
{
	return leap_measured_lanes(counter, nr_lanes);
}

/* A burst meets only blocks that were there when it began. */
static int leap_burst(struct counter *counter, int nr_lanes)
{
	if (counter->worker->segment.measured)
		return cpu_is_accelerated() ? leap_measured_accelerated(counter, nr_lanes) :
					      leap_measured_lanes(counter, nr_lanes);
	if (cpu_is_accelerated() && counter->worker->flow->graph.nr_blocks <= MEMO_LAST_ROW)
		return (counter->batch ? leap_and_log_accelerated : leap_accelerated)(counter,
										      nr_lanes);
	return leap_portably(counter, nr_lanes);
}

/* A lane keeps its return stack and its log when it changes places. */
static u32 log_of(const struct walker *walker)
{
	return walker->returns - walker->worker->returns;
}

static void make_room(struct counter *counter, struct lane *lane, const struct walker *walker)
{
	struct return_stack *returns = walker->returns;
	size_t depth = lane->top + 1 - returns->blocks.items;

	vec_reserve(&returns->blocks, depth + BURST + 1);
	lane->top = returns->blocks.items + depth - 1;
	if (counter->batch) {
		__auto_type log = &counter->batch->lanes[log_of(walker)].strides;

		vec_reserve(log, log->count + BURST);
		lane->log = log->items + log->count;
	}
}

static void count_strides(struct counter *counter, int nr_lanes)
{
	for (int i = 0; counter->batch && i < nr_lanes; i++) {
		__auto_type log = &counter->batch->lanes[log_of(&counter->walkers[i])].strides;

		log->count = counter->lanes[i].log - log->items;
	}
}

/* Hands a running walker's place to its lane. */
static void leave_walker(struct counter *counter, struct lane *lane, const struct walker *walker)
{
	u32 log = log_of(walker);
	const struct segment *segment = &walker->worker->segment;

	*lane = (struct lane){
		.at = walker->at,
		.block = walker->block,
		.cue = walker->cue,
		.top = vec_last(&walker->returns->blocks),
	};
	if (segment->measured)
		lane->left = distance_of(segment, walker->cue) - walker->travelled;
	if (counter->batch)
		counter->ranges[log] = (struct stride_range){
			.lane = log,
			.first = counter->batch->lanes[log].strides.count,
			.at = walker->at,
			.cue = cue_index(walker),
		};
}

static bool enter_walker(const struct lane *lane, struct walker *walker)
{
	const struct segment *segment = &walker->worker->segment;

	if (segment->measured)
		walker->travelled = distance_of(segment, lane->cue) - lane->left;
	walker->at = lane->at;
	walker->block = lane->block;
	walker->cue = lane->cue;
	walker->returns->blocks.count = lane->top + 1 - walker->returns->blocks.items;
	/* A leap to a signal's "target", or out of the bottom of the stack, ends NOWHERE. */
	return walker_catch_up(walker);
}

/* Walks until leaping may work again, going on to the next interval if need be. */
static bool walk_on(struct counter *counter, struct walker *walker, const struct cue *past_cue,
		    u32 past_at)
{
	for (;;) {
		if (walker->state == WALKER_DONE) {
			if (counter->next_interval == counter->worker->intervals.count)
				return true;
			if (counter->batch)
				walker->batch =
					strides_draft(counter->worker, counter->next_interval);
			walker_begin(walker, counter->next_interval++);
		}
		if (walker->state == WALKER_RUNNING && walker->block != NOWHERE &&
		    (walker->cue != past_cue || walker->at >= past_at))
			return true;
		if (!walker_step(walker))
			return false;
	}
}

static bool unstick(struct counter *counter, struct lane *lane, struct walker *walker)
{
	struct flow *flow = counter->worker->flow;
	const u8 *bits = counter->worker->segment.bits.items;
	const struct leap *leap = find_leap(lane, flow->memo, bits, false);
	bool measured = counter->worker->segment.measured;

	if (!leap_reach(leap))
		(measured ? memo_learn_measured : memo_learn)(flow->memo, &flow->graph, lane->block,
							      peek_bits(bits, lane->at));
	if (measured ? is_in_measure(lane, leap, leap_reach(leap)) :
		       is_in_reach(lane, leap_reach(leap)))
		return true;
	if (counter->batch)
		strides_list(walker->batch, counter->batch, counter->ranges[log_of(walker)],
			     lane->block);
	/* A known leap fails only because a cue is in its way, so walk past that. */
	if (!enter_walker(lane, walker) ||
	    !walk_on(counter, walker, lane->cue, leap_reach(leap) ? U32_MAX : lane->at + BIT_WIDTH))
		return false;
	leave_walker(counter, lane, walker);
	return true;
}

/* Moves the last lane into the place of one that has nothing left to do. */
static void retire(struct counter *counter, int lane, int last)
{
	counter->instructions += counter->walkers[lane].instructions;
	counter->walkers[lane] = counter->walkers[last];
	counter->lanes[lane] = counter->lanes[last];
}

bool count_instructions(struct flow_worker *worker, struct flow_batch *batch)
{
	struct counter counter = { worker, .batch = worker->chunk->in_strides ? batch : NULL };
	int nr_lanes = 0;

	for (int i = 0; i < NR_LANES; i++)
		batch->lanes[i].strides.count = 0;
	/* Without bits, each taken branch is a cue, and leaps would only be in the way. */
	if (worker->segment.measured && !worker->segment.end)
		return false;
	while (nr_lanes < NR_LANES && counter.next_interval < worker->intervals.count) {
		struct walker *walker = &counter.walkers[nr_lanes];

		*walker = (struct walker){ worker, NULL, &worker->returns[nr_lanes],
					   .state = WALKER_DONE };
		if (!walk_on(&counter, walker, NULL, 0))
			return false;
		if (walker->state == WALKER_DONE)
			counter.instructions += walker->instructions;
		else
			leave_walker(&counter, &counter.lanes[nr_lanes++], walker);
	}
	while (nr_lanes) {
		int stuck;

		for (int i = 0; i < nr_lanes; i++)
			make_room(&counter, &counter.lanes[i], &counter.walkers[i]);
		stuck = leap_burst(&counter, nr_lanes);
		count_strides(&counter, nr_lanes);
		if (stuck == nr_lanes)
			continue;
		if (!unstick(&counter, &counter.lanes[stuck], &counter.walkers[stuck]))
			return false;
		if (counter.walkers[stuck].state == WALKER_DONE)
			retire(&counter, stuck, --nr_lanes);
	}
	if (counter.inferred_traits & ~worker->segment.inferred_traits)
		return false;
	batch->instructions = counter.instructions;
	if (counter.batch)
		strides_join(worker, batch);
	return true;
}
