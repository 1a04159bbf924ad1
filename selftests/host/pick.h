/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_SELFTESTS_PICK_H
#define SPT_SELFTESTS_PICK_H

#include <linux/types.h>

/* A pseudo-random number below @limit. The sequence is the same in every run. */
static inline __u64 pick(__u64 limit)
{
	static __u64 seed = 1;

	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (seed >> 16) % limit;
}

#endif
