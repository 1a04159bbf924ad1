/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the frame that a block belongs to, or gives it one. */
#ifndef SPT_LIB_STACK_FRAME_SEARCH_H
#define SPT_LIB_STACK_FRAME_SEARCH_H

#include "lib/stack/frames.h"

/* Limits the cost of a search that fails. Only a jump that loads the stack pointer may pop more. */
#define MAX_UNWIND 65536

#define for_each_frame_within(frame, stack, most)                                      \
	for (struct frame *frame = (stack)->frames.items + (stack)->frames.count,      \
			  *floor = frame - min((stack)->frames.count, (size_t)(most)); \
	     frame > floor && frame--;)
#define for_each_frame_down(frame, stack) for_each_frame_within(frame, stack, MAX_UNWIND)

static inline size_t depth_below(const struct call_stack *stack, const struct frame *frame)
{
	return frame - stack->frames.items;
}

static inline struct place place_of(struct stacks *stacks, u32 block)
{
	return place_in_block(&stacks->functions.names, block, 0);
}

/* Like place_of(), but takes the function's start from the unwind tables if it has no symbol. */
static inline struct place bounds_of(struct stacks *stacks, u32 block)
{
	return place_in_extent(&stacks->functions, block);
}

static inline bool is_entry(struct place place)
{
	return place.named && !place.offset;
}

/* Whether the flow may resume at @place after a trap at @other. */
bool is_near(struct place place, struct place other);
bool runs_in(struct stacks *stacks, const struct frame *frame, u32 block);
/* The stack's depth without the top frame and the frames that tail-called their way to it. */
size_t depth_of_caller(const struct call_stack *stack);
/* Pops the frames above the innermost one that @block may belong to. */
bool unwind_to_function(struct stacks *stacks, struct call_stack *stack, u32 block);

/* Whether @frame is that of an interrupt, a handler or a system call; and where it returns to. */
bool came_from_afar(struct stacks *stacks, const struct frame *frame);
struct place resume_place(struct stacks *stacks, const struct frame *frame);
/* Pops the innermost such frame that returns to @block, and all frames above it. */
bool resume_at(struct stacks *stacks, struct call_stack *stack, u32 block);

/* A signal handler returns to a trampoline: a short block that only calls sigreturn. */
static inline bool is_trampoline(const struct block *block)
{
	return block->kind == BRANCH_FAR_CALL && block->nr_instructions <= 2;
}

/* If the trace began inside a signal handler that has now returned, pops its frame. */
void drop_first_handler(struct stacks *stacks, struct call_stack *stack);

/* Pushes a frame that no call in the trace has made. */
void push_at(struct stacks *stacks, struct call_stack *stack, enum frame_kind kind, u32 block);
/*
 * Pushes a handler's frame. If the top frame is a handler that has already returned, the new one
 * replaces it and inherits its resume address.
 */
void push_handler(struct stacks *stacks, struct call_stack *stack, u32 block, struct place resume);

#endif
