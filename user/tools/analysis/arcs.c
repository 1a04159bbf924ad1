// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/arcs.h"

#define FIRST_CAPACITY 4

struct arc_slot {
	u32 way; /* 0 in a free one */
	u32 id;
};

struct arc_table {
	u32 count;
	u32 capacity; /* a power of two */
	struct arc_slot slots[];
};

/* By arc.taken. A call is always taken, which leaves the first to the entry that it leads to. */
struct recent_ways {
	struct {
		size_t target; /* the function, or else the outcome */
		u32 way;
	} ways[2];
};

/* Blocks are cut wherever an event falls, so a branch is known by its place. */
static u32 number_way(struct arcs *arcs, struct stacks *stacks, const struct arc *arc, u64 outcome)
{
	struct place place = place_in_block(&stacks->functions.names, arc->block, 0);
	u64 key[] = { arc->kind, (size_t)arc->function, (size_t)place.symbol,
		      place.offset + stacks->blocks[arc->block].size, outcome };
	void **number = table_slot(&arcs->ways, key, sizeof(key));

	*number = *number ?: (void *)arcs->ways.count;
	return (size_t)*number;
}

static u32 way_of(struct arcs *arcs, struct stacks *stacks, const struct arc *arc, u64 outcome)
{
	__auto_type recent = &vec_slot(&arcs->recent, arc->block)->ways[arc->taken];
	size_t target = (size_t)arc->function ?: outcome;

	if (unlikely(arc->kind >= ARC_INTERRUPT))
		return number_way(arcs, stacks, arc, outcome);
	if (unlikely(!recent->way || recent->target != target)) {
		recent->target = target;
		recent->way = number_way(arcs, stacks, arc, outcome);
	}
	return recent->way;
}

static struct arc_slot *probe(struct arc_table *table, u32 way)
{
	for (u32 i = way * GOLDEN_RATIO_64 >> 32;; i++) {
		struct arc_slot *slot = &table->slots[i & (table->capacity - 1)];

		if (slot->way == way || !slot->way)
			return slot;
	}
}

/* Takes over @old, which may be NULL. */
static struct arc_table *grow(struct arc_table *old)
{
	u32 capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
	struct arc_table *table = xcalloc(1, sizeof(*table) + capacity * sizeof(struct arc_slot));

	table->capacity = capacity;
	table->count = old ? old->count : 0;
	for (u32 i = 0; old && i < old->capacity; i++)
		if (old->slots[i].way)
			*probe(table, old->slots[i].way) = old->slots[i];
	free(old);
	return table;
}

static u32 add_arc(struct arcs *arcs, struct arc_table **table, const struct arc *model, u32 way)
{
	struct arc *arc;

	if (!*table || 4 * ((*table)->count + 1) > 3 * (*table)->capacity)
		*table = grow(*table);
	(*table)->count++;
	*probe(*table, way) = (struct arc_slot){ way, arcs->count };
	if (arcs->count % ARCS_PER_PAGE == 0)
		*vec_push(&arcs->pages) = xcalloc(ARCS_PER_PAGE, sizeof(*arc));
	arc = (struct arc *)arc_at(arcs, arcs->count);
	*arc = *model;
	return arc->id = arcs->count++;
}

u32 arcs_find(struct arcs *arcs, struct stacks *stacks, const struct arc *model, u64 outcome)
{
	struct arc_table **table =
		model->context ? &((struct arc *)model->context)->inner : &arcs->outermost;
	u32 way = way_of(arcs, stacks, model, outcome);
	const struct arc_slot *slot = *table ? probe(*table, way) : NULL;

	return likely(slot && slot->way) ? slot->id : add_arc(arcs, table, model, way);
}

void arcs_free(struct arcs *arcs)
{
	for (u32 id = 0; id < arcs->count; id++)
		free(arc_at(arcs, id)->inner);
	vec_for_each(page, &arcs->pages)
		free(*page);
	vec_free(&arcs->pages);
	vec_free(&arcs->recent);
	table_free(&arcs->ways, NULL);
	free(arcs->outermost);
}
