// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The fast path: follows one cached path after another, with no branch that depends on the traced
 * program. Each lookup needs the result of the one before, and in a large program it misses the
 * CPU's caches. So several sync intervals are decoded in turn, one in each "lane", and their loads
 * overlap. A lane's walker takes over wherever no cached path applies.
 */
#include "lib/base/cpu.h"
#include "lib/flow/count.h"
#include "lib/flow/path-cache.h"
#include "lib/flow/path-log.h"
#include "lib/flow/walker.h"

/* The paths that each lane takes between two checks that its return stack has room. */
#define BURST 1024

struct lane {
	u32 at;
	u32 left; /* of the next trace event's distance, in a distance-based segment */
	size_t block;
	const struct trace_event *trace_event;
	const u32 *distance;		/* of that, likewise */
	const struct cached_path *path; /* the next path to take */
	u32 *top;
	u32 *bottom;
	u32 *log; /* where its next path reference goes, if they are logged */
};

struct counter {
	struct flow_worker *worker;
	struct flow_batch *result;
	struct flow_batch *batch; /* the same, or NULL unless the cached paths are logged */
	struct path_ref_range ranges[NR_LANES]; /* the open range of each log */
	struct walker walkers[NR_LANES];
	struct lane lanes[NR_LANES];
	u32 intervals[NR_LANES]; /* the present one of each log */
	u32 next_interval;
	u32 nr_failures;
	bool has_given_up;
	u64 instructions;
	u8 inferred_traits; /* that distance-based paths have relied on */
};

/* What is the same for all lanes during a burst. The compiler keeps it in registers. */
struct burst {
	const struct cached_path *path_cache;
	size_t last_row;
	const u8 *bits;
	s64 may_pop; /* under RULES_ATOMS, all ones if a return may have no target */
	u64 instructions;
	u8 inferred_traits;
	/* Constants, for which each loop is compiled. */
	enum branch_rules rules;
	bool all_have_rows; /* every block has a row, which saves a tenth of the loop's work */
	bool logs;
};

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): only running lanes take paths. */

static __always_inline const struct cached_path *find_path(const struct burst *burst,
							   const struct lane *lane)
{
	size_t row = burst->all_have_rows ? lane->block : min(lane->block, burst->last_row);

	return burst->path_cache + path_cache_index(row, peek_bits(burst->bits, lane->at));
}

/* A path must end before a control event's distance, so only the walker ever reaches one. */
static __always_inline bool is_in_reach(const struct lane *lane, const struct cached_path *path,
					s32 reach, enum branch_rules rules)
{
	return reach > 0 && lane->at + reach <= lane->trace_event->at &&
	       (rules != RULES_DISTANCES || 2U * path->halfwords < lane->left);
}

/* One function for each set of rules. Each returns what logged_arrival() is to say. */
static __always_inline bool take_tnt_path(struct lane *lane, const struct cached_path *path, u32 at)
{
	lane->at = at & ~EVENT_IS_TARGET;
	/* One copy fills both SLOT_RETURNS_TO and SLOT_NEXT. */
	memcpy(lane->top + SLOT_RETURNS_TO, path, 2 * sizeof(u32));
	lane->top[SLOT_TARGET] = lane->trace_event->block;
	lane->block = lane->top[path->next_slot];
	lane->trace_event = (const void *)lane->trace_event + path->trace_event_bytes;
	lane->top = (void *)lane->top + path->stack_bytes;
	return false;
}

static __always_inline bool take_atom_path(const struct burst *burst, struct lane *lane,
					   const struct cached_path *path, u32 at)
{
	s64 arrives = -(s64)(at == lane->trace_event->at) & path->to_target;
	s64 pops = path->to_caller & ~arrives & burst->may_pop;

	lane->at = at - EVENT_IS_TARGET;
	lane->top[1] = path->returns_to;
	lane->top = (void *)lane->top + path->stack_bytes;
	lane->block = path->next | (*lane->top & pops) | (lane->trace_event->block & arrives);
	lane->top += pops;
	lane->trace_event -= arrives;
	return arrives;
}

static __always_inline bool take_distance_path(struct burst *burst, struct lane *lane,
					       const struct cached_path *path, u32 at)
{
	u32 left = lane->left - 2 * path->halfwords;
	s64 arrives = -(s64) !((left ^ EVENT_IS_TARGET) | (at ^ lane->trace_event->at));
	u32 inferred = path->next | (*lane->top & path->to_caller);

	burst->inferred_traits |= path->traits & ~arrives;
	lane->at = at - EVENT_IS_TARGET;
	lane->block =
		(inferred & ~arrives) | (lane->trace_event->block & path->to_target & arrives);
	/* On arrival, only EVENT_IS_TARGET is left of the old distance. */
	lane->left = left + ((lane->distance[1] - EVENT_IS_TARGET) & arrives);
	lane->trace_event -= arrives;
	lane->distance -= arrives;
	lane->top[1] = path->returns_to;
	lane->top = max((u32 *)((void *)lane->top + path->stack_bytes), lane->bottom);
	return arrives;
}

/* Takes the lane's next path, and begins to load the one after it. */
static __always_inline bool take_path(struct burst *burst, struct lane *kept)
{
	const struct cached_path *path = kept->path;
	/* In a copy, the members stay in registers across the stores to the stack and the log. */
	struct lane lane = *kept;
	s32 reach = path_reach(path);
	u32 at = lane.at + reach;
	bool arrives;

	if (unlikely(!is_in_reach(&lane, path, reach, burst->rules)))
		return false;
	burst->instructions += path->instructions;
	if (burst->rules == RULES_TNT)
		arrives = take_tnt_path(&lane, path, at);
	else if (burst->rules == RULES_ATOMS)
		arrives = take_atom_path(burst, &lane, path, at);
	else
		arrives = take_distance_path(burst, &lane, path, at);
	if (burst->logs)
		*kept->log++ = make_log_entry(path - burst->path_cache, arrives);
	if (burst->rules == RULES_DISTANCES) {
		kept->left = lane.left;
		kept->distance = lane.distance;
	}
	kept->at = lane.at;
	if (!burst->all_have_rows)
		kept->block = lane.block;
	kept->trace_event = lane.trace_event;
	kept->top = lane.top;
	kept->path = path = find_path(burst, &lane);
	__builtin_prefetch(path);
	return true;
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

static __always_inline struct burst begin_burst(const struct counter *counter,
						enum branch_rules rules)
{
	const struct segment *segment = &counter->worker->segment;

	return (struct burst){
		.path_cache = counter->worker->flow->path_cache,
		.last_row = counter->worker->flow->last_row,
		.bits = segment->bits.items,
		.may_pop = segment->inferred_traits & TRAIT_POPS ? -1 : 0,
		.rules = rules,
	};
}

/*
 * A return has a target in place of its bit if its call came before the sync point, if it is a
 * retpoline's, or if compression is off. Its path is found by a 0 where that bit would be.
 */
static bool take_uncompressed_return(struct counter *counter, struct lane *lane)
{
	struct burst burst = begin_burst(counter, RULES_TNT);
	u32 distance = lane->trace_event->at - lane->at;
	const struct cached_path *path;
	u64 bits;

	if (!is_target(lane->trace_event) || distance / BIT_WIDTH >= PATH_BITS)
		return false;
	bits = peek_bits(burst.bits, lane->at) & ~(U64_MAX >> distance / BIT_WIDTH);
	path = burst.path_cache + path_cache_index(min(lane->block, burst.last_row), bits);
	if (!path_reach(path))
		path_cache_learn(counter->worker->flow, lane->block, bits, RULES_TNT);
	if (path_reach(path) != -(s32)distance)
		return false;
	if (counter->batch)
		*lane->log++ = make_log_entry(path - burst.path_cache, false);
	counter->instructions += path->instructions;
	take_tnt_path(lane, path, lane->trace_event->at);
	lane->top = max(lane->top, lane->bottom);
	lane->path = find_path(&burst, lane);
	return true;
}

/* For a lane that cannot take its path. Returns false if it needs its walker. */
static __attribute__((noinline)) bool find_other_path(struct counter *counter, struct lane *lane)
{
	const struct segment *segment = &counter->worker->segment;
	const struct cached_path *path = lane->path;

	if (!path_reach(path))
		path_cache_learn(counter->worker->flow, lane->block,
				 peek_bits(segment->bits.items, lane->at), segment->rules);
	return is_in_reach(lane, path, path_reach(path), segment->rules) ||
	       (segment->rules == RULES_TNT && take_uncompressed_return(counter, lane));
}

/* The loop saves itself a store, since the path's row tells the block. */
static __always_inline struct lane *with_block(const struct burst *burst, struct lane *lane)
{
	if (burst->all_have_rows)
		lane->block = (lane->path - burst->path_cache) >> PATH_BITS;
	return lane;
}

/* Returns the first lane that needs its walker, or @nr_lanes after a whole burst. */
static __always_inline int take_turns(struct counter *counter, struct burst *burst, int nr_lanes)
{
	struct lane *lanes = counter->lanes;

	for (int turn = 0; turn < BURST; turn++) {
#pragma GCC unroll 8
		for (int i = 0; i < NR_LANES; i++) {
			if (i == nr_lanes)
				break;
			if (unlikely(!take_path(burst, &lanes[i])) &&
			    !find_other_path(counter, with_block(burst, &lanes[i])))
				return i;
		}
	}
	return nr_lanes;
}

static __always_inline int run_lanes(struct counter *counter, int nr_lanes, bool all_have_rows,
				     bool logs, enum branch_rules rules)
{
	struct burst burst = begin_burst(counter, rules);
	int stuck;

	burst.all_have_rows = all_have_rows;
	burst.logs = logs;
	if (nr_lanes == NR_LANES && all_have_rows)
		stuck = take_turns(counter, &burst, NR_LANES);
	else
		stuck = take_turns(counter, &burst, nr_lanes);
	for (int i = 0; i < nr_lanes; i++)
		with_block(&burst, &counter->lanes[i]);
	counter->instructions += burst.instructions;
	counter->inferred_traits |= burst.inferred_traits;
	return stuck;
}

/* Compiles a loop for each set of rules, with and without a log. */
static __always_inline int run_by_rules(struct counter *counter, int nr_lanes, bool all_have_rows)
{
	enum branch_rules rules = counter->worker->segment.rules;

	if (rules == RULES_TNT)
		return counter->batch ?
			       run_lanes(counter, nr_lanes, all_have_rows, true, RULES_TNT) :
			       run_lanes(counter, nr_lanes, all_have_rows, false, RULES_TNT);
	if (rules == RULES_ATOMS)
		return counter->batch ?
			       run_lanes(counter, nr_lanes, all_have_rows, true, RULES_ATOMS) :
			       run_lanes(counter, nr_lanes, all_have_rows, false, RULES_ATOMS);
	return counter->batch ? run_lanes(counter, nr_lanes, all_have_rows, true, RULES_DISTANCES) :
				run_lanes(counter, nr_lanes, all_have_rows, false, RULES_DISTANCES);
}

static __accelerated int run_accelerated(struct counter *counter, int nr_lanes)
{
	return run_by_rules(counter, nr_lanes, true);
}

static __attribute__((noinline)) int run_portably(struct counter *counter, int nr_lanes)
{
	return run_lanes(counter, nr_lanes, false, counter->batch, counter->worker->segment.rules);
}

/* A burst reaches only blocks that existed when it began, so one check of the rows is enough. */
static int run_burst(struct counter *counter, int nr_lanes)
{
	const struct flow *flow = counter->worker->flow;

	if (!cpu_is_accelerated() || flow->graph.nr_blocks > flow->last_row)
		return run_portably(counter, nr_lanes);
	return run_accelerated(counter, nr_lanes);
}

/* Identifies a lane's log by its return stack, since retire() may change the lane's index. */
static u32 log_of(const struct walker *walker)
{
	return walker->returns - walker->worker->returns;
}

static void make_room(struct counter *counter, struct lane *lane, const struct walker *walker)
{
	struct return_stack *returns = walker->returns;
	size_t depth = lane->top + 1 - returns->blocks.items;

	vec_reserve(&returns->blocks, depth + BURST + SLOT_TARGET);
	lane->bottom = returns->blocks.items;
	lane->top = lane->bottom + depth - 1;
	if (counter->batch) {
		__auto_type log = &counter->batch->lanes[log_of(walker)].log;

		vec_reserve(log, log->count + BURST);
		lane->log = log->items + log->count;
	}
}

static void count_path_refs(struct counter *counter, int nr_lanes)
{
	for (int i = 0; counter->batch && i < nr_lanes; i++) {
		__auto_type log = &counter->batch->lanes[log_of(&counter->walkers[i])].log;

		log->count = counter->lanes[i].log - log->items;
	}
}

/* Copies a running walker's position to its lane. */
static void leave_walker(struct counter *counter, struct lane *lane, const struct walker *walker)
{
	u32 log = log_of(walker);
	const struct segment *segment = &walker->worker->segment;
	struct burst burst = begin_burst(counter, segment->rules);

	*lane = (struct lane){
		.at = walker->at,
		.block = walker->block,
		.trace_event = walker->trace_event,
		.top = vec_last(&walker->returns->blocks),
	};
	lane->path = find_path(&burst, lane);
	if (has_distances(segment)) {
		lane->distance = &segment->distances.items[event_index(walker)];
		lane->left = *lane->distance - walker->travelled;
	}
	if (counter->batch)
		counter->ranges[log] = (struct path_ref_range){
			.lane = log,
			.first = counter->batch->lanes[log].log.count,
			.at = walker->at,
			.trace_event = event_index(walker),
		};
}

static bool enter_walker(const struct lane *lane, struct walker *walker)
{
	if (lane->distance)
		walker->travelled = *lane->distance - lane->left;
	walker->at = lane->at;
	walker->block = lane->block;
	walker->trace_event = lane->trace_event;
	walker->returns->blocks.count = lane->top + 1 - walker->returns->blocks.items;
	/*
	 * The block is NOWHERE if the path took its target from a control event, or popped an
	 * empty return stack.
	 */
	return walker_catch_up(walker);
}

/* What a lane has counted is not kept apart, so all will be counted again; see count_instructions(). */
static void abandon_interval(struct counter *counter, struct walker *walker)
{
	counter->worker->has_gap.items[counter->intervals[log_of(walker)]] = true;
	walker->state = WALKER_DONE;
	/* With gaps all over, the walker might as well take everything. */
	counter->has_given_up |= 2 * ++counter->nr_failures > counter->worker->intervals.count;
}

static void begin_interval(struct counter *counter, struct walker *walker)
{
	struct flow_worker *worker = counter->worker;
	u32 interval = counter->intervals[log_of(walker)] = counter->next_interval++;

	walker->last_entry = NULL;
	walker->doubted = 0;
	if (counter->batch)
		walker->batch = path_log_draft(worker, interval);
	if (worker->has_gap.items[interval] ||
	    (counter->batch && path_log_needs_steps(worker, interval)))
		walk_interval(walker, counter->result, interval);
	else
		walker_begin(walker, interval);
}

/* Walks until the path cache may work again, going on to the next interval if need be. */
static void walk_on(struct counter *counter, struct walker *walker,
		    const struct trace_event *past_trace_event, u32 past_at)
{
	for (;;) {
		while (walker->state == WALKER_DONE) {
			if (counter->next_interval == counter->worker->intervals.count ||
			    counter->has_given_up)
				return;
			begin_interval(counter, walker);
		}
		if (walker->state == WALKER_RUNNING && walker->block != NOWHERE &&
		    (walker->trace_event != past_trace_event || walker->at >= past_at))
			return;
		if (!walker_step(walker))
			abandon_interval(counter, walker);
	}
}

static void unstick(struct counter *counter, struct lane *lane, struct walker *walker)
{
	bool has_path = path_reach(lane->path) && path_reach(lane->path) != NO_PATH;

	if (counter->batch)
		walker->last_entry = path_log_list(walker->batch, counter->batch,
						   counter->ranges[log_of(walker)], lane->block);
	if (!enter_walker(lane, walker))
		abandon_interval(counter, walker);
	/* A known path fails only if a trace event falls within it, so walk past that event. */
	walk_on(counter, walker, lane->trace_event, has_path ? U32_MAX : lane->at + BIT_WIDTH);
	walker->last_entry = NULL;
	if (walker->state != WALKER_DONE)
		leave_walker(counter, lane, walker);
}

/* Moves the last lane into the place of one that has nothing left to do. */
static void retire(struct counter *counter, int lane, int last)
{
	counter->instructions += counter->walkers[lane].instructions;
	counter->walkers[lane] = counter->walkers[last];
	counter->lanes[lane] = counter->lanes[last];
}

static void run_intervals(struct counter *counter)
{
	struct flow_worker *worker = counter->worker;
	int nr_lanes = 0;

	while (nr_lanes < NR_LANES && counter->next_interval < worker->intervals.count &&
	       !counter->has_given_up) {
		struct walker *walker = &counter->walkers[nr_lanes];

		*walker = (struct walker){ worker, NULL, &worker->returns[nr_lanes],
					   .state = WALKER_DONE };
		walk_on(counter, walker, NULL, 0);
		if (walker->state == WALKER_DONE)
			counter->instructions += walker->instructions;
		else
			leave_walker(counter, &counter->lanes[nr_lanes++], walker);
	}
	while (nr_lanes && !counter->has_given_up) {
		int stuck;

		for (int i = 0; i < nr_lanes; i++)
			make_room(counter, &counter->lanes[i], &counter->walkers[i]);
		stuck = run_burst(counter, nr_lanes);
		count_path_refs(counter, nr_lanes);
		if (stuck == nr_lanes)
			continue;
		unstick(counter, &counter->lanes[stuck], &counter->walkers[stuck]);
		if (counter->walkers[stuck].state == WALKER_DONE)
			retire(counter, stuck, --nr_lanes);
	}
}

static void count_once(struct counter *counter, struct flow_worker *worker,
		       struct flow_batch *batch)
{
	*counter = (struct counter){ worker, batch,
				     .batch = worker->chunk->as_path_refs ? batch : NULL };
	for (int i = 0; i < NR_LANES; i++)
		batch->lanes[i].log.count = 0;
	batch->nr_logged = 0;
	batch->gaps.count = 0;
	run_intervals(counter);
}

/* If some intervals have gaps, a second round leaves those to the walker. */
bool count_instructions(struct flow_worker *worker, struct flow_batch *batch)
{
	struct counter counter;

	/*
	 * Without branch bits, every taken branch is a trace event, and cached
	 * paths would not help.
	 */
	if (has_distances(&worker->segment) && !worker->segment.end)
		return false;
	worker->has_gap.count = 0;
	vec_slot(&worker->has_gap, worker->intervals.count);
	count_once(&counter, worker, batch);
	if (counter.nr_failures && !counter.has_given_up)
		count_once(&counter, worker, batch);
	if (counter.nr_failures || counter.inferred_traits & ~worker->segment.inferred_traits)
		return false;
	batch->instructions = counter.instructions;
	if (counter.batch)
		path_log_join(worker, batch);
	return true;
}
