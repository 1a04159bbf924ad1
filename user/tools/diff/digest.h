/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A hash of a sequence of moves, to which a whole stretch can be added at once. It is a polynomial,
 * so it does not matter where the sequence is cut. Its modulus is a prime: with a power of two,
 * patterns that programs do make, such as the parities of a counter, would collide.
 */
#ifndef SPT_TOOLS_DIFF_DIGEST_H
#define SPT_TOOLS_DIFF_DIGEST_H

#include "lib/base/vec.h"

#define DIGEST_PRIME (BIT(61) - 1)
#define DIGEST_BASE  0x0b7e151628aed2a7ULL
/* The hash is kept after each so many moves. */
#define WINDOW_SIZE 2048

/* All zeroes is that of no moves. */
struct digest {
	u64 hash; /* not wholly reduced */
	u64 nr_moves;
	u64 nr_branches; /* among those */
	VEC(u64) windows;
};

/*
 * @factor is DIGEST_BASE to the power of the number of moves whose hash is @more, wholly reduced.
 * The shift makes the product split at bit 61, and the two halves add up to the same remainder.
 */
static __always_inline u64 hash_extend(u64 hash, u64 factor, u64 more)
{
	unsigned __int128 product = (unsigned __int128)hash * (factor << 3);
	u64 sum = ((u64)product >> 3) + (u64)(product >> 64) + more;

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

static inline void digest_add(struct digest *digest, u64 identity, bool is_branch)
{
	digest->hash = hash_add(digest->hash, identity);
	digest->nr_branches += is_branch;
	if (++digest->nr_moves % WINDOW_SIZE == 0)
		*vec_push(&digest->windows) = digest_value(digest);
}

#endif
