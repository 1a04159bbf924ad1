/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Growable arrays. All zeroes is an empty one; growing moves the items. */
#ifndef SPT_LIB_BASE_VEC_H
#define SPT_LIB_BASE_VEC_H

#include <string.h>

#include "lib/base/alloc.h"

#define VEC(type)                    \
	struct {                     \
		typeof(type) *items; \
		size_t count;        \
		size_t capacity;     \
	}

#define vec_reserve(vec, wanted)                                                     \
	do {                                                                         \
		size_t vec_wanted = (wanted);                                        \
		if (unlikely(vec_wanted > (vec)->capacity)) {                        \
			(vec)->capacity = max(vec_wanted, 2 * (vec)->capacity);      \
			(vec)->items = xreallocarray((vec)->items, (vec)->capacity,  \
						     sizeof(typeof(*(vec)->items))); \
		}                                                                    \
	} while (0)

/* Returns the new last item, uninitialised. */
#define vec_push(vec)                               \
	({                                          \
		vec_reserve(vec, (vec)->count + 1); \
		&(vec)->items[(vec)->count++];      \
	})

/* The item at @index. If the vector is shorter, it grows, with zeroed items. */
#define vec_slot(vec, index)                                                              \
	({                                                                                \
		size_t vec_index = (index), vec_old = (vec)->count;                       \
		if (unlikely(vec_index >= vec_old)) {                                     \
			vec_reserve(vec, vec_index + 1);                                  \
			(vec)->count = (vec)->capacity;                                   \
			memset((vec)->items + vec_old, 0,                                 \
			       ((vec)->count - vec_old) * sizeof(typeof(*(vec)->items))); \
		}                                                                         \
		&(vec)->items[vec_index];                                                 \
	})

/* Adds copies of the @number items at @first, which must lie outside the vector. */
#define vec_append(vec, first, number)                                     \
	do {                                                               \
		size_t vec_added = (number);                               \
		vec_reserve(vec, (vec)->count + vec_added);                \
		if (vec_added)                                             \
			memcpy((vec)->items + (vec)->count, first,         \
			       vec_added * sizeof(typeof(*(vec)->items))); \
		(vec)->count += vec_added;                                 \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_for_each(item, vec)                                                               \
	for (__auto_type item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; \
	     (item)++)

#define vec_sort(vec, order)                                                                     \
	do {                                                                                     \
		if ((vec)->count)                                                                \
			qsort((vec)->items, (vec)->count, sizeof(typeof(*(vec)->items)), order); \
	} while (0)

#define vec_free(vec)                               \
	do {                                        \
		free((vec)->items);                 \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)

/* vec_free(), after @release, an expression in @item, for each item. */
#define vec_free_each(vec, item, release) \
	do {                              \
		vec_for_each(item, vec)   \
			release;          \
		vec_free(vec);            \
	} while (0)

/*
 * Binary search: the number of leading items for which @condition, an expression in @item, is true.
 * It must be false for all later items.
 */
#define vec_partition_point(vec, item, condition)                              \
	({                                                                     \
		size_t vec_low = 0, vec_high = (vec)->count;                   \
		while (vec_low < vec_high) {                                   \
			size_t vec_middle = (vec_low + vec_high) / 2;          \
			typeof((vec)->items) item = &(vec)->items[vec_middle]; \
			if (condition)                                         \
				vec_low = vec_middle + 1;                      \
			else                                                   \
				vec_high = vec_middle;                         \
		}                                                              \
		vec_low;                                                       \
	})

/* Keeps, in their order, the items for which @condition, an expression in @item, is true. */
#define vec_keep_if(vec, item, condition)                         \
	do {                                                      \
		size_t vec_kept = 0;                              \
		vec_for_each(item, vec)                           \
			if (condition)                            \
				(vec)->items[vec_kept++] = *item; \
		(vec)->count = vec_kept;                          \
	} while (0)

static inline int order_u64(const void *left, const void *right)
{
	return compare(*(const u64 *)left, *(const u64 *)right);
}

static inline int order_u64_at(const void *left, const void *right, void *offset)
{
	return order_u64((const u8 *)left + (size_t)offset, (const u8 *)right + (size_t)offset);
}

/* Sorts structures by their u64 @member. */
#define vec_sort_by(vec, member)                                                                   \
	do {                                                                                       \
		_Static_assert(_Generic((vec)->items->member, u64 : 1, default : 0), "not a u64"); \
		if ((vec)->count)                                                                  \
			qsort_r((vec)->items, (vec)->count, sizeof(*(vec)->items), order_u64_at,   \
				(void *)offsetof(typeof(*(vec)->items), member));                  \
	} while (0)

/* These two take a VEC, or a structure that holds nothing else. The second frees that too. */
#define __autovec __cleanup(free_indirect)

static inline void vec_destroy(void *vec)
{
	free_indirect(vec);
	free(vec);
}

#endif
