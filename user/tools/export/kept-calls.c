// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/kept-calls.h"

#define MAX_CALLS_OF_FUNCTION 1024U
/* The limit while decoding. It is generous, since many lists will be dropped as they grow. */
#define MAX_HELD_CALLS 400000

static void drop_list(struct kept_calls *kept, struct function_calls *calls)
{
	vec_for_each(call, &calls->all)
		if (call == calls->all.items || call->length > calls->longest.length)
			calls->longest = *call;
	calls->is_frequent = true;
	*vec_slot(&kept->wanted_lengths, calls - kept->functions.items) = calls->longest.length + 1;
	kept->count -= calls->all.count;
	vec_free(&calls->all);
}

void kept_calls_limit(struct kept_calls *kept, size_t limit)
{
	while (kept->count > limit) {
		kept->cut += (MAX_CALLS_OF_FUNCTION - kept->cut + 7) / 8;
		vec_for_each(calls, &kept->functions)
			if (calls->all.count > MAX_CALLS_OF_FUNCTION - kept->cut)
				drop_list(kept, calls);
	}
}

struct kept_call *kept_calls_add(struct kept_calls *kept, u32 function, u64 length)
{
	struct function_calls *calls = vec_slot(&kept->functions, function);

	kept_calls_limit(kept, MAX_HELD_CALLS);
	if (!calls->is_frequent && calls->all.count < MAX_CALLS_OF_FUNCTION - kept->cut) {
		kept->count++;
		return vec_push(&calls->all);
	}
	if (!calls->is_frequent && calls->all.count)
		drop_list(kept, calls);
	if (!kept_calls_want(kept, function, length))
		return NULL;
	calls->is_frequent = true;
	*vec_slot(&kept->wanted_lengths, function) = length + 1;
	return &calls->longest;
}

void kept_calls_free(struct kept_calls *kept)
{
	vec_free_each(&kept->functions, calls, vec_free(&calls->all));
	vec_free(&kept->wanted_lengths);
}
