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
/* The hash is saved after every this many moves, to narrow down where two runs differ. */
#define WINDOW_SIZE 2048

/* A zeroed digest is that of an empty sequence. */
struct digest {
	u64 hash; /* may exceed DIGEST_PRIME; see digest_value() */
	u64 nr_moves;
	u64 nr_branches; /* the moves that are branches */
	VEC(u64) windows;
};

/*
 * Appends N moves whose hash is @more. @factor must be DIGEST_BASE to the power of N, modulo the
 * prime. The shift splits the product at bit 61, and since 2^61 is 1 modulo the prime, adding the
 * two halves reduces it.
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
