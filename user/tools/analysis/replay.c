// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/replay.h"

#define MAX_SIZE (32 * MIB)

static size_t size_of(const struct replay_point *point)
{
	return snapshot_size(&point->merge.snapshot) + snapshot_size(&point->stacks);
}

static void free_point(struct replay_point *point)
{
	merge_checkpoint_free(&point->merge);
	snapshot_free(&point->stacks);
}

static void drop_every_other(struct replay *replay)
{
	struct replay_point *points = replay->points.items;
	size_t count = replay->points.count;

	replay->spacing = 2 * points[count - 1].merge.bytes / count;
	replay->size = 0;
	for (size_t i = 0; i < count; i++) {
		if (i % 2) {
			free_point(&points[i]);
			continue;
		}
		points[i / 2] = points[i];
		replay->size += size_of(&points[i]);
	}
	replay->points.count = (count + 1) / 2;
}

/* With thousands of threads a snapshot is large, and must not cost more than the trace before it. */
static bool is_due(const struct replay *replay)
{
	const struct replay_point *last = vec_last(&replay->points);

	return replay->timeline->totals.bytes - last->merge.bytes >
		       max(replay->spacing, (u64)size_of(last)) &&
	       timeline_can_be_saved(replay->timeline) && stacks_can_be_saved(replay->stacks);
}

void replay_note(struct replay *replay, struct stacks *stacks, struct timeline *timeline, u64 mark)
{
	bool is_first = !replay->timeline;
	struct replay_point *point;

	replay->timeline = timeline;
	replay->stacks = stacks;
	if (is_first)
		timeline_begin_view(timeline);
	else if (!is_due(replay))
		return;
	point = vec_push(&replay->points);
	*point = (struct replay_point){ .mark = mark };
	timeline_save(timeline, &point->merge);
	stacks_save(stacks, &point->stacks);
	replay->size += size_of(point);
	/* From a checkpoint on, the timeline keeps the order that the second pass will have. */
	if (is_first && !stacks->view.ignores_order)
		timeline_restore(timeline, &point->merge);
	if (replay->size > MAX_SIZE)
		drop_every_other(replay);
}

const struct replay_point *replay_point_before(const struct replay *replay, u64 mark)
{
	size_t count = vec_partition_point(&replay->points, point, point->mark < mark);

	return &replay->points.items[count - !!count];
}

bool replay_should_jump(const struct replay *replay, const struct replay_point *point)
{
	return !replay->has_begun ||
	       point->merge.bytes > replay->timeline->totals.bytes + point->merge.open_bytes;
}

void replay_jump(struct replay *replay, const struct replay_point *point)
{
	if (!replay->has_begun) {
		replay->has_begun = true;
		replay->totals = replay->timeline->totals;
		replay->selected = replay->stacks->selected;
		replay->has_unseen_calls = replay->stacks->has_unseen_calls;
		replay->hides_gaps = replay->timeline->hides_gaps;
		vec_for_each(function, &replay->stacks->functions.all)
			*vec_push(&replay->costs) = (*function)->costs;
		replay->timeline->hides_gaps = true;
	}
	stacks_restore(replay->stacks, &point->stacks);
	timeline_restore(replay->timeline, &point->merge);
}

bool replay_step(struct replay *replay)
{
	struct timeline *timeline = replay->timeline;
	u64 bytes = timeline->totals.bytes;

	if (timeline_step(timeline) != MERGE_GOES_ON) {
		stacks_finish(replay->stacks);
		return false;
	}
	if (timeline->progress && timeline->totals.bytes != bytes)
		timeline->progress(timeline->totals.bytes, replay->totals.bytes);
	return true;
}

void replay_end(struct replay *replay)
{
	if (replay->has_begun) {
		replay->timeline->totals = replay->totals;
		replay->stacks->selected = replay->selected;
		replay->stacks->has_unseen_calls = replay->has_unseen_calls;
		replay->timeline->hides_gaps = replay->hides_gaps;
		for (size_t i = 0; i < replay->costs.count; i++)
			replay->stacks->functions.all.items[i]->costs = replay->costs.items[i];
		if (replay->timeline->progress)
			replay->timeline->progress(0, 0);
	}
	vec_for_each(point, &replay->points)
		free_point(point);
	vec_free(&replay->points);
	vec_free(&replay->costs);
	*replay = (struct replay){};
}
