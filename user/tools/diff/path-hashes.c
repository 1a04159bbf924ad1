// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/diff/identities.h"

/* Calls within one cached path are seldom nested more deeply. */
#define MAX_NESTING 8

/* The flags of an extent. */
#define EXTENT_KNOWN	1
#define EXTENT_NAMED	2 /* in the rest of a file, only a stack knows which function runs */
#define EXTENT_COMPARED 4

_Static_assert(sizeof(struct path_hash) < SUMMARY_ALIGNMENT, "summaries are counted by cache line");

/* The state of a walk over a new path. */
struct learner {
	struct run *run;
	struct functions *functions; /* the summaries' own */
	struct path_hash *whole;
	u32 extent; /* that runs */
	bool is_unusual;
	int depth;
	u32 returns_to[MAX_NESTING];
};

static void go_to(struct learner *learner, u32 block)
{
	struct id_map *extents = &learner->run->paths.extents;
	u64 address = (size_t)extent_of(learner->functions, block);
	u64 *known = id_map_slot(extents, address | 1, address >> 32);

	if (!*known) {
		struct place place = place_in_block(&learner->functions->names, block, 0);

		*known = EXTENT_KNOWN;
		if (place_in_extent(learner->functions, block).named)
			*known |= EXTENT_NAMED;
		if (is_compared_code(learner->run, block, place))
			*known |= EXTENT_COMPARED;
	}
	learner->extent = *known;
	learner->is_unusual |= !(*known & EXTENT_NAMED);
}

static void add_moves(struct learner *learner, u64 hash, u32 count)
{
	struct path_hash *whole = learner->whole;

	if (moves_in(whole->counts) + count > MAX_PATH_MOVES) {
		learner->is_unusual = true;
		return;
	}
	whole->hash = hash_extend(whole->hash, learner->run->paths.factors[count], hash);
	whole->counts += count;
}

static void add_part(struct learner *learner, struct path_part part)
{
	if (!(learner->extent & EXTENT_COMPARED))
		return;
	add_moves(learner, part.hash, part.nr_moves);
	learner->whole->counts += (u32)part.nr_moves << BRANCHES_SHIFT;
}

static bool take_return(struct learner *learner, u32 to)
{
	if (--learner->depth < 0)
		return to == NOWHERE;
	learner->whole->is_open_ended = to == NOWHERE;
	learner->whole->returns_to = learner->returns_to[learner->depth];
	/* There is room for only one return address: that of this return, or of an open call. */
	return to == NOWHERE ? !learner->depth : to == learner->returns_to[learner->depth];
}

/* Returns false if the edge is unusual. */
static bool take_edge(struct learner *learner, const struct call_edge *edge, u32 to)
{
	if (edge->kind == CALL_EDGE_RETURN)
		return take_return(learner, to);
	if (edge->kind == CALL_EDGE_OTHER || learner->depth == MAX_NESTING)
		return false;
	learner->whole->is_open_ended = to == NOWHERE;
	if (edge->kind != CALL_EDGE_CALL) {
		learner->whole->makes_tail_call |= to != NOWHERE && !learner->depth;
		return true;
	}
	learner->returns_to[learner->depth++] = edge->returns_to;
	return !leaves_extent(learner->functions, edge->from, edge->returns_to);
}

static void add_edge(struct learner *learner, const struct call_edge *edge, u32 to)
{
	struct names *names = &learner->functions->names;

	learner->is_unusual = learner->is_unusual || !take_edge(learner, edge, to);
	if (learner->is_unusual)
		return;
	if (to == NOWHERE) {
		/* What stretches.c needs to know of an edge whose target varies. */
		learner->whole->ends_compared = learner->extent & EXTENT_COMPARED;
		end_identity(learner->run, names, edge->from);
		return;
	}
	go_to(learner, to);
	if (edge->kind != CALL_EDGE_RETURN && learner->extent & EXTENT_COMPARED)
		add_moves(learner,
			  hash_add(0, entry_identity(start_identity(learner->run, names, to))), 1);
}

static void hash_parts(struct learner *learner, struct path_summary *summary,
		       const struct path_steps *path)
{
	const struct block *blocks = learner->functions->names.graph->blocks;
	struct path_hash *whole = learner->whole;
	u32 instructions = 0, edge = 0;
	struct path_part part = {};

	for (const struct step *step = path->steps; step < path->steps + path->count; step++) {
		const struct block *block = &blocks[step->block];

		instructions += block->nr_instructions;
		whole->has_system_call |= block->kind == BRANCH_FAR_CALL;
		whole->ends_indirectly =
			block->kind != BRANCH_CONDITIONAL && is_decision(block->kind);
		if (block->kind == BRANCH_CONDITIONAL) {
			u64 identity = branch_identity(learner->run, &learner->functions->names,
						       step->block, step->taken, NOWHERE);

			part.hash = hash_add(part.hash, identity) % DIGEST_PRIME;
			part.nr_moves++;
		}
		if (edge == summary->nr_edges || summary->edges[edge].instructions != instructions)
			continue;
		edge_extras(summary, struct path_part)[edge] = part;
		add_part(learner, part);
		add_edge(learner, &summary->edges[edge],
			 edge_target(summary, &summary->edges[edge]));
		edge++;
		part = (struct path_part){};
	}
	whole->last_part = part;
	add_part(learner, part);
}

static void learn(struct path_extras *extras, struct path_summaries *summaries,
		  struct path_summary *summary, const struct path_steps *path)
{
	struct run *run = container_of(extras, struct run, paths.extras);
	struct path_hash *whole = path_extra(summary, struct path_hash);
	u32 first = path->steps->block;
	struct learner learner = { run, &summaries->functions, .whole = whole };

	if (!run->paths.extents.count)
		run_reserve_blocks(run);
	/* Any path may follow one whose last target varies. */
	start_identity(run, &summaries->functions.names, first);
	go_to(&learner, first);
	whole->next = path->next;
	hash_parts(&learner, summary, path);
	if (learner.depth > 0)
		whole->returns_to = learner.returns_to[0];
	whole->depth_change = learner.depth;
	whole->makes_tail_call &= learner.depth >= 0;
	whole->state = PATH_UNSURE;
	if (learner.is_unusual || learner.depth > 1 || whole->has_system_call ||
	    (whole->ends_indirectly && !whole->is_open_ended))
		whole->state = PATH_UNUSUAL;
}

static struct function_facts *facts_at(struct run *run, u32 block)
{
	return facts_in(run, COMMON_ACCOUNT, function_at(&run->stacks.functions, block));
}

static void tally_path(struct run *run, const struct path_summary *summary, u64 count)
{
	struct function_facts *facts = facts_at(run, summary->path >> PATH_BITS);
	u32 done = 0;

	for (const struct call_edge *edge = summary->edges;
	     edge < summary->edges + summary->nr_edges; edge++) {
		bool is_compared = facts->treatment & TREAT_COMPARED;

		facts->tally.instructions += is_compared * count * (edge->instructions - done);
		done = edge->instructions;
		if (edge_target(summary, edge) == NOWHERE)
			return;
		facts = facts_at(run, edge_target(summary, edge));
		if (edge->kind != CALL_EDGE_RETURN &&
		    (is_compared || facts->treatment & TREAT_COMPARED))
			facts->tally.calls += count;
	}
	if (facts->treatment & TREAT_COMPARED)
		facts->tally.instructions += count * ((u32)summary->totals - done);
}

void run_tally_paths(struct run *run)
{
	const struct path_hashes *paths = &run->paths;

	if (!paths->counts)
		return;
	for (size_t offset = sizeof(struct path_hash); offset < paths->summaries->used;
	     offset += SUMMARY_ALIGNMENT)
		if (paths->counts[offset / SUMMARY_ALIGNMENT])
			tally_path(run, (const void *)(paths->summaries->memory + offset),
				   paths->counts[offset / SUMMARY_ALIGNMENT]);
	for (u32 block = 0; block < paths->indirect_calls.count; block++)
		if (paths->indirect_calls.items[block])
			facts_at(run, block)->tally.calls += paths->indirect_calls.items[block];
}

/* Returns the next power after those. */
static u64 list_powers(u64 *powers, u64 base)
{
	u64 power = 1;

	for (size_t i = 0; i < NR_FACTORS; i++) {
		powers[i] = power;
		power = hash_extend(power, base, 0) % DIGEST_PRIME;
	}
	return power;
}

void path_hashes_init(struct path_hashes *paths)
{
	paths->extras = (struct path_extras){ .path_size = sizeof(struct path_hash),
					      .edge_size = sizeof(struct path_part),
					      .learn = learn };
	list_powers(paths->large_factors, list_powers(paths->factors, DIGEST_BASE));
}

void path_hashes_begin_counts(struct path_hashes *paths, const struct path_summaries *summaries)
{
	paths->summaries = summaries;
	paths->counts_size = summaries->size / SUMMARY_ALIGNMENT * sizeof(*paths->counts);
	paths->counts = xreserve(paths->counts_size);
}

void path_hashes_free(struct path_hashes *paths)
{
	if (paths->counts)
		unreserve(paths->counts, paths->counts_size);
	free(paths->scratch);
	paths->counts = paths->scratch = NULL;
	id_map_free(&paths->extents);
	vec_free(&paths->indirect_calls);
}
