// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/iter/open-calls.h"
#include "lib/stack/fast-path.h"

/* Passing one path to the stacks on its own costs as much as passing this many in a row. */
#define COST_OF_HANDING_OVER 8
/* No block has this number. */
#define NO_RETURN U32_MAX
/*
 * A flag in a call's return block: the same path made a tail call first. That outlasts the call, so
 * the path cannot be dropped when the call returns.
 */
#define AFTER_TAIL_CALL (1U << 31)

enum effect_flags {
	EFFECT_HELD = BIT(0), /* it leaves a call open, or makes a tail call */
	EFFECT_KNOWN = BIT(1),
	/*
	 * The path ends in an indirect call, or an indirect jump. It is ordinary only if the target
	 * begins a function or, for a jump, is in the same function.
	 */
	EFFECT_TO_ENTRY = BIT(2),
	EFFECT_JUMPS = BIT(3),
	EFFECT_RETURNS = BIT(4), /* it returns from a call that an earlier path made */
};

/* The net effect of a cached path on the stack. Its flags are 0 if it is unknown or unusual. */
struct path_effect {
	/* Where its open call returns to; if there is none, the block of its last edge. */
	u32 block;
	u16 instructions;
	u8 flags;
	s8 depth; /* the change: 1, 0 or -1 */
};

/* A call that is open in the held paths. */
struct held_call {
	u32 returns_to;
	u32 nr_before; /* how many paths were held before it */
};

/*
 * A "place" in a run packs two numbers: the index of a path reference in the low half, and the
 * instructions before that path in the high half.
 */
static u32 index_of(u64 place)
{
	return place;
}

static u32 instructions_before(u64 place)
{
	return place >> 32;
}

static bool stays_in_function(const struct stacks *stacks, u32 from, u32 to)
{
	const struct target *targets = stacks->targets;

	return !targets[to].entry && targets[to].extent &&
	       targets[to].extent == targets[from].extent;
}

/* The calls that are open at some point within a path, by the blocks that they return to. */
struct inner_calls {
	u32 returns_to[MAX_HOPS];
	u32 count;
};

/* Returns @flags with the edge's effect added, or 0 if the edge is not known to be ordinary. */
static u8 add_edge(const struct stacks *stacks, const struct call_edge *edge, u32 to, u8 flags,
		   struct inner_calls *open)
{
	switch (edge->kind) {
	case CALL_EDGE_CALL:
		open->returns_to[open->count++] = edge->returns_to;
		if (!edge->returns_to || (to && !stacks->targets[to].entry))
			return 0;
		return to ? flags : flags | EFFECT_TO_ENTRY;
	case CALL_EDGE_RETURN:
		if (open->count)
			return to == open->returns_to[--open->count] ? flags : 0;
		return edge->to ? 0 : flags | EFFECT_RETURNS;
	case CALL_EDGE_JUMP:
		if (!to)
			return flags | EFFECT_JUMPS;
		if (stays_in_function(stacks, edge->from, to))
			return flags;
		if (!stacks->targets[to].entry)
			return 0;
		return open->count ? flags : flags | EFFECT_HELD;
	default:
		return 0;
	}
}

/* Works out a path's effect. The stacks must have taken it once, so that its summary exists. */
static struct path_effect learn(const struct stacks *stacks, const struct path_ref_run *run,
				u32 path_ref)
{
	const struct cached_path *path =
		&stacks->timeline->flow.path_cache[path_ref_index(path_ref)];
	const struct path_summary *summary = summary_of(run->summaries, path_ref);
	u32 next =
		path->to_target || is_versioned(&stacks->blocks[path->next]) ? NOWHERE : path->next;
	struct path_effect effect = { .instructions = summary_instructions(summary),
				      .flags = EFFECT_KNOWN };
	struct inner_calls open;

	open.count = 0;
	for (const struct call_edge *edge = summary->edges;
	     edge < summary->edges + summary->nr_edges && effect.flags; edge++)
		effect.flags = add_edge(stacks, edge, edge->to ?: next, effect.flags, &open);
	if (!effect.flags || open.count > 1)
		return (struct path_effect){};
	if (open.count) {
		effect.block =
			*open.returns_to | (effect.flags & EFFECT_HELD ? AFTER_TAIL_CALL : 0);
		effect.flags |= EFFECT_HELD;
	} else if (summary->nr_edges) {
		effect.block = summary->edges[summary->nr_edges - 1].from;
	}
	effect.depth = (s8)(effect.flags & EFFECT_RETURNS ? -1 : (int)open.count);
	return effect;
}

/* Returns the flags of a path that ends in an indirect branch, given its target this time. */
static u32 with_target(const struct stacks *stacks, const struct path_ref_run *run,
		       const u32 *path_ref, const struct path_effect *effect)
{
	u32 to = path_ref_block(path_ref[1]), from = effect->block;

	if (stacks->targets[to].entry)
		return effect->flags | EFFECT_HELD;
	if (effect->depth) {
		const struct path_summary *summary = summary_of(run->summaries, *path_ref);

		from = summary->nr_edges ? summary->edges[summary->nr_edges - 1].from : NOWHERE;
	}
	return effect->flags & EFFECT_JUMPS && stays_in_function(stacks, from, to) ? effect->flags :
										     0;
}

/* Advances the time and the instruction count to @position, without changing any frame. */
static void pass(struct stacks *stacks, struct moment *now, const struct path_ref_run *run,
		 u64 position)
{
	u64 instructions = position - now->position;

	time_cursor_seek(run->cursor, now, position);
	stack_at(stacks, now)->counters.instructions += instructions;
}

/* Gives the stacks @count path references in a row. The run began at the position @start. */
static void hand_over(struct stacks *stacks, struct moment *now, const struct path_ref_run *run,
		      u64 start, u64 place, size_t count)
{
	struct path_ref_run part = *run;

	part.first += index_of(place);
	part.end = part.first + count;
	pass(stacks, now, run, start + instructions_before(place));
	stacks_take_path_refs(&stacks->view, now, &part);
}

/*
 * Scans ordinary paths from @place on. Those that change the stack are added to calls->held, and
 * removed again when their call returns. Stops at the first unusual path, and stores its place
 * after the held ones. Returns how many are held.
 *
 * The loop avoids branches, because they would follow the traced program's and be mispredicted.
 */
static __attribute__((noinline)) size_t hold_plain(const struct open_calls *calls,
						   const struct stacks *stacks,
						   const struct path_ref_run *run, u64 place)
{
	const u32 *path_ref = run->first + index_of(place), *end = run->end;
	const struct path_effect *effects = calls->effects;
	struct held_call *top = calls->calls.items;
	u64 *held = calls->held.items;
	u32 count = 0;

	*top = (struct held_call){ .returns_to = NO_RETURN };
	for (; path_ref < end; path_ref++) {
		const struct path_effect *effect = &effects[path_ref_index(*path_ref)];
		u32 to = path_ref_block(path_ref[1]), flags = effect->flags;
		u32 returns = (s32)effect->depth >> 8, nr_before = top->nr_before;

		if (unlikely(flags & (EFFECT_TO_ENTRY | EFFECT_JUMPS)))
			flags = with_target(stacks, run, path_ref, effect);
		if (unlikely(!flags || (top->returns_to ^ to) & returns)) {
			if (!flags || top->returns_to != (to | AFTER_TAIL_CALL))
				break;
			/* Both the call and its return are held, and what came between is dropped. */
			count = nr_before + 1;
			nr_before = count + 1;
		}
		held[count] = place;
		top[1].returns_to = effect->block;
		top[1].nr_before = count;
		top += effect->depth;
		count += flags & EFFECT_HELD;
		count ^= (count ^ nr_before) & returns;
		place += (u64)effect->instructions << 32 | 1;
	}
	held[count] = place;
	return count;
}

void open_calls_take(struct open_calls *calls, struct stacks *stacks, struct moment *now,
		     const struct path_ref_run *run)
{
	u32 end = run->end - run->first;
	u64 start = now->position, last = 0;

	if (!calls->effects) {
		/* Each path has two references. */
		size_t each = sizeof(struct path_effect) / 2;

		calls->effects = reserve_by_path_ref(&stacks->timeline->flow, each);
		calls->effects_size = size_by_path_ref(&stacks->timeline->flow, each);
	}
	vec_reserve(&calls->held, end + 1);
	vec_reserve(&calls->calls, end + 2);
	/* The stacks always get the first path, which tells them where the thread is now. */
	while (index_of(last) < end) {
		u32 path_ref = run->first[index_of(last)], passed;
		struct path_effect *effect = &calls->effects[path_ref_index(path_ref)];
		const u64 *held = calls->held.items;
		size_t count;
		u64 next;

		hand_over(stacks, now, run, start, last, 1);
		if (!effect->flags)
			*effect = learn(stacks, run, path_ref);
		next = (now->position - start) << 32 | (index_of(last) + 1);
		count = hold_plain(calls, stacks, run, next);
		last = held[count];
		passed = index_of(last) - index_of(next);
		if (count * COST_OF_HANDING_OVER > passed)
			hand_over(stacks, now, run, start, next, passed);
		else
			for (size_t i = 0; i < count; i++)
				hand_over(stacks, now, run, start, held[i], 1);
	}
	pass(stacks, now, run, start + instructions_before(last));
}

void open_calls_free(struct open_calls *calls)
{
	if (calls->effects)
		unreserve(calls->effects, calls->effects_size);
	vec_free(&calls->held);
	vec_free(&calls->calls);
}
