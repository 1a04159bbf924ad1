// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/image/overlay.h"

/* Fewer equal bytes between two changes count as changing too, which keeps the list short. */
#define MIN_STEADY_SIZE 16
/* Two versions that differ in more places count as different throughout. */
#define MAX_DIFFERENCES 32

static struct revision *add_revision(struct revisions *revisions, u64 start, u64 end, u64 time)
{
	size_t sequence = revisions->list.count;

	*vec_push(&revisions->list) = (struct revision){ start, end, time, .sequence = sequence };
	return vec_last(&revisions->list);
}

static void add_placement(struct overlay *overlay, struct mapping mapping, u64 time)
{
	struct mapping *copy = xmemdup(&mapping, sizeof(mapping), sizeof(mapping));

	add_revision(&overlay->placements, mapping.start, mapping.end, time)->mapping = copy;
}

void overlay_place(struct overlay *overlay, struct mapping mapping, u64 time)
{
	if (mapping.start == mapping.end)
		return;
	if (time)
		add_placement(overlay, mapping, time);
	else
		space_map(&overlay->base, mapping);
}

void overlay_patch(struct overlay *overlay, u64 address, const u8 *old_bytes, const u8 *new_bytes,
		   size_t size, u64 time)
{
	struct revision *patch = add_revision(&overlay->patches, address, address + size, time);

	patch->old_bytes = old_bytes;
	patch->new_bytes = new_bytes;
}

static int order_by_time(const void *left, const void *right)
{
	const struct revision *const *a = left, *const *b = right;

	return compare((*a)->time, (*b)->time) ?: compare((*a)->sequence, (*b)->sequence);
}

/* Returns the segment tree's leaf for @address, or 0. Halving a node's number gives its parent. */
static size_t leaf_of(const struct revisions *revisions, u64 address)
{
	size_t passed = vec_partition_point(&revisions->bounds, bound, *bound <= address);

	return passed ? revisions->bounds.count + passed - 1 : 0;
}

static void find_bounds(struct revisions *revisions)
{
	typeof(revisions->bounds) *bounds = &revisions->bounds;
	size_t count = 0;

	vec_for_each(revision, &revisions->list) {
		*vec_push(bounds) = revision->start;
		*vec_push(bounds) = revision->end;
	}
	vec_sort(bounds, order_u64);
	vec_for_each(bound, bounds)
		if (!count || *bound != bounds->items[count - 1])
			bounds->items[count++] = *bound;
	bounds->count = count;
}

static void build_tree(struct revisions *revisions)
{
	find_bounds(revisions);
	revisions->nodes = xcalloc(2 * revisions->bounds.count, sizeof(struct segment_node));
	vec_for_each(revision, &revisions->list) {
		size_t low = leaf_of(revisions, revision->start);
		size_t high = leaf_of(revisions, revision->end);

		for (; low < high; low = (low + 1) / 2, high /= 2) {
			if (low % 2)
				*vec_push(&revisions->nodes[low].by_time) = revision;
			if (high % 2)
				*vec_push(&revisions->nodes[high - 1].by_time) = revision;
		}
	}
	for (size_t i = 0; i < 2 * revisions->bounds.count; i++)
		vec_sort(&revisions->nodes[i].by_time, order_by_time);
}

static u64 known_end(const struct mapping *mapping)
{
	return mapping && mapping_known_size(mapping) ?
		       mapping->start + mapping_known_size(mapping) :
		       0;
}

static void find_best_known(struct segment_node *node)
{
	vec_for_each(placement, &node->by_time)
		if (known_end((*placement)->mapping) > known_end(node->best_known))
			node->best_known = (*placement)->mapping;
}

static void index_revisions(struct revisions *revisions)
{
	u64 reach = 0;

	vec_sort_by(&revisions->list, start);
	vec_for_each(revision, &revisions->list) {
		reach = max(reach, revision->end);
		revision->reach = reach;
	}
	build_tree(revisions);
}

static const u8 *bytes_at(const struct mapping *mapping, u64 address)
{
	return mapping->file->bytes.data + mapping->offset + (address - mapping->start);
}

/* A compiler patches a few bytes of a function, and the rest should stay on the fast path. */
static void mark_differences(struct overlay *overlay, const struct mapping *a,
			     const struct mapping *b, struct stretch common)
{
	const u8 *left = bytes_at(a, common.start), *right = bytes_at(b, common.start);
	size_t first = overlay->changing.count;

	for (u64 at = common.start; at < common.end; at++) {
		if (*left++ == *right++)
			continue;
		if (overlay->changing.count == first ||
		    at - vec_last(&overlay->changing)->end > MIN_STEADY_SIZE)
			vec_push(&overlay->changing)->start = at;
		vec_last(&overlay->changing)->end = at + 1;
		if (overlay->changing.count - first > MAX_DIFFERENCES) {
			overlay->changing.count = first;
			*vec_push(&overlay->changing) = common;
			return;
		}
	}
}

/* Each placement is compared with the earlier one that reaches furthest, and so with all of them. */
static void mark_overlaps(struct overlay *overlay, u64 *budget)
{
	const struct mapping *furthest = NULL;

	vec_for_each(placement, &overlay->placements.list) {
		const struct mapping *mapping = placement->mapping, *earlier = furthest;
		struct stretch common = { mapping->start,
					  earlier ? min(mapping->end, earlier->end) : 0 };

		if (!earlier || mapping->end >= earlier->end)
			furthest = mapping;
		if (common.start >= common.end)
			continue;
		*budget -= min(*budget, common.end - common.start);
		if (mapping->origin && mapping->origin == earlier->origin &&
		    min(known_end(mapping), known_end(earlier)) >= common.end && *budget)
			mark_differences(overlay, earlier, mapping, common);
		else
			*vec_push(&overlay->changing) = common;
	}
}

void overlay_finish(struct overlay *overlay, u64 *budget)
{
	struct stretch *last = NULL;
	size_t count = 0;

	space_for_each(mapping, &overlay->base)
		add_placement(overlay, *mapping, 0);
	space_free(&overlay->base);
	index_revisions(&overlay->placements);
	index_revisions(&overlay->patches);
	mark_overlaps(overlay, budget);
	vec_for_each(patch, &overlay->patches.list)
		if (patch->start < patch->end)
			*vec_push(&overlay->changing) =
				(struct stretch){ patch->start, patch->end };
	for (size_t i = 0; i < 2 * overlay->placements.bounds.count; i++)
		find_best_known(&overlay->placements.nodes[i]);

	vec_sort_by(&overlay->changing, start);
	vec_for_each(stretch, &overlay->changing) {
		if (last && stretch->start <= last->end) {
			last->end = max(last->end, stretch->end);
		} else {
			last = &overlay->changing.items[count++];
			*last = *stretch;
		}
	}
	overlay->changing.count = count;
}

static void revisions_free(struct revisions *revisions)
{
	for (size_t i = 0; i < 2 * revisions->bounds.count; i++)
		vec_free(&revisions->nodes[i].by_time);
	free(revisions->nodes);
	vec_free(&revisions->bounds);
	vec_free(&revisions->list);
}

void overlay_free(struct overlay *overlay)
{
	vec_for_each(placement, &overlay->placements.list)
		free(placement->mapping);
	space_free(&overlay->base);
	revisions_free(&overlay->placements);
	revisions_free(&overlay->patches);
	vec_free(&overlay->changing);
	vec_free(&overlay->spaces);
}

static bool is_before(const struct revision *a, const struct revision *b)
{
	return order_by_time(&a, &b) < 0;
}

struct neighbours {
	const struct revision *past;
	const struct revision *future;
};

/* The revisions of @address that are nearest to @time, of those within @period. */
static struct neighbours find_neighbours(const struct revisions *revisions, u64 address, u64 time,
					 struct period period)
{
	struct neighbours nearest = {};

	for (size_t node = leaf_of(revisions, address); node; node /= 2) {
		const typeof(revisions->nodes->by_time) *all = &revisions->nodes[node].by_time;
		size_t index = vec_partition_point(
			all, item, (*item)->time <= time && (*item)->time < period.until);
		const struct revision *past = index ? all->items[index - 1] : NULL;
		const struct revision *future = index < all->count ? all->items[index] : NULL;

		if (past && past->time >= period.from &&
		    (!nearest.past || is_before(nearest.past, past)))
			nearest.past = past;
		if (future && future->time < period.until &&
		    (!nearest.future || is_before(future, nearest.future)))
			nearest.future = future;
	}
	return nearest;
}

static void narrow(struct period *period, struct neighbours nearest)
{
	if (nearest.past)
		period->from = max(period->from, nearest.past->time);
	if (nearest.future)
		period->until = min(period->until, nearest.future->time);
}

struct mapping *overlay_find(const struct overlay *overlay, u64 address, u64 time,
			     struct period *period)
{
	const struct period always = { 0, U64_MAX };
	struct neighbours nearest = find_neighbours(&overlay->placements, address, time, always);
	const struct revision *placement = nearest.past ?: nearest.future;

	if (period) {
		*period = always;
		narrow(period, nearest);
	}
	return placement ? placement->mapping : NULL;
}

const struct mapping *overlay_find_code(const struct overlay *overlay, u64 address)
{
	const struct revisions *placements = &overlay->placements;

	for (size_t node = leaf_of(placements, address); node; node /= 2)
		if (address < known_end(placements->nodes[node].best_known))
			return placements->nodes[node].best_known;
	return NULL;
}

void overlay_apply_patches(const struct overlay *overlay, u64 address, u8 *bytes, size_t size,
			   u64 time, struct period *period)
{
	const struct period of_placement = *period;

	for (size_t i = 0; i < size; i++) {
		struct neighbours nearest =
			find_neighbours(&overlay->patches, address + i, time, of_placement);

		if (nearest.past)
			bytes[i] = nearest.past->new_bytes[address + i - nearest.past->start];
		else if (nearest.future)
			bytes[i] = nearest.future->old_bytes[address + i - nearest.future->start];
		narrow(period, nearest);
	}
}

u64 overlay_steady_size(const struct overlay *overlay, u64 address)
{
	size_t index = vec_partition_point(&overlay->changing, item, item->end <= address);

	if (index == overlay->changing.count)
		return U64_MAX;
	return max(overlay->changing.items[index].start, address) - address;
}

u64 overlay_unpatched_size(const struct overlay *overlay, u64 address)
{
	size_t index = vec_partition_point(&overlay->patches.list, item, item->reach <= address);

	if (index == overlay->patches.list.count)
		return U64_MAX;
	return max(overlay->patches.list.items[index].start, address) - address;
}
