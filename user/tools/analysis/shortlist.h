/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeps the few calls with the lowest ranks, in whatever order they are offered. */
#ifndef SPT_TOOLS_ANALYSIS_SHORTLIST_H
#define SPT_TOOLS_ANALYSIS_SHORTLIST_H

#include "tools/analysis/call-profile.h"

/* Set @limit, and zero the rest. */
struct shortlist {
	size_t limit;
	VEC(struct call_profile) calls; /* more than @limit, until shortlist_settle() */
	bool is_full;			/* the first @limit are sorted */
};

/* Of equal ranks, the lower number wins. */
void shortlist_offer(struct shortlist *list, const struct call_profile *call, u64 rank);
/* Sorts the calls, and drops those past the limit. */
void shortlist_settle(struct shortlist *list);
/* The list can then be used again. */
void shortlist_free(struct shortlist *list);

#endif
