// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Counting follows one cached path after another, with no branch that depends on the traced
 * program. Each lookup waits for the load before it, so several lanes, each with an interval of its
 * own, take turns to hide that wait. A lane's walker takes over for whatever is not a cached path.
 */
#include "lib/base/cpu.h"
#include "lib/flow/count.h"
#include "lib/flow/path-cache.h"
#include "lib/flow/path-refs.h"
#include "lib/flow/walker.h"

/* Cached paths between two checks that the return stacks have room. */
#define BURST 1024

struct lane {
	u32 at;
	u32 left; /* of the next trace event's distance, in a distance-based segment */
	size_t block;
	const struct trace_event *trace_event;
	u32 *top;
	u32 *log; /* where its next path reference goes, if they are logged */
};

struct counter {
	struct flow_worker *worker;
	struct flow_batch *batch;		/* NULL unless the cached paths are logged */
	struct path_ref_range ranges[NR_LANES]; /* by log: what it has begun */
	struct walker walkers[NR_LANES];
	struct lane lanes[NR_LANES];
	u32 next_interval;
	u64 instructions;
	u8 inferred_traits; /* that distance-based paths have relied on */
};

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only running lanes take paths. */

/* With @all_have_rows, the hot loop is spared a tenth of its work. */
static __always_inline const struct cached_path *find_path(const struct lane *lane,
							   struct cached_path *path_cache,
							   const u8 *bits, bool all_have_rows)
{
	return path_cache_entry(path_cache,
				all_have_rows ? lane->block : path_cache_row(lane->block),
				peek_bits(bits, lane->at));
}

static __always_inline bool is_in_reach(const struct lane *lane, u32 reach)
{
	return reach && lane->at + reach <= lane->trace_event->at;
}

static __always_inline bool take_path(struct lane *lane, struct cached_path *path_cache,
				      const u8 *bits, bool all_have_rows, bool logs,
				      u64 *instructions)
{
	const struct cached_path *path = find_path(lane, path_cache, bits, all_have_rows);
	u32 reach = path_reach(path);

	if (unlikely(!is_in_reach(lane, reach)))
		return false;
	if (logs)
		*lane->log++ = make_path_ref(path - path_cache, false);
	*instructions += path->instructions;
	lane->at = (lane->at + reach) & ~EVENT_IS_TARGET;
	lane->block = path->next | (*lane->top & path->to_caller) |
		      (lane->trace_event->block & path->to_target);
	lane->trace_event = (const void *)lane->trace_event + path->trace_event_bytes;
	lane->top[1] = path->returns_to;
	lane->top = (void *)lane->top + path->stack_bytes;
	return true;
}

/* take_path() under RULES_ATOMS. @may_pop is all ones if a return may have no target. */
static __always_inline bool take_atom_path(struct lane *lane, struct cached_path *path_cache,
					   const u8 *bits, bool all_have_rows, bool logs,
					   s64 may_pop, u64 *instructions)
{
	const struct cached_path *path = find_path(lane, path_cache, bits, all_have_rows);
	u32 reach = path_reach(path), at = lane->at + reach;
	s64 arrives, pops;

	if (unlikely(!is_in_reach(lane, reach)))
		return false;
	arrives = -(s64)(at == lane->trace_event->at) & path->to_target;
	pops = path->to_caller & ~arrives & may_pop;
	if (logs)
		*lane->log++ = make_path_ref(path - path_cache, arrives);
	*instructions += path->instructions;
	lane->at = at - EVENT_IS_TARGET;
	lane->top[1] = path->returns_to;
	lane->top = (void *)lane->top + path->stack_bytes;
	lane->block = path->next | (*lane->top & pops) | (lane->trace_event->block & arrives);
	lane->top += pops;
	lane->trace_event -= arrives;
	return true;
}

/* A control event's distance is even, so only the walker comes to one. */
static __always_inline bool is_within_distance(const struct lane *lane,
					       const struct cached_path *path, u32 reach)
{
	return is_in_reach(lane, reach) && 2U * path->halfwords < lane->left;
}

static __always_inline u32 distance_of(const struct segment *segment,
				       const struct trace_event *trace_event)
{
	return segment->distances.items[trace_event - segment->trace_events.items];
}

static __always_inline void take_distance_path(struct lane *lane, const struct cached_path *path,
					       const struct segment *segment, u32 *bottom,
					       u8 *inferred_traits)
{
	u32 at = lane->at + path->reach, left = lane->left - 2 * path->halfwords;
	u32 arrives = -(u32) !((left ^ EVENT_IS_TARGET) | (at ^ lane->trace_event->at));
	u32 inferred = path->next | (*lane->top & path->to_caller);

	*inferred_traits |= path->traits & ~arrives;
	lane->at = at - EVENT_IS_TARGET;
	lane->block =
		(inferred & ~arrives) | (lane->trace_event->block & path->to_target & arrives);
	lane->trace_event =
		(const void *)lane->trace_event + (sizeof(struct trace_event) & arrives);
	lane->left = (left & ~arrives) | (distance_of(segment, lane->trace_event) & arrives);
	lane->top[1] = path->returns_to;
	lane->top = max((u32 *)((void *)lane->top + path->stack_bytes), bottom);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* run_lanes() for a distance-based segment. Its lanes are too large for the registers anyway. */
static __always_inline int run_distance_lanes(struct counter *counter, int nr_lanes)
{
	const struct segment segment = counter->worker->segment;
	struct cached_path *path_cache = counter->worker->flow->path_cache;
	u8 inferred_traits = 0;
	u64 instructions = 0;
	int i = 0;

	for (int turn = 0; turn < BURST; turn++) {
		for (i = 0; i < nr_lanes; i++) {
			struct lane lane = counter->lanes[i];
			const struct cached_path *path =
				find_path(&lane, path_cache, segment.bits.items, false);

			if (unlikely(!is_within_distance(&lane, path, path_reach(path))))
				goto out;
			instructions += path->instructions;
			take_distance_path(&lane, path, &segment,
					   counter->walkers[i].returns->blocks.items,
					   &inferred_traits);
			if (lane.log)
				*lane.log++ = make_path_ref(path - path_cache,
							    lane.trace_event !=
								    counter->lanes[i].trace_event);
			counter->lanes[i] = lane;
		}
	}
out:
	counter->instructions += instructions;
	counter->inferred_traits |= inferred_traits;
	return i;
}

/* Returns the first lane that cannot take a cached path, or @nr_lanes after a whole burst. */
static __always_inline int run_lanes(struct counter *counter, const int nr_lanes,
				     bool all_have_rows, bool logs, enum branch_rules rules)
{
	s64 may_pop = counter->worker->segment.inferred_traits & TRAIT_POPS ? -1 : 0;
	const u8 *bits = counter->worker->segment.bits.items;
	struct cached_path *path_cache = counter->worker->flow->path_cache;
	struct lane lanes[NR_LANES];
	u64 instructions = 0;
	int stuck = nr_lanes;

#pragma GCC unroll 8
	for (int i = 0; i < nr_lanes; i++)
		lanes[i] = counter->lanes[i];
	for (int turn = 0; turn < BURST; turn++) {
#pragma GCC unroll 8
		for (int i = 0; i < nr_lanes; i++) {
			if (rules == RULES_ATOMS ?
				    !take_atom_path(&lanes[i], path_cache, bits, all_have_rows,
						    logs, may_pop, &instructions) :
				    !take_path(&lanes[i], path_cache, bits, all_have_rows, logs,
					       &instructions)) {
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

static __always_inline int run_some_lanes(struct counter *counter, int nr_lanes, bool all_have_rows,
					  bool logs, enum branch_rules rules)
{
	if (nr_lanes == NR_LANES)
		return run_lanes(counter, NR_LANES, all_have_rows, logs, rules);
	return nr_lanes > 1 ? run_lanes(counter, 2, all_have_rows, logs, rules) :
			      run_lanes(counter, 1, all_have_rows, logs, rules);
}

/* Each loop is compiled by itself, for one set of rules. */
static __accelerated int run_accelerated(struct counter *counter, int nr_lanes)
{
	return run_some_lanes(counter, nr_lanes, true, false, RULES_TNT);
}

static __accelerated int run_and_log_accelerated(struct counter *counter, int nr_lanes)
{
	return run_some_lanes(counter, nr_lanes, true, true, RULES_TNT);
}

static int run_portably(struct counter *counter, int nr_lanes)
{
	return run_some_lanes(counter, nr_lanes, false, counter->batch, RULES_TNT);
}

static __accelerated int run_distance_accelerated(struct counter *counter, int nr_lanes)
{
	return run_distance_lanes(counter, nr_lanes);
}

static int run_distance_portably(struct counter *counter, int nr_lanes)
{
	return run_distance_lanes(counter, nr_lanes);
}

static __accelerated int run_atoms_accelerated(struct counter *counter, int nr_lanes)
{
	return run_some_lanes(counter, nr_lanes, true, false, RULES_ATOMS);
}

static __accelerated int run_and_log_atoms_accelerated(struct counter *counter, int nr_lanes)
{
	return run_some_lanes(counter, nr_lanes, true, true, RULES_ATOMS);
}

static int run_atoms_portably(struct counter *counter, int nr_lanes)
{
	return run_some_lanes(counter, nr_lanes, false, counter->batch, RULES_ATOMS);
}

/* A burst meets only blocks that were there when it began. */
static int run_burst(struct counter *counter, int nr_lanes)
{
	static const struct {
		typeof(run_portably) *portable, *counting, *logging;
	} loops[] = {
		[RULES_TNT] = { run_portably, run_accelerated, run_and_log_accelerated },
		[RULES_DISTANCES] = { run_distance_portably, run_distance_accelerated,
				      run_distance_accelerated },
		[RULES_ATOMS] = { run_atoms_portably, run_atoms_accelerated,
				  run_and_log_atoms_accelerated },
	};
	typeof(*loops) *loop = &loops[counter->worker->segment.rules];

	if (!cpu_is_accelerated() || counter->worker->flow->graph.nr_blocks > PATH_CACHE_LAST_ROW)
		return loop->portable(counter, nr_lanes);
	return (counter->batch ? loop->logging : loop->counting)(counter, nr_lanes);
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
		__auto_type log = &counter->batch->lanes[log_of(walker)].path_refs;

		vec_reserve(log, log->count + BURST);
		lane->log = log->items + log->count;
	}
}

static void count_path_refs(struct counter *counter, int nr_lanes)
{
	for (int i = 0; counter->batch && i < nr_lanes; i++) {
		__auto_type log = &counter->batch->lanes[log_of(&counter->walkers[i])].path_refs;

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
		.trace_event = walker->trace_event,
		.top = vec_last(&walker->returns->blocks),
	};
	if (has_distances(segment))
		lane->left = distance_of(segment, walker->trace_event) - walker->travelled;
	if (counter->batch)
		counter->ranges[log] = (struct path_ref_range){
			.lane = log,
			.first = counter->batch->lanes[log].path_refs.count,
			.at = walker->at,
			.trace_event = event_index(walker),
		};
}

static bool enter_walker(const struct lane *lane, struct walker *walker)
{
	const struct segment *segment = &walker->worker->segment;

	if (has_distances(segment))
		walker->travelled = distance_of(segment, lane->trace_event) - lane->left;
	walker->at = lane->at;
	walker->block = lane->block;
	walker->trace_event = lane->trace_event;
	walker->returns->blocks.count = lane->top + 1 - walker->returns->blocks.items;
	/*
	 * A cached path to a control event's "target", or out of the bottom of the stack, ends
	 * NOWHERE.
	 */
	return walker_catch_up(walker);
}

/* Walks until the path cache may work again, going on to the next interval if need be. */
static bool walk_on(struct counter *counter, struct walker *walker,
		    const struct trace_event *past_trace_event, u32 past_at)
{
	for (;;) {
		if (walker->state == WALKER_DONE) {
			if (counter->next_interval == counter->worker->intervals.count)
				return true;
			if (counter->batch)
				walker->batch =
					path_refs_draft(counter->worker, counter->next_interval);
			walker_begin(walker, counter->next_interval++);
		}
		if (walker->state == WALKER_RUNNING && walker->block != NOWHERE &&
		    (walker->trace_event != past_trace_event || walker->at >= past_at))
			return true;
		if (!walker_step(walker))
			return false;
	}
}

static bool unstick(struct counter *counter, struct lane *lane, struct walker *walker)
{
	struct flow *flow = counter->worker->flow;
	const u8 *bits = counter->worker->segment.bits.items;
	const struct cached_path *path = find_path(lane, flow->path_cache, bits, false);
	const struct segment *segment = &counter->worker->segment;

	if (!path_reach(path))
		path_cache_learn(flow->path_cache, &flow->graph, lane->block,
				 peek_bits(bits, lane->at), segment->rules);
	if (has_distances(segment) ? is_within_distance(lane, path, path_reach(path)) :
				     is_in_reach(lane, path_reach(path)))
		return true;
	if (counter->batch)
		path_refs_list(walker->batch, counter->batch, counter->ranges[log_of(walker)],
			       lane->block);
	/* A known cached path fails only because a trace event is in its way, so walk past that. */
	if (!enter_walker(lane, walker) ||
	    !walk_on(counter, walker, lane->trace_event,
		     path_reach(path) ? U32_MAX : lane->at + BIT_WIDTH))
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
	struct counter counter = { worker, .batch = worker->chunk->as_path_refs ? batch : NULL };
	int nr_lanes = 0;

	for (int i = 0; i < NR_LANES; i++)
		batch->lanes[i].path_refs.count = 0;
	/*
	 * Without bits, each taken branch is a trace event, and cached paths would only be in the
	 * way.
	 */
	if (has_distances(&worker->segment) && !worker->segment.end)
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
		stuck = run_burst(&counter, nr_lanes);
		count_path_refs(&counter, nr_lanes);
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
		path_refs_join(worker, batch);
	return true;
}
