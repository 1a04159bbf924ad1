// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/shortlist.h"

static int compare_with(u64 rank, u64 number, const struct call_profile *call)
{
	return compare(rank, call->rank) ?: compare(number, call->number);
}

static int order_by_rank(const void *left, const void *right)
{
	const struct call_profile *call = left;

	return compare_with(call->rank, call->number, right);
}

void shortlist_settle(struct shortlist *list)
{
	vec_sort(&list->calls, order_by_rank);
	while (list->calls.count > list->limit)
		call_profile_free(&list->calls.items[--list->calls.count]);
	list->is_full = list->calls.count == list->limit;
}

void shortlist_offer(struct shortlist *list, const struct call_profile *call, u64 rank)
{
	struct call_profile *copy;

	if (list->is_full &&
	    compare_with(rank, call->number, &list->calls.items[list->limit - 1]) > 0)
		return;
	copy = vec_push(&list->calls);
	*copy = (struct call_profile){};
	call_profile_copy(copy, call);
	copy->rank = rank;
	if (list->calls.count > list->limit + list->limit / 2)
		shortlist_settle(list);
}

void shortlist_free(struct shortlist *list)
{
	vec_free_each(&list->calls, call, call_profile_free(call));
	list->is_full = false;
}
