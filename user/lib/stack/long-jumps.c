// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "lib/stack/frame-search.h"
#include "lib/stack/future.h"
#include "lib/stack/long-jumps.h"

/* The most frames that are tried as the target of a jump, as in a deep recursion. */
#define MAX_CANDIDATES 1024

/* The frames in which a jump may land, the innermost first. */
struct candidates {
	size_t count;
	const struct frame *frames[MAX_CANDIDATES];
};

static bool is_full(const struct candidates *candidates)
{
	return candidates->count == MAX_CANDIDATES;
}

/* Drops the candidates that do not match the returns in @seen, unless none would be left. */
static void keep_fitting(struct stacks *stacks, const struct call_stack *stack,
			 struct candidates *candidates, struct returns seen)
{
	const struct frame *frame = candidates->frames[0];
	size_t firsts[MAX_CANDIDATES], kept = 0;
	struct return_list due = {};

	for (size_t i = 0; i < candidates->count; i++) {
		for (; frame > candidates->frames[i]; frame--)
			add_return_of(stacks, frame, &due);
		firsts[i] = due.places.count;
	}
	for (size_t left = depth_below(stack, frame) + 1;
	     left-- && due.places.count < firsts[candidates->count - 1] + seen.count;)
		add_return_of(stacks, &stack->frames.items[left], &due);
	for (size_t i = 0; i < candidates->count; i++)
		if (returns_fit(returns_from(&due, firsts[i]), seen))
			candidates->frames[kept++] = candidates->frames[i];
	candidates->count = kept ?: candidates->count;
	vec_free(&due.places);
}

static bool land(struct stacks *stacks, struct call_stack *stack, struct candidates *candidates,
		 u32 from, u32 to)
{
	if (!candidates->count)
		return false;
	if (candidates->count > 1)
		keep_fitting(stacks, stack, candidates, future_returns(stacks, stack, from, to));
	frames_abandon(stacks, stack, depth_below(stack, candidates->frames[0]) + 1);
	if (candidates->count > 1)
		frames_guess(stacks, stack, GUESS_LONG_JUMP);
	return true;
}

bool land_below_all(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	const struct frame *bottom = stack->frames.items;

	/* longjmp() lands inside musl's sigsetjmp(), whose return then reveals the frame. */
	if (function_at(&stacks->functions, to)->role == ROLE_SETJMP)
		return false;
	/* Nothing lies below the start of a thread. */
	if (bottom->kind != FRAME_INFERRED || bottom->function->role == ROLE_CLONE)
		return false;
	frames_abandon(stacks, stack, 0);
	push_at(stacks, stack, FRAME_INFERRED, to);
	return true;
}

/* No call seen in the trace leads to this handler, so it belongs to a call that was missed. */
static bool catch_unseen(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	for_each_frame_down(frame, stack) {
		if (frame != top_frame(stack) && frame[1].call == NOWHERE &&
		    runs_in(stacks, frame, to)) {
			frames_abandon(stacks, stack, depth_below(stack, frame) + 1);
			return true;
		}
	}
	return land_below_all(stacks, stack, to);
}

static size_t reach_of(struct stacks *stacks, u32 from)
{
	return switches_stacks(&stacks->functions, from) ? SIZE_MAX : MAX_UNWIND;
}

/* In a recursion, the unwind tables say which of a function's frames catches. */
static bool catch_at_landing_pad(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	struct unwind_tables *tables = &stacks->functions.tables;
	const struct block *pad = &stacks->blocks[to];
	const struct region *region = image_region(&stacks->timeline->trace->image, pad->region);

	if (!is_landing_pad(tables, region->file, region->offset + pad->offset))
		return false;
	for_each_frame_within(frame, stack, reach_of(stacks, from)) {
		const struct block *call = &stacks->blocks[frame->call];

		if (call->region == pad->region &&
		    landing_pad_of(tables, region->file,
				   region->offset + call->offset + call->size - 1) ==
			    region->offset + pad->offset) {
			frames_abandon(stacks, stack, depth_below(stack, frame));
			return true;
		}
	}
	return switches_stacks(&stacks->functions, from) && catch_unseen(stacks, stack, to);
}

/* The size of the "try" body that ends at @handler, or 0 if that is not an OCaml handler. */
static u32 try_size(struct stacks *stacks, u32 handler)
{
	const struct block *block = &stacks->blocks[handler];
	const struct region *region = image_region(&stacks->timeline->trace->image, block->region);
	struct place place = bounds_of(stacks, handler);
	u32 *size = &vec_slot(&stacks->functions.by_block, handler)->try_size;
	u32 before = place.named && !region->overlay ? min(place.offset, (u64)block->offset) : 0;

	if (!*size)
		*size = 1 + isa_try_size(block->mode, region_bytes(region) + block->offset - before,
					 before);
	return *size - 1;
}

static bool is_guarded_by(struct stacks *stacks, u32 id, u32 handler)
{
	const struct block *block = &stacks->blocks[id], *end = &stacks->blocks[handler];

	return block->region == end->region &&
	       end->offset - (block->offset + block->size) < try_size(stacks, handler);
}

/* OCaml puts these calls at the end of a function, outside the "try" that they belong to. */
static bool is_called_out_of_line(const struct frame *frame)
{
	return has_prefix(frame->function->name, "caml_call_gc") ||
	       has_prefix(frame->function->name, "caml_ml_array_bound_error");
}

/* An OCaml exception is caught by the innermost frame that is inside the handler's "try". */
static bool catch_in_handler(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	struct candidates candidates;

	if (!try_size(stacks, to))
		return false;
	if (is_guarded_by(stacks, from, to))
		return true;
	candidates.count = 0;
	for_each_frame_within(frame, stack, reach_of(stacks, from)) {
		bool is_guarded = is_guarded_by(stacks, frame->call, to);

		if (frame == stack->frames.items || is_full(&candidates))
			break;
		if (is_guarded ||
		    (runs_in(stacks, frame - 1, to) &&
		     (frame->kind == FRAME_INTERRUPT || is_called_out_of_line(frame))))
			candidates.frames[candidates.count++] = frame - 1;
		if (is_guarded)
			break;
	}
	return land(stacks, stack, &candidates, from, to) || catch_unseen(stacks, stack, to);
}

bool catch_exception(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	return catch_at_landing_pad(stacks, stack, from, to) ||
	       (switches_stacks(&stacks->functions, from) &&
		catch_in_handler(stacks, stack, from, to));
}

typedef bool frame_test(struct stacks *stacks, const struct frame *frame, u32 to);

static bool land_where(struct stacks *stacks, struct call_stack *stack, frame_test *fits, u32 from,
		       u32 to)
{
	struct candidates candidates;

	candidates.count = 0;
	for_each_frame_within(frame, stack, reach_of(stacks, from)) {
		if (is_full(&candidates))
			break;
		/* A function that has made a tail call has given up its frame. */
		if ((frame == top_frame(stack) || frame[1].kind != FRAME_TAIL) &&
		    fits(stacks, frame, to))
			candidates.frames[candidates.count++] = frame;
	}
	return land(stacks, stack, &candidates, from, to);
}

static const struct function **setjmp_caller(struct stacks *stacks, struct place after)
{
	u64 key[] = { (size_t)after.symbol, after.offset };

	return (const struct function **)table_slot(&stacks->setjmp_callers, key, sizeof(key));
}

void note_setjmp(struct stacks *stacks, struct call_stack *stack, u32 call)
{
	top_frame(stack)->called_setjmp = true;
	*setjmp_caller(stacks, resume_place(stacks, &(struct frame){ .call = call })) =
		top_frame(stack)->function;
}

static bool has_called_setjmp(struct stacks *stacks, const struct frame *frame, u32 to)
{
	return frame->called_setjmp &&
	       frame->function == *setjmp_caller(stacks, place_of(stacks, to));
}

bool land_after_setjmp(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	return *setjmp_caller(stacks, place_of(stacks, to)) &&
	       land_where(stacks, stack, has_called_setjmp, from, to);
}

bool land_in_function(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	return land_where(stacks, stack, runs_in, from, to);
}

static bool fits_always(struct stacks *stacks, const struct frame *frame, u32 to)
{
	return true;
}

void land_by_returns(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	land_where(stacks, stack, fits_always, from, to);
}
