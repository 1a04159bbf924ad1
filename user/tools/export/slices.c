// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/slices.h"

/* The threshold is taken from a sample of this size. */
#define SAMPLE_SIZE 4096

static int order_lengths(const void *left, const void *right)
{
	const struct length *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->instructions, b->instructions);
}

/* Filters all slices again with the new threshold. Lists only shrink, so it works in place. */
static void apply_threshold(struct slices *slices)
{
	slices->count = 0;
	vec_for_each(list, &slices->tracks) {
		size_t count = list->all.count;

		list->all.count = 0;
		for (size_t i = 0; i < count; i++)
			place_slice(slices, list, list->all.items[i]);
	}
}

void slices_drop(struct slices *slices, size_t count)
{
	size_t stride = slices->count / SAMPLE_SIZE + 1, index = 0;
	__autovec VEC(struct length) sample = {};

	/* Sample by hash: a fixed stride could coincide with the period of a loop. */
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
	apply_threshold(slices);
}

void slices_shrink(struct slices *slices)
{
	size_t wanted = slices_limit(slices) - slices_limit(slices) / 4;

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
	vec_free_each(&slices->tracks, list, vec_free(&list->all));
}
