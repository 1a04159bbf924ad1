/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's basic types and macros, for user space. */
#ifndef SPT_LIB_BASE_UTIL_H
#define SPT_LIB_BASE_UTIL_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/cdefs.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s8 s8;
typedef __s16 s16;
typedef __s32 s32;
typedef __s64 s64;
typedef unsigned __int128 u128;

#define U32_MAX (~0U)
#define U64_MAX (~0ULL)

#define KIB (1ULL << 10)
#define MIB (1ULL << 20)
#define GIB (1ULL << 30)

#define NSEC_PER_SEC 1000000000ULL

/* For hashing by multiplication. */
#define GOLDEN_RATIO_64 0x9e3779b97f4a7c15ULL

#define BIT(n)		  (1ULL << (n))
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define __printf(string, first) __attribute__((format(printf, string, first)))
#define __cleanup(function)	__attribute__((cleanup(function)))

#define min(a, b)                              \
	({                                     \
		typeof(a) min_a = (a);         \
		typeof(b) min_b = (b);         \
		min_a < min_b ? min_a : min_b; \
	})

#define max(a, b)                              \
	({                                     \
		typeof(a) max_a = (a);         \
		typeof(b) max_b = (b);         \
		max_a > max_b ? max_a : max_b; \
	})

#define swap(a, b)                      \
	do {                            \
		typeof(a) swap_a = (a); \
		(a) = (b);              \
		(b) = swap_a;           \
	} while (0)

/* The result that a qsort() callback wants. */
#define compare(a, b) (((a) > (b)) - ((a) < (b)))

static inline u64 mul_div(u64 value, u64 numerator, u64 denominator)
{
	u64 product;

	/* Avoid 128-bit division where possible, since it is a slow library call. */
	if (likely(!__builtin_mul_overflow(value, numerator, &product)))
		return product / denominator;
	return (u128)value * numerator / denominator;
}

#endif
