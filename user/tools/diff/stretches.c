// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The paths of a run are taken in "rows", each up to the next path that is not plain. The calls that
 * are still open at its end then cut a row into stretches.
 *
 * Whether a path calls or returns follows the traced program, so branches on that would be
 * mispredicted all the time. The loop here does the same stores for every path instead.
 */
#include "lib/base/cpu.h"
#include "tools/diff/identities.h"
#include "tools/diff/stretches.h"

/* No block has this number. */
#define NO_RETURN U32_MAX
/* Fewer paths are taken more quickly one by one. */
#define MIN_STRETCH 3

_Static_assert((MAX_PATH_MOVES + 2) * MAX_RUN_LENGTH < BIT(BRANCHES_SHIFT),
	       "a row's moves must fit");

/* The sums over the paths before some path of a row. */
struct prefix {
	u64 hash;
	u32 counts;
};

/* A call that has not returned yet. */
struct level {
	u32 returns_to;
	u32 path; /* the index of the one that made it */
};

/* A path that has made a tail call. */
struct tail_call {
	u32 path;
	const struct level *level;
};

/* One thread's state. It is that of one row of plain paths, except for the first three. */
struct hasher {
	const struct run *run;
	struct stretches *stretches;
	const struct path_ref_run *refs;
	u32 depth;
	u32 nr_tail_calls;
	u32 nr_callees;
	u32 next_callee; /* that is in no stretch yet */
	struct prefix prefixes[MAX_RUN_LENGTH + 1];
	struct level levels[MAX_RUN_LENGTH + 1];
	struct tail_call tail_calls[MAX_RUN_LENGTH + 1];
	u32 indirect_calls[MAX_RUN_LENGTH]; /* the paths that end with one that counts */
};

/* Whether the views' thread has found all the functions that the path enters to be ordinary. */
static bool enters_known_functions(const struct run *run, const struct path_summary *summary)
{
	for (const struct call_edge *edge = summary->edges;
	     edge < summary->edges + summary->nr_edges; edge++) {
		u32 to = edge_target(summary, edge);

		if (edge->kind != CALL_EDGE_RETURN && to != NOWHERE && !run->blocks[to].entry)
			return false;
	}
	return true;
}

/* Returns whether the path is plain or open-ended, once it has looked at an unsure one again. */
static bool settle(const struct run *run, const struct path_summary *summary)
{
	struct path_hash *whole = path_extra(summary, struct path_hash);
	u8 state = atomic_load_explicit(&whole->state, memory_order_relaxed);

	if (likely(state != PATH_UNSURE) || !enters_known_functions(run, summary))
		return state < PATH_UNSURE;
	state = whole->is_open_ended ? PATH_OPEN_ENDED : PATH_PLAIN;
	atomic_store_explicit(&whole->state, state, memory_order_relaxed);
	return true;
}

static void add_move(struct prefix *sums, u64 identity, bool is_branch)
{
	sums->hash = hash_add(sums->hash, identity);
	sums->counts += 1 + (is_branch << BRANCHES_SHIFT);
}

enum ending {
	ENDING_UNUSUAL,
	ENDING_PLAIN,
	ENDING_TAIL_CALL,
};

/* Adds the last call edge of an open-ended path to the sums after it. */
static enum ending take_ending(struct hasher *hasher, const struct path_summary *summary, u32 index)
{
	const struct path_hash *whole = path_extra(summary, struct path_hash);
	const struct call_edge *edge = &summary->edges[summary->nr_edges - 1];
	const struct path_ref *next = hasher->refs->first + index + 1;
	const struct shared_block *source = &hasher->run->blocks[edge->from];
	const struct shared_block *target = &hasher->run->blocks[next->block];
	struct prefix *sums = &hasher->prefixes[index + 1];
	u8 entry = target->entry;

	if (edge->kind == CALL_EDGE_RETURN)
		return next->block == whole->returns_to ? ENDING_PLAIN : ENDING_UNUSUAL;
	if (whole->ends_indirectly && whole->ends_compared)
		add_move(sums, indirect_identity(source->branch, target->start), true);
	if (summary->jump_extent == summary_of(hasher->refs->summaries, next)->extent)
		return ENDING_PLAIN;
	if (unlikely(!entry))
		return ENDING_UNUSUAL;
	if (entry & TREAT_COMPARED)
		add_move(sums, entry_identity(target->start), false);
	if (whole->ends_compared || entry & TREAT_COMPARED)
		hasher->indirect_calls[hasher->nr_callees++] = index;
	return edge->kind == CALL_EDGE_CALL ? ENDING_PLAIN : ENDING_TAIL_CALL;
}

/* The shift makes a mask of all ones for a path that returns, and of none for any other. */
static __always_inline bool returns_astray(const struct level *top, const struct path_hash *whole,
					   const struct path_ref *ref)
{
	return (top->returns_to ^ ref[1].block) & whole->depth_change >> 7;
}

static __always_inline struct prefix add_path(struct prefix sums, const u64 *factors,
					      const struct path_hash *whole)
{
	return (struct prefix){ hash_extend(sums.hash, factors[(u8)whole->counts], whole->hash),
				sums.counts + whole->counts };
}

static __always_inline struct level *change_depth(struct level *top, const struct path_hash *whole,
						  u32 index)
{
	top[1] = (struct level){ whole->returns_to, index };
	return top + whole->depth_change;
}

/* Returns the index of the first path from @index on that is not plain, or @end. */
static __always_inline size_t take_plain_paths(struct hasher *hasher, size_t index, size_t end)
{
	const char *summaries = hasher->refs->summaries->memory;
	const struct path_ref *ref = hasher->refs->first + index;
	const u64 *factors = hasher->run->paths.factors;
	struct level *top = hasher->levels + hasher->depth;
	struct prefix *prefix = hasher->prefixes + index, sums = *prefix;
	struct tail_call *tail = hasher->tail_calls + hasher->nr_tail_calls;

	for (; index < end; index++, ref++) {
		const struct path_hash *whole =
			(const struct path_hash *)(summaries + ref->summary) - 1;

		__builtin_prefetch(summaries + ref[PREFETCH_REFS].summary - 1);
		if (unlikely(atomic_load_explicit(&whole->state, memory_order_relaxed) !=
				     PATH_PLAIN ||
			     returns_astray(top, whole, ref)))
			break;
		*++prefix = sums = add_path(sums, factors, whole);
		*tail = (struct tail_call){ index, top };
		tail += whole->makes_tail_call;
		top = change_depth(top, whole, index);
	}
	hasher->nr_tail_calls = tail - hasher->tail_calls;
	hasher->depth = top - hasher->levels;
	return index;
}

static __accelerated size_t take_accelerated(struct hasher *hasher, size_t index, size_t end)
{
	return take_plain_paths(hasher, index, end);
}

static __attribute__((noinline)) size_t take_portably(struct hasher *hasher, size_t index,
						      size_t end)
{
	return take_plain_paths(hasher, index, end);
}

/* Returns false if the path is for the views' thread. */
static bool take_other_path(struct hasher *hasher, u32 index)
{
	const struct path_ref *ref = hasher->refs->first + index;
	const struct path_summary *summary = summary_of(hasher->refs->summaries, ref);
	const struct path_hash *whole = path_extra(summary, struct path_hash);
	struct level *top = hasher->levels + hasher->depth;
	enum ending ending = ENDING_PLAIN;

	if (!settle(hasher->run, summary) || returns_astray(top, whole, ref))
		return false;
	hasher->prefixes[index + 1] =
		add_path(hasher->prefixes[index], hasher->run->paths.factors, whole);
	if (whole->is_open_ended)
		ending = take_ending(hasher, summary, index);
	if (ending == ENDING_UNUSUAL)
		return false;
	if (whole->makes_tail_call || (ending == ENDING_TAIL_CALL && !whole->depth_change))
		hasher->tail_calls[hasher->nr_tail_calls++] = (struct tail_call){ index, top };
	hasher->depth = change_depth(top, whole, index) - hasher->levels;
	return true;
}

/* Its hash is that of the prefix up to @end, less that up to @first shifted past its own moves. */
static void add_stretch(struct hasher *hasher, u32 first, u32 end, bool returns)
{
	const struct prefix *before = &hasher->prefixes[first], *after = &hasher->prefixes[end];
	struct stretches *stretches = hasher->stretches;
	struct hashed_stretch stretch = { .counts = after->counts - before->counts,
					  .first = first,
					  .end = end,
					  .first_callee = stretches->callees.count,
					  .returns = returns };

	if (end - first < MIN_STRETCH)
		return;
	for (; hasher->next_callee < hasher->nr_callees; hasher->next_callee++) {
		u32 path = hasher->indirect_calls[hasher->next_callee];

		if (path >= end)
			break;
		if (path >= first)
			*vec_push(&stretches->callees) = hasher->refs->first[path + 1].block;
	}
	stretch.end_callee = stretches->callees.count;
	stretch.factor = factor_for(&hasher->run->paths, moves_in(stretch.counts));
	stretch.hash = hash_extend(DIGEST_PRIME - before->hash % DIGEST_PRIME, stretch.factor,
				   after->hash);
	*vec_push(&stretches->list) = stretch;
}

static bool leaves_call_open(const struct path_ref_run *refs, u32 index)
{
	const struct path_summary *summary = summary_of(refs->summaries, refs->first + index);

	return path_extra(summary, struct path_hash)->depth_change > 0;
}

/* The real stack needs the frames that are still open, so the paths that made them cut the row. */
static void add_stretches(struct hasher *hasher, u32 first, u32 end)
{
	const struct tail_call *tail = hasher->tail_calls;
	const struct tail_call *last = tail + hasher->nr_tail_calls;

	for (u32 depth = 0; depth <= hasher->depth; depth++) {
		u32 call = depth < hasher->depth ? hasher->levels[depth + 1].path : end;
		bool returns = false;

		for (; tail < last && tail->path < call; tail++) {
			if (tail->level != &hasher->levels[depth] || tail->path < first)
				continue;
			add_stretch(hasher, first, tail->path, returns);
			first = tail->path + 1;
			returns = leaves_call_open(hasher->refs, tail->path);
		}
		add_stretch(hasher, first, call, returns);
		first = call + 1;
	}
}

void stretches_find(struct stretches *stretches, const struct run *run, void *scratch,
		    const struct path_ref_run *refs, u32 first, u32 end)
{
	__auto_type take = cpu_is_accelerated() ? take_accelerated : take_portably;
	struct hasher *hasher = scratch;

	hasher->run = run;
	hasher->stretches = stretches;
	hasher->refs = refs;
	hasher->levels->returns_to = NO_RETURN;
	for (u32 index = first; index < end; first = ++index) {
		hasher->depth = hasher->nr_tail_calls = 0;
		hasher->nr_callees = hasher->next_callee = 0;
		hasher->prefixes[index] = (struct prefix){};
		while ((index = take(hasher, index, end)) < end && take_other_path(hasher, index))
			index++;
		add_stretches(hasher, first, index);
	}
}

static void add_run(struct view *view, void *scratch, void *partial, struct moment *now,
		    const struct path_ref_run *refs)
{
	struct stretches *stretches = partial;

	/* The block after the last path may begin none, and then nothing is known of it. */
	stretches_find(stretches, container_of(view, struct run, stacks.view), scratch, refs, 0,
		       refs->end - refs->first - 1);
	*vec_push(&stretches->first_of_run) = stretches->list.count;
}

static bool begin_chunk(struct view *view, void *partial)
{
	struct stretches *stretches = partial;

	stretches->list.count = stretches->first_of_run.count = stretches->callees.count = 0;
	*vec_push(&stretches->first_of_run) = 0;
	return true;
}

static void free_hasher(void *hasher)
{
}

void stretches_free(void *pointer)
{
	struct stretches *stretches = pointer;

	vec_free(&stretches->list);
	vec_free(&stretches->first_of_run);
	vec_free(&stretches->callees);
}

const struct chunk_view stretches_by_chunk = {
	.scratch_size = sizeof(struct hasher),
	.partial_size = sizeof(struct stretches),
	.begin = begin_chunk,
	.path_refs = add_run,
	.free_scratch = free_hasher,
	.free_partial = stretches_free,
};
