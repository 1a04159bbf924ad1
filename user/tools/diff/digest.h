/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A hash of a sequence of moves (see run.h). It is a polynomial hash, so many moves can be appended
 * at once, with the same result as one by one. The modulus is a prime: with a power of two, common
 * patterns such as the parities of a counter would collide.
 */
#ifndef SPT_TOOLS_DIFF_DIGEST_H
#define SPT_TOOLS_DIFF_DIGEST_H

#include "lib/base/vec.h"

#define DIGEST_PRIME (BIT(61) - 1)
#define DIGEST_BASE  0x0b7e151628aed2a7ULL
/*
 * The hash is saved after each window of moves, to narrow down where two runs differ. The end of a
 * window slows the first pass, and a large one takes memory in the second, so they grow with the thread.
 */
#define MIN_WINDOW_SIZE 2048ULL
#define MAX_WINDOW_SIZE BIT(17)
#define WINDOW_GROWTH	32

/* A zeroed digest is that of an empty sequence. */
struct digest {
	u64 hash; /* may exceed DIGEST_PRIME; see digest_value() */
	u64 nr_moves;
	u64 nr_branches; /* the moves that are branches */
	u64 window_start;
	VEC(u64) windows;
};

/*
 * Appends N moves whose hash is @more. @factor must be DIGEST_BASE to the power of N, modulo the
 * prime. The shift splits the product at bit 61, and since 2^61 is 1 modulo the prime, adding the
 * two halves reduces it.
 */
static __always_inline u64 hash_extend(u64 hash, u64 factor, u64 more)
{
	/* With one product of 128 bits, gcc passes it through memory. */
	u64 high = (unsigned __int128)hash * (factor << 3) >> 64;
	u64 sum = (hash * factor & DIGEST_PRIME) + more + high;

	return (sum & DIGEST_PRIME) + (sum >> 61);
}

static __always_inline u64 hash_add(u64 hash, u64 identity)
{
	return hash_extend(hash, DIGEST_BASE, identity >> 3);
}

static inline u64 digest_value(const struct digest *digest)
{
	return digest->hash % DIGEST_PRIME;
}

/* The number of moves at the end of the window that begins after @start of them. */
static inline u64 window_end(u64 start)
{
	return start + min(max(start / WINDOW_GROWTH, MIN_WINDOW_SIZE), MAX_WINDOW_SIZE);
}

static inline void digest_add(struct digest *digest, u64 identity, bool is_branch)
{
	digest->hash = hash_add(digest->hash, identity);
	digest->nr_branches += is_branch;
	if (++digest->nr_moves < window_end(digest->window_start))
		return;
	*vec_push(&digest->windows) = digest_value(digest);
	digest->window_start = digest->nr_moves;
}

#endif
