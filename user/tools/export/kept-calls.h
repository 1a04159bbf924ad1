/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The calls that a reader will look for, however short they are: the longest of each function, and
 * all those of a function that is seldom called.
 */
#ifndef SPT_TOOLS_EXPORT_KEPT_CALLS_H
#define SPT_TOOLS_EXPORT_KEPT_CALLS_H

#include "tools/export/slices.h"

struct kept_call {
	struct slice slice;
	u64 length; /* on the sideband's clock, and so not rounded */
	u32 track;
};

struct function_calls {
	VEC(struct kept_call) all; /* empty if there are too many */
	bool is_frequent;	   /* there were */
	struct kept_call longest;  /* only then */
};

/* All zeroes to begin with. */
struct kept_calls {
	VEC(struct function_calls) functions;
	/* By function: shorter calls are ignored. A separate array, for cache locality. */
	VEC(u64) wanted_lengths;
	size_t count;	  /* in all the lists */
	unsigned int cut; /* how far the limit per function has been lowered */
};

/*
 * For a call that kept_calls_want() has asked for. Returns room for it, or NULL. The caller fills that
 * in, since copying a call that has just been put together would stall the processor.
 */
struct kept_call *kept_calls_add(struct kept_calls *kept, u32 function, u64 length);
/* Drops the lists of the most called functions until at most @limit calls remain. */
void kept_calls_limit(struct kept_calls *kept, size_t limit);
void kept_calls_free(struct kept_calls *kept);

static __always_inline bool kept_calls_want(const struct kept_calls *kept, u32 function, u64 length)
{
	return function >= kept->wanted_lengths.count ||
	       length >= kept->wanted_lengths.items[function];
}

#endif
