// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "image/overlay.h"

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

/* For revisions and stretches, which both begin with their start. */
static int order_by_start(const void *left, const void *right)
{
	return compare(*(const u64 *)left, *(const u64 *)right);
}

/* With @all, each revision makes its addresses change; otherwise only where it meets another. */
static void index_revisions(struct overlay *overlay, struct revisions *revisions, bool all)
{
	u64 reach = 0;

	vec_sort(&revisions->list, order_by_start);
	vec_for_each(revision, &revisions->list) {
		struct stretch changing = { revision->start,
					    all ? revision->end : min(revision->end, reach) };

		if (changing.start < changing.end)
			*vec_push(&overlay->changing) = changing;
		reach = max(reach, revision->end);
		revision->reach = reach;
	}
}

void overlay_finish(struct overlay *overlay)
{
	struct stretch *last = NULL;
	size_t count = 0;

	vec_for_each(mapping, &overlay->base.mappings)
		add_placement(overlay, *mapping, 0);
	vec_free(&overlay->base.mappings);
	index_revisions(overlay, &overlay->placements, false);
	index_revisions(overlay, &overlay->patches, true);

	vec_sort(&overlay->changing, order_by_start);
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

void overlay_free(struct overlay *overlay)
{
	vec_for_each(placement, &overlay->placements.list)
		free(placement->mapping);
	vec_free(&overlay->base.mappings);
	vec_free(&overlay->placements.list);
	vec_free(&overlay->patches.list);
	vec_free(&overlay->changing);
}

/* The index of the first revision that ends after @address. Not all of the later ones do. */
static size_t first_reaching(const struct revisions *revisions, u64 address)
{
	return vec_partition_point(&revisions->list, item, item->reach <= address);
}

/* Returns the next revision that covers @address, from *@index on, or NULL. */
static const struct revision *next_covering(const struct revisions *revisions, u64 address,
					    size_t *index)
{
	while (*index < revisions->list.count) {
		const struct revision *revision = &revisions->list.items[(*index)++];

		if (revision->start > address)
			break;
		if (revision->end > address)
			return revision;
	}
	return NULL;
}

static bool is_before(const struct revision *a, const struct revision *b)
{
	return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

struct neighbours {
	const struct revision *past;
	const struct revision *future;
};

/* The revisions of @address that are nearest to @time, of those within @period. */
static struct neighbours find_neighbours(const struct revisions *revisions, u64 address, u64 time,
					 struct period period)
{
	size_t index = first_reaching(revisions, address);
	const struct revision *revision;
	struct neighbours nearest = {};

	while ((revision = next_covering(revisions, address, &index))) {
		if (revision->time < period.from || revision->time >= period.until)
			continue;
		if (revision->time <= time && (!nearest.past || is_before(nearest.past, revision)))
			nearest.past = revision;
		if (revision->time > time &&
		    (!nearest.future || is_before(revision, nearest.future)))
			nearest.future = revision;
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
	size_t index = first_reaching(&overlay->placements, address);
	const struct revision *placement;

	while ((placement = next_covering(&overlay->placements, address, &index))) {
		const struct region *region = placement->mapping->region;

		if (region && address - placement->start < region->size)
			return placement->mapping;
	}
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
	size_t index = first_reaching(&overlay->patches, address);

	if (index == overlay->patches.list.count)
		return U64_MAX;
	return max(overlay->patches.list.items[index].start, address) - address;
}
