// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/kept-calls.h"

#define MAX_CALLS_OF_FUNCTION 1024U
/* The limit while decoding. It is generous, since many lists will be dropped as they grow. */
#define MAX_HELD_CALLS 400000

static void drop_if_frequent(struct kept_calls *kept, struct function_calls *calls)
{
	if (calls->count <= MAX_CALLS_OF_FUNCTION - kept->cut)
		return;
	kept->count -= calls->all.count;
	vec_free(&calls->all);
}

void kept_calls_limit(struct kept_calls *kept, size_t limit)
{
	while (kept->count > limit) {
		kept->cut += (MAX_CALLS_OF_FUNCTION - kept->cut + 7) / 8;
		vec_for_each(calls, &kept->functions)
			drop_if_frequent(kept, calls);
	}
}

void kept_calls_keep(struct kept_calls *kept, const struct kept_call *call)
{
	struct function_calls *calls = vec_slot(&kept->functions, call->slice.function->id);

	if (!calls->count++ || call->length > calls->longest.length)
		calls->longest = *call;
	if (calls->count > 1 && !calls->all.count) {
		*vec_slot(&kept->wanted_lengths, call->slice.function->id) =
			calls->longest.length + 1;
		return;
	}
	*vec_push(&calls->all) = *call;
	kept->count++;
	drop_if_frequent(kept, calls);
	kept_calls_limit(kept, MAX_HELD_CALLS);
}

void kept_calls_free(struct kept_calls *kept)
{
	vec_free_each(&kept->functions, calls, vec_free(&calls->all));
	vec_free(&kept->wanted_lengths);
}
