// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/slices.h"

/* The threshold is taken from a sample of this size. */
#define SAMPLE_SIZE 4096

static int order_lengths(const void *left, const void *right)
{
	const struct length *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->instructions, b->instructions);
}

bool is_short(const struct slices *slices, const struct slice *slice)
{
	return order_lengths(&slice->length, &slices->threshold) < 0;
}

/* Finds the function that has the majority without counting the others: Boyer and Moore's vote. */
static void vote(struct slice *run, const struct slice *next)
{
	if (run->function == next->function) {
		run->lead = min((u64)run->lead + next->lead, (u64)U32_MAX);
	} else if (run->lead >= next->lead) {
		run->lead -= next->lead;
	} else {
		run->lead = next->lead - run->lead;
		run->function = next->function;
	}
}

/* A run grows only until it is no longer short, so runs still show how a program's work changes. */
static bool join(const struct slices *slices, struct slice *run, const struct slice *next)
{
	if (run->depth != next->depth || !is_short(slices, run) ||
	    next->time - run->time - run->length.time >= slices->threshold.time)
		return false;
	run->length.time = next->time + next->length.time - run->time;
	run->length.instructions = next->instruction + next->length.instructions - run->instruction;
	run->calls += next->calls;
	run->flags = SLICE_RUN;
	vote(run, next);
	return true;
}

static void place(struct slices *slices, struct slice_list *list, struct slice slice)
{
	if (is_short(slices, &slice)) {
		if (!slices->merges)
			return;
		while (list->all.count && vec_last(&list->all)->depth > slice.depth) {
			list->all.count--;
			slices->count--;
		}
		if (list->all.count && join(slices, vec_last(&list->all), &slice))
			return;
	}
	*vec_push(&list->all) = slice;
	slices->count++;
}

/* Places all again. A list never grows in this, so it is rebuilt where it is. */
static void apply_threshold(struct slices *slices)
{
	slices->count = 0;
	vec_for_each(list, &slices->tracks) {
		size_t count = list->all.count;

		list->all.count = 0;
		for (size_t i = 0; i < count; i++)
			place(slices, list, list->all.items[i]);
	}
}

void slices_drop(struct slices *slices, size_t count)
{
	size_t stride = slices->count / SAMPLE_SIZE + 1, index = 0;
	VEC(struct length) sample = {};

	/* A fixed stride could fall in step with the program's loop. */
	vec_for_each(list, &slices->tracks)
		vec_for_each(slice, &list->all)
			if ((index++ * GOLDEN_RATIO_64 >> 32) % stride == 0)
				*vec_push(&sample) = slice->length;
	if (!sample.count)
		return;
	vec_sort(&sample, order_lengths);
	index = mul_div(sample.count, min(count, slices->count - 1), slices->count);
	slices->threshold = sample.items[sample.count - 1 - index];
	slices->threshold.instructions++;
	vec_free(&sample);
	apply_threshold(slices);
}

void slices_add(struct slices *slices, u32 track, struct slice slice)
{
	/* Merging leaves at least one on each track. */
	size_t limit = slices->limit + (slices->merges ? 2 * slices->tracks.count : 0);
	size_t wanted = limit - limit / 4;

	slice.lead = min(slice.length.instructions, (u64)U32_MAX);
	place(slices, vec_slot(&slices->tracks, track), slice);
	if (likely(slices->count <= limit))
		return;
	if (!slices->merges) {
		slices_drop(slices, wanted);
		return;
	}
	while (slices->count > wanted && slices->threshold.time < U64_MAX / 2) {
		slices->threshold.time += slices->threshold.time / 4 + 1;
		apply_threshold(slices);
	}
}

void slices_free(struct slices *slices)
{
	vec_for_each(list, &slices->tracks)
		vec_free(&list->all);
	vec_free(&slices->tracks);
}
