// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "timeline/coroutines.h"
#include "timeline/frame-search.h"
#include "timeline/unwind.h"

/* A retpoline returns within so many instructions of its call. */
#define RETPOLINE_LENGTH 4

static bool has_no_frame(const struct function *function)
{
	return function->role == ROLE_THUNK || function->role == ROLE_FRAGMENT;
}

/* From now on, calls and jumps to @block take the short way. */
static struct function *learn_entry(struct stacks *stacks, u32 block)
{
	struct function *function = function_at(&stacks->functions, block);
	struct place place = place_of(stacks, block);

	if ((!place.named || !place.offset) && !has_no_frame(function) &&
	    function->role != ROLE_SETJMP)
		stacks->targets[block] = (struct target){ function, place.symbol };
	return function;
}

static void land(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	if (!unwind_to_function(stacks, stack, block))
		push_at(stacks, stack, FRAME_INFERRED, block);
}

/* The call of @frame returns. Frames above it that made calls of their own are left behind. */
static void return_from(struct stacks *stacks, struct call_stack *stack, const struct frame *frame)
{
	size_t depth = depth_below(stack, frame), first = depth + 1;
	const struct frame *frames = stack->frames.items;

	if (depth_of_caller(stack) > depth) {
		/* These belong to the function that switches, not to the coroutine. */
		while (frames[first].kind == FRAME_TAIL &&
		       (frames[first].function->role == ROLE_STUB ||
			frames[first].function == top_frame(stack)->function))
			first++;
		if (stack->nr_doubtful > depth || frame->function->in_kernel)
			frames_unwind(stacks, stack, first, false);
		else
			coroutine_suspend(stacks, stack, first);
	}
	frames_unwind(stacks, stack, depth, true);
}

/* For a branch to just after a call: a return, a long jump, or a switch of coroutines. */
static bool come_back(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	for_each_frame_down(frame, stack) {
		if (call_returns_to(stacks, frame->call, to)) {
			return_from(stacks, stack, frame);
			return true;
		}
		if (call_returns_to(stacks, frame->landing, to)) {
			frames_unwind(stacks, stack, depth_below(stack, frame) + 1, false);
			return true;
		}
	}
	return coroutine_resume(stacks, stack, to);
}

static void note_landing(struct stacks *stacks, struct call_stack *stack, u32 call)
{
	struct place place = place_of(stacks, call);
	u64 key[] = { (size_t)place.symbol, place.offset + stacks->blocks[call].size };

	top_frame(stack)->landing = call;
	if (!place.named)
		*table_slot(&stacks->landings, key, sizeof(key)) = stacks;
}

static void push_call(struct stacks *stacks, struct call_stack *stack, u32 from,
		      struct function *function)
{
	if (function->role == ROLE_SETJMP)
		note_landing(stacks, stack, from);
	if (function->role == ROLE_THUNK)
		push_frame(stacks, stack, FRAME_THUNK, function, from, NOWHERE);
	else
		push_frame(stacks, stack, FRAME_CALLED, function, from,
			   stacks->blocks[from].next[EDGE_ONWARD]);
}

/* Retpolines, and code that wants its own address or fills the return predictor, call within. */
static bool is_local_call(struct stacks *stacks, u32 from, u32 to)
{
	const struct block *block = &stacks->blocks[from];
	struct place place = place_of(stacks, to);

	if (block->kind != BRANCH_CALL)
		return false;
	if (!place.named)
		return !block->displacement;
	return place.offset && place.symbol == place_of(stacks, from).symbol;
}

static void take_call(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct function *caller = named_function(stacks, from);

	if (is_local_call(stacks, from, to) || (caller && caller->role == ROLE_THUNK)) {
		stack->local_call = stack->mileage.instructions;
		return;
	}
	frames_settle(stacks, stack);
	push_call(stacks, stack, from, learn_entry(stacks, to));
}

static void take_tail_call(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	struct function *function = learn_entry(stacks, to);
	u32 call = top_frame(stack)->call;

	/* The loader's resolver has no name without its debug symbols. */
	if (!function->place.named && !strcmp(top_frame(stack)->function->name, "resolve@plt"))
		function->role = ROLE_STUB;
	if (!top_is(stack, FRAME_THUNK)) {
		push_tail_call(stacks, stack, function);
		return;
	}
	frames_unwind(stacks, stack, stack->frames.count - 1, true);
	push_call(stacks, stack, call, function);
}

/* Assembly code shares its paths among functions, and goes to and fro between them. */
static bool unwind_tail_calls_to(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	for_each_frame_down(frame, stack) {
		if (runs_in(stacks, frame, to)) {
			frames_unwind(stacks, stack, depth_below(stack, frame) + 1, true);
			return true;
		}
		if (frame->kind != FRAME_TAIL)
			break;
	}
	return false;
}

static bool lands_at(struct stacks *stacks, u32 call, u32 to)
{
	const struct image *image = &stacks->timeline->trace->image;
	const struct block *from = &stacks->blocks[call], *pad = &stacks->blocks[to];
	const struct region *region = image_region(image, pad->region);

	return from->region == pad->region &&
	       landing_pad_of(&stacks->pads, region->file,
			      region->offset + from->offset + from->size - 1) ==
		       region->offset + pad->offset;
}

/* In a recursion, only the unwind tables say which of a function's frames catches. */
static bool catch_exception(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	for_each_frame_down(frame, stack) {
		if (lands_at(stacks, frame->call, to)) {
			frames_unwind(stacks, stack, depth_below(stack, frame), false);
			return true;
		}
	}
	return false;
}

/* The C library's function leaves the jump itself to one that may have no symbol. */
static bool is_in_longjmp(const struct call_stack *stack)
{
	const struct frame *top = top_frame(stack);

	return top->function->role == ROLE_LONGJMP ||
	       (stack->frames.count > 1 && top[-1].function->role == ROLE_LONGJMP);
}

/* A frame knows only the last place at which it called setjmp(). */
static bool unwind_to_setjmp(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	for_each_frame_down(frame, stack) {
		if (frame->landing != NOWHERE && runs_in(stacks, frame, to)) {
			frames_unwind(stacks, stack, depth_below(stack, frame) + 1, false);
			return true;
		}
	}
	return unwind_to_function(stacks, stack, to);
}

static bool is_long_jump(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct function *jumper = named_function(stacks, from);
	bool unwinds = jumper && jumper->role == ROLE_UNWINDER;

	if (top_is(stack, FRAME_THUNK) || top_frame(stack)->function->role == ROLE_STUB)
		return false;
	/* A landing pad often follows a call that never returns, and so looks like its return. */
	if ((unwinds && catch_exception(stacks, stack, to)) || come_back(stacks, stack, to))
		return true;
	if (is_in_longjmp(stack))
		return unwind_to_setjmp(stacks, stack, to);
	return (unwinds || place_of(stacks, to).named) && unwind_to_function(stacks, stack, to);
}

/* Within a file without symbols. One that fits nothing known leaves the stack as it is. */
static bool take_unnamed_long_jump(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	struct place place = place_of(stacks, to);
	u64 key[] = { (size_t)place.symbol, place.offset };
	bool follows_setjmp = table_get(&stacks->landings, key, sizeof(key));

	if (follows_setjmp)
		return come_back(stacks, stack, to) || unwind_to_setjmp(stacks, stack, to);
	return catch_exception(stacks, stack, to) || come_back(stacks, stack, to);
}

static void take_jump(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to,
		      bool indirect)
{
	const struct function *function = named_function(stacks, to);
	struct place place = place_of(stacks, to);

	if (function && function->role == ROLE_THUNK)
		return;
	if (function && function->role == ROLE_FRAGMENT) {
		if (indirect && !runs_in(stacks, top_frame(stack), to) &&
		    !catch_exception(stacks, stack, to))
			unwind_to_function(stacks, stack, to);
		return;
	}
	if (!is_entry(place)) {
		if (place.named && unwind_tail_calls_to(stacks, stack, to))
			return;
		if (indirect && is_long_jump(stacks, stack, from, to))
			return;
	}
	take_tail_call(stacks, stack, to);
}

/* The call was not seen, or the return address is not the one that it left. */
static void take_stray_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	size_t depth = depth_of_caller(stack);
	struct frame *frame = &stack->frames.items[depth];

	/* See resume_in_tracer(). */
	if (frame->function->role == ROLE_TRACER && to != NOWHERE &&
	    function_at(&stacks->functions, to)->role == ROLE_TRACER)
		return;
	/* A signal's handler returns to a trampoline, and ends only when that is done. */
	if (frame->kind == FRAME_INTERRUPT) {
		frames_unwind(stacks, stack, depth + 1, true);
		frame->finished = true;
	} else if (to == NOWHERE) {
		frames_unwind(stacks, stack, depth, true);
	} else if (!is_entry(place_of(stacks, to))) {
		frames_unwind(stacks, stack, depth, true);
		land(stacks, stack, to);
	} else {
		/* So a coroutine begins, and so it ends. */
		if (top_is(stack, FRAME_RESUMED) && stack->frames.count > 1)
			pop_frame(stacks, stack, true);
		take_jump(stacks, stack, from, to, false);
	}
}

/* Within a file without symbols, and not to its call. So RISC-V's long jumps end, too. */
static void take_unnamed_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	if (take_unnamed_long_jump(stacks, stack, to))
		return;
	/* Having saved its caller as setjmp() does, it begins a coroutine. */
	if (top_frame(stack)->function->role == ROLE_SETJMP)
		take_tail_call(stacks, stack, to);
	else
		take_stray_return(stacks, stack, from, to);
}

static void take_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct frame *frame = &stack->frames.items[depth_of_caller(stack)];
	bool is_retpoline = stack->local_call &&
			    stack->mileage.instructions - stack->local_call <= RETPOLINE_LENGTH;

	stack->local_call = 0;
	if (to == NOWHERE) {
		if (!is_retpoline)
			take_stray_return(stacks, stack, from, to);
	} else if (call_returns_to(stacks, frame->call, to)) {
		return_from(stacks, stack, frame);
	} else if (is_retpoline && (is_entry(place_of(stacks, to)) || frame->call)) {
		take_jump(stacks, stack, from, to, true);
	} else if (frame->call && !place_of(stacks, to).named &&
		   !leaves_symbol(&stacks->functions.names, from, to)) {
		take_unnamed_return(stacks, stack, from, to);
	} else if (is_entry(place_of(stacks, to)) || !come_back(stacks, stack, to)) {
		take_stray_return(stacks, stack, from, to);
	}
}

static void take_far_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	struct place place = place_of(stacks, to), resume = {};
	size_t depth = 0;

	/* One that stays in its function only serialises the processor. */
	if (to != NOWHERE && (resume_at(stacks, stack, to) ||
			      (place.named && place.symbol == place_of(stacks, from).symbol)))
		return;
	for_each_frame_down(frame, stack) {
		if (came_from_afar(stacks, frame)) {
			resume = resume_place(stacks, frame);
			depth = depth_below(stack, frame);
			break;
		}
	}
	/* The way in may have been lost in a gap. */
	if (!resume.symbol && to != NOWHERE && unwind_to_function(stacks, stack, to))
		return;
	frames_unwind(stacks, stack, depth, true);
	if (to == NOWHERE)
		return;
	if (resume.symbol && (!place.named || !place.offset))
		push_handler(stacks, stack, to, resume);
	else
		land(stacks, stack, to);
}

void unwind_turn(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	enum branch_kind kind = stacks->blocks[from].kind;

	stack->way_out = to == NOWHERE ? kind : BRANCH_NONE;
	if (kind == BRANCH_RETURN)
		take_return(stacks, stack, from, to);
	else if (kind == BRANCH_FAR_RETURN)
		take_far_return(stacks, stack, from, to);
	else if (to == NOWHERE)
		return;
	else if (always_turns(kind))
		take_call(stacks, stack, from, to);
	else if (!leaves_symbol(&stacks->functions.names, from, to))
		take_unnamed_long_jump(stacks, stack, to);
	else
		take_jump(stacks, stack, from, to, kind > BRANCH_RETURN);
}
