/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A long jump, or a switch to a goroutine or a coroutine, says where the code goes on, but not in
 * which frame. The returns that follow do. The first time that several frames fit, the whole trace
 * is decoded once more, to list for each such jump the returns from calls that were made before it.
 */
#ifndef SPT_LIB_STACK_FUTURE_H
#define SPT_LIB_STACK_FUTURE_H

#include "lib/stack/stack.h"

/* No more returns than this are listed for one jump. */
#define MAX_RETURNS 4096

/* Places that are returned to, the first first. Each is a hash, and only good for comparing. */
struct returns {
	const u64 *places;
	size_t count;
};

struct return_list {
	VEC(u64) places;
};

u64 return_to_block(struct stacks *stacks, u32 block);
/*
 * Adds the place that @frame will return to, if it has one of its own. Returns the list's length.
 */
size_t add_return_of(struct stacks *stacks, const struct frame *frame, struct return_list *list);

/* Those that follow the call edge from @from to @to, which @stack is taking. There may be none. */
struct returns future_returns(struct stacks *stacks, const struct call_stack *stack, u32 from,
			      u32 to);
/* How many of @seen frames can make that are due to return as in @expected. */
size_t returns_matched(struct returns expected, struct returns seen);
void future_free(struct future *future);

static inline bool returns_fit(struct returns expected, struct returns seen)
{
	return returns_matched(expected, seen) == seen.count;
}

/* The @first places of @list are left out. */
static inline struct returns returns_from(const struct return_list *list, size_t first)
{
	if (first >= list->places.count)
		return (struct returns){};
	return (struct returns){ list->places.items + first, list->places.count - first };
}

#endif
