/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * After a long jump, or a switch to a goroutine or coroutine, the trace shows where execution
 * continues but not in which frame. The returns that follow reveal the frame. So the first time
 * that several frames fit, a lookahead pass decodes the whole trace and lists, for each such jump,
 * the later returns from calls that were made before it.
 */
#ifndef SPT_LIB_STACK_FUTURE_H
#define SPT_LIB_STACK_FUTURE_H

#include "lib/stack/stack.h"

/* No more returns than this are listed for one jump. */
#define MAX_RETURNS 4096

/* Return addresses, in the order of the returns. Each is a hash, and only good for comparing. */
struct returns {
	const u64 *places;
	size_t count;
};

struct return_list {
	VEC(u64) places;
};

u64 return_to_block(struct stacks *stacks, u32 block);
/*
 * Appends @frame's return address to @list, unless it has none of its own, as after a tail call.
 * Returns the list's length.
 */
size_t add_return_of(struct stacks *stacks, const struct frame *frame, struct return_list *list);

/* The returns that follow the jump from @from to @to that @stack is taking. May be empty. */
struct returns future_returns(struct stacks *stacks, const struct call_stack *stack, u32 from,
			      u32 to);
/* How many of the returns in @seen match @expected, counting up to the first mismatch. */
size_t returns_matched(struct returns expected, struct returns seen);
void future_free(struct future *future);

static inline bool returns_fit(struct returns expected, struct returns seen)
{
	return returns_matched(expected, seen) == seen.count;
}

/* The returns in @list from index @first on. */
static inline struct returns returns_from(const struct return_list *list, size_t first)
{
	if (first >= list->places.count)
		return (struct returns){};
	return (struct returns){ list->places.items + first, list->places.count - first };
}

#endif
