// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "timeline/coroutines.h"
#include "timeline/frames.h"
#include "timeline/unwind.h"

/* How many frames one branch may leave. It bounds the cost of a search that fails. */
#define MAX_UNWIND 65536
/* A system call that is restarted resumes at its own instruction, and a trap after its own. */
#define TRAP_SIZE 4
/* A retpoline returns within so many instructions of its call. */
#define RETPOLINE_LENGTH 4

static struct place place_of(struct stacks *stacks, u32 block)
{
	return place_in_block(&stacks->functions.names, block, 0);
}

static bool is_entry(struct place place)
{
	return place.named && !place.offset;
}

static bool is_near(struct place place, struct place other)
{
	return place.symbol == other.symbol &&
	       place.offset - other.offset + TRAP_SIZE <= 2 * TRAP_SIZE;
}

static bool has_no_frame(const struct function *function)
{
	return function->role == ROLE_THUNK || function->role == ROLE_FRAGMENT;
}

/* NULL without a symbol, where no function need begin. */
static struct function *named_function(struct stacks *stacks, u32 block)
{
	return place_of(stacks, block).named ? function_at(&stacks->functions, block) : NULL;
}

static bool runs_in(struct stacks *stacks, const struct frame *frame, u32 block)
{
	const struct function *function = named_function(stacks, block);

	return frame->function->place.symbol == place_of(stacks, block).symbol ||
	       (function && is_fragment_of(function, frame->function));
}

#define for_each_frame_down(frame, stack)                                                  \
	for (struct frame *frame = (stack)->frames.items + (stack)->frames.count,          \
			  *floor = frame - min((stack)->frames.count, (size_t)MAX_UNWIND); \
	     frame > floor && frame--;)

static size_t depth_below(const struct call_stack *stack, const struct frame *frame)
{
	return frame - stack->frames.items;
}

static bool was_jumped_to(const struct frame *frame)
{
	return frame->kind == FRAME_TAIL ||
	       (frame->kind == FRAME_RESUMED && !frame->call && frame[-1].kind == FRAME_RESUMED);
}

/* The depth without the top frame and those that jumped to it. */
static size_t depth_of_caller(const struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);

	while (was_jumped_to(frame))
		frame--;
	return depth_below(stack, frame);
}

static void push(struct stacks *stacks, struct call_stack *stack, enum frame_kind kind, u32 block)
{
	frames_settle(stacks, stack);
	push_frame(stacks, stack, kind, function_at(&stacks->functions, block), NOWHERE, NOWHERE);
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

/* A handler that has finished gives way to the next, which then returns in its place. */
static void push_handler(struct stacks *stacks, struct call_stack *stack, u32 block,
			 struct place resume)
{
	if (top_is(stack, FRAME_INTERRUPT) && top_frame(stack)->finished &&
	    stack->state != STACK_INTERRUPTED) {
		resume = top_frame(stack)->resume;
		pop_frame(stacks, stack, true);
	}
	push(stacks, stack, FRAME_INTERRUPT, block);
	top_frame(stack)->resume = resume;
}

/* Leaves the frames above the innermost one that @block may belong to. */
static bool unwind_to_function(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	for_each_frame_down(frame, stack) {
		if (runs_in(stacks, frame, block)) {
			frames_unwind(stacks, stack, depth_below(stack, frame) + 1, false);
			return true;
		}
	}
	return false;
}

static void land(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	if (!unwind_to_function(stacks, stack, block))
		push(stacks, stack, FRAME_INFERRED, block);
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

static void push_call(struct stacks *stacks, struct call_stack *stack, u32 from,
		      struct function *function)
{
	if (function->role == ROLE_SETJMP)
		top_frame(stack)->landing = from;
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
	} else if (is_entry(place_of(stacks, to)) || !come_back(stacks, stack, to)) {
		take_stray_return(stacks, stack, from, to);
	}
}

static bool came_from_afar(struct stacks *stacks, const struct frame *frame)
{
	return frame->kind == FRAME_INTERRUPT || frame->kind == FRAME_TRAP ||
	       stacks->blocks[frame->call].kind == BRANCH_FAR_CALL;
}

static struct place resume_place(struct stacks *stacks, const struct frame *frame)
{
	struct place place = frame->resume;

	if (frame->call != NOWHERE) {
		place = place_of(stacks, frame->call);
		place.offset += stacks->blocks[frame->call].size;
	}
	return place;
}

/* Leaves the innermost interrupt, handler or system call that returns to @block. */
static bool resume_at(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	for_each_frame_down(frame, stack) {
		if (came_from_afar(stacks, frame) &&
		    is_near(resume_place(stacks, frame), place_of(stacks, block))) {
			frames_unwind(stacks, stack, depth_below(stack, frame), true);
			return true;
		}
	}
	return false;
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
	else
		take_jump(stacks, stack, from, to, kind > BRANCH_RETURN);
}

/* The flow is not where it was left, and what it did meanwhile is unknown. */
static void find_again(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	const struct function *function = named_function(stacks, block);

	if (runs_in(stacks, top_frame(stack), block) || (function && function->role == ROLE_THUNK))
		return;
	/* A driver's pause around a context switch hides none of the thread's own work. */
	if (!function || !function->in_kernel || !top_frame(stack)->function->in_kernel ||
	    stack->way_out != BRANCH_NONE)
		stack->nr_doubtful = stack->frames.count;
	if (unwind_to_function(stacks, stack, block))
		return;
	/* Or a run of gaps would pile up guesses. */
	if (stack->frames.count > 1 && top_is(stack, FRAME_INFERRED))
		pop_frame(stacks, stack, false);
	push(stacks, stack, FRAME_INFERRED, block);
}

/* The module's outermost frame stands for all that it does, until the flow has left its code. */
static bool resume_in_tracer(struct stacks *stacks, struct call_stack *stack)
{
	size_t depth = stack->frames.count;

	/* It may have had the kernel write the register. */
	if (depth > 1 && top_frame(stack)->function->role != ROLE_TRACER)
		depth--;
	if (stack->frames.items[depth - 1].function->role != ROLE_TRACER)
		return false;
	while (depth > 1 && stack->frames.items[depth - 2].function->role == ROLE_TRACER)
		depth--;
	frames_unwind(stacks, stack, depth, true);
	return true;
}

/* Tracing was off while the kernel ran, or code outside the address filters. */
static void end_pause(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	struct place place = place_of(stacks, block);
	enum branch_kind way_out = stack->way_out;

	if (resume_in_tracer(stacks, stack) || is_near(stack->resume, place) ||
	    resume_at(stacks, stack, block))
		return;
	if (place.named && place.offset) {
		find_again(stacks, stack, block);
	} else if (way_out == BRANCH_NONE || way_out == BRANCH_FAR_CALL) {
		push_handler(stacks, stack, block, stack->resume);
	} else {
		/* A function that jumped out has returned from there. */
		if (!always_turns(way_out))
			frames_unwind(stacks, stack, depth_of_caller(stack), false);
		push(stacks, stack, FRAME_CALLED, block);
	}
}

void unwind_arrival(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	bool is_called = stack->state == STACK_PAUSED && is_entry(place_of(stacks, block));

	if (stack->state == STACK_INTERRUPTED) {
		push_handler(stacks, stack, block, stack->resume);
	} else if (stack->state == STACK_TRAPPED) {
		push(stacks, stack, FRAME_TRAP, block);
		top_frame(stack)->resume = stack->resume;
	} else if (!stack->frames.count) {
		push(stacks, stack, is_called ? FRAME_CALLED : FRAME_INFERRED, block);
	} else if (stack->state == STACK_PAUSED) {
		end_pause(stacks, stack, block);
	} else {
		find_again(stacks, stack, block);
	}
	/* The trace may have begun in the handler that has just ended. */
	if (!stack->frames.count)
		push(stacks, stack, FRAME_INFERRED, block);
	stack->state = STACK_FLOWING;
	stack->way_out = BRANCH_NONE;
}
