// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/coroutines.h"
#include "lib/stack/forks.h"
#include "lib/stack/frame-search.h"
#include "lib/stack/long-jumps.h"
#include "lib/calls/roles.h"
#include "lib/stack/unwind.h"

/* A retpoline returns within so many instructions of its call. */
#define RETPOLINE_LENGTH 4

static bool returns_to(struct stacks *stacks, const struct frame *frame, u32 block)
{
	return call_returns_to(&stacks->functions.names, frame->call, block);
}

/* From now on, calls and jumps to @block take the short way. */
static struct function *learn_entry(struct stacks *stacks, u32 block)
{
	struct function *function = function_at(&stacks->functions, block);
	struct place place = bounds_of(stacks, block);

	if ((place.named && place.offset) || has_no_frame(function) ||
	    function->role == ROLE_SETJMP)
		return function;
	store_target(&stacks->targets[block], (struct target){ function, place.symbol });
	/* Views must hear of each call of the first two. The third gives way to the next function. */
	if (function->wanted || function->role == ROLE_TRACER || function->role == ROLE_RESOLVER)
		return function;
	if (function->id >= stacks->nr_plain_functions)
		stacks->nr_plain_functions = function->id + 1;
	atomic_store_explicit(&stacks->plain_entries[block], function->id + 1,
			      memory_order_release);
	return function;
}

static void land(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	drop_first_handler(stacks, stack);
	if (unwind_to_function(stacks, stack, block))
		return;
	/* The frames that were a guess have turned out to be another's. */
	if (stack->frames.count <= stack->nr_guessed && stack->goroutine)
		frames_unwind(stacks, stack, 0, false);
	if (!stack->frames.count && fork_inherit(stacks, stack, block))
		return;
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
		       (is_stub(frames[first].function) ||
			frames[first].function == top_frame(stack)->function))
			first++;
		if (max(stack->nr_doubtful, stack->nr_guessed) > first ||
		    stack->nr_doubtful > depth || frame->function->in_kernel)
			frames_unwind(stacks, stack, first, false);
		else
			coroutine_suspend(stacks, stack, first);
	}
	frames_unwind(stacks, stack, depth, true);
}

/* For a branch to just after a call: a return, a long jump, or a switch of coroutines. */
static bool come_back(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	for_each_frame_down(frame, stack) {
		if (returns_to(stacks, frame, to)) {
			return_from(stacks, stack, frame);
			return true;
		}
	}
	return land_after_setjmp(stacks, stack, from, to) ||
	       coroutine_resume(stacks, stack, from, to);
}

static void push_call(struct stacks *stacks, struct call_stack *stack, u32 from,
		      struct function *function)
{
	if (function->role == ROLE_SETJMP)
		note_setjmp(stacks, stack, from);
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
	struct place place = bounds_of(stacks, to);

	if (block->kind != BRANCH_CALL)
		return false;
	if (!place.named)
		return !block->displacement || exit_of(&stacks->functions, to) == EXIT_RETPOLINE ||
		       exit_of(&stacks->functions, to) == EXIT_RETURN_THUNK;
	/* The stubs of a retpoline PLT share the second half of their thunk. */
	if (!strcmp(place_of(stacks, to).symbol->name, "retpoline@plt"))
		return exit_of(&stacks->functions, to) == EXIT_RETPOLINE;
	return place.offset && !leaves_extent(&stacks->functions, from, to);
}

/* An inlined retpoline stands for a call if it is called, and else for a jump. */
static bool begins_retpoline(struct stacks *stacks, u32 id)
{
	const struct block *block = &stacks->blocks[id];

	return block->kind == BRANCH_CALL && block->nr_instructions == 1 &&
	       exit_of(&stacks->functions, block->next[EDGE_TAKEN]) == EXIT_RETPOLINE;
}

static void take_call(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct function *caller = function_around(&stacks->functions, from);

	if (is_local_call(stacks, from, to) || (caller && caller->role == ROLE_THUNK)) {
		stack->local_call = stack->counters.instructions;
		if (begins_retpoline(stacks, to) && !top_is(stack, FRAME_THUNK))
			push_frame(stacks, stack, FRAME_THUNK, top_frame(stack)->function, from,
				   NOWHERE);
		return;
	}
	frames_settle(stacks, stack);
	push_call(stacks, stack, from, learn_entry(stacks, to));
}

static void take_tail_call(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	struct function *function = learn_entry(stacks, to);
	u32 call = top_frame(stack)->call;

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

/* The C library's function leaves the jump itself to one that may have no symbol. */
static bool is_in_longjmp(const struct call_stack *stack)
{
	const struct frame *top = top_frame(stack);

	return top->function->role == ROLE_LONGJMP ||
	       (stack->frames.count > 1 && top[-1].function->role == ROLE_LONGJMP);
}

/* For an indirect jump that is not to the start of a function. */
static bool take_long_jump(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	if (top_is(stack, FRAME_THUNK) || is_stub(top_frame(stack)->function))
		return false;
	/* A landing pad often follows a call that never returns, and so looks like its return. */
	if (catch_exception(stacks, stack, from, to) || come_back(stacks, stack, from, to))
		return true;
	if (!switches_stacks(&stacks->functions, from) && !is_in_longjmp(stack))
		return bounds_of(stacks, to).named && unwind_to_function(stacks, stack, to);
	if (!bounds_of(stacks, to).named && !is_in_longjmp(stack))
		return false;
	return land_in_function(stacks, stack, from, to) ||
	       (top_frame(stack)->function->role != ROLE_CONTEXT &&
		land_below_all(stacks, stack, to));
}

/* What a jump leads to may be known by nothing but that jump. */
static const struct function *jump_target(struct stacks *stacks, const struct call_stack *stack,
					  u32 to, bool indirect)
{
	const struct function *jumper = top_frame(stack)->function;
	struct function *function = function_around(&stacks->functions, to);

	/* The loader's resolver has no name without its debug symbols. */
	if (!place_of(stacks, to).named && !strcmp(jumper->name, "resolve@plt"))
		function_at(&stacks->functions, to)->role = ROLE_RESOLVER;
	else if (function && (!indirect || !is_entry(bounds_of(stacks, to))))
		judge_jump_target(&stacks->functions, function, jumper);
	return function;
}

/* musl's loader starts the program from deep in its own calls, on a stack without them. */
static bool starts_program(struct stacks *stacks, const struct call_stack *stack, u32 from, u32 to)
{
	const struct block *block = &stacks->blocks[to];
	const struct region *region = image_region(&stacks->timeline->trace->image, block->region);

	return switches_stacks(&stacks->functions, from) && depth_of_caller(stack) &&
	       is_entry_point(&stacks->functions.tables, region->file,
			      region->offset + block->offset);
}

static void take_jump(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to,
		      bool indirect)
{
	const struct function *function = jump_target(stacks, stack, to, indirect);
	struct place place = bounds_of(stacks, to);

	if (function && function->role == ROLE_THUNK)
		return;
	if (switches_stacks(&stacks->functions, from) && catch_exception(stacks, stack, from, to))
		return;
	if (function && function->role == ROLE_PART && !top_is(stack, FRAME_THUNK)) {
		if (indirect && !runs_in(stacks, top_frame(stack), to))
			take_long_jump(stacks, stack, from, to);
		return;
	}
	if (starts_program(stacks, stack, from, to)) {
		frames_abandon(stacks, stack, 0);
		push_at(stacks, stack, FRAME_CALLED, to);
		return;
	}
	if (!is_entry(place)) {
		if (switches_stacks(&stacks->functions, from) &&
		    take_long_jump(stacks, stack, from, to))
			return;
		if (place.named && unwind_tail_calls_to(stacks, stack, to))
			return;
		/* A kprobe's slot has run the instruction that the breakpoint stands on. */
		if (top_frame(stack)->function->role == ROLE_PROBE &&
		    unwind_to_function(stacks, stack, to))
			return;
		if (indirect && take_long_jump(stacks, stack, from, to))
			return;
	} else if (exit_of(&stacks->functions, from) == EXIT_LOADED_JUMP &&
		   !top_is(stack, FRAME_THUNK)) {
		land_by_returns(stacks, stack, from, to);
	}
	if (leaves_extent(&stacks->functions, from, to) ||
	    stacks->blocks[from].kind == BRANCH_RETURN)
		take_tail_call(stacks, stack, to);
}

/* The probed function has returned. What the probe does next is no part of its call. */
static void enter_return_probe(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	size_t depth = depth_of_caller(stack);
	u32 call = stack->frames.items[depth].call;

	frames_unwind(stacks, stack, depth, true);
	push_frame(stacks, stack, FRAME_CALLED, function_at(&stacks->functions, to), call, NOWHERE);
}

/* The call was not seen, or the return address is not the one that it left. */
static void take_stray_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	size_t depth = depth_of_caller(stack);
	struct frame *frame = &stack->frames.items[depth];
	enum role role = to == NOWHERE ? ROLE_PLAIN : function_at(&stacks->functions, to)->role;

	/* See resume_in_tracer(). */
	if (frame->function->role == ROLE_TRACER && role == ROLE_TRACER)
		return;
	if (role == ROLE_RETURN_PROBE) {
		enter_return_probe(stacks, stack, to);
	} else if (frame->kind == FRAME_INTERRUPT ||
		   (!depth && !frame->call && is_trampoline(&stacks->blocks[to]))) {
		/* A signal's handler returns to a trampoline, and ends only when that is done. */
		frames_unwind(stacks, stack, depth + 1, true);
		frame->finished = true;
	} else if (to == NOWHERE) {
		frames_unwind(stacks, stack, depth, true);
	} else if (!bounds_of(stacks, to).named && frame->function->role == ROLE_SETJMP &&
		   frame->call) {
		/* Having saved its caller as setjmp() does, it begins a coroutine. */
		take_tail_call(stacks, stack, to);
	} else if (!is_entry(bounds_of(stacks, to))) {
		frames_unwind(stacks, stack, depth, true);
		land(stacks, stack, to);
	} else {
		/* So a coroutine begins, and so it ends. */
		if (top_is(stack, FRAME_RESUMED) && stack->frames.count > 1)
			pop_frame(stacks, stack, true);
		take_jump(stacks, stack, from, to, false);
	}
}

/* Go's handlers make a thread call a function, which returns to where the signal came. */
static bool ends_injected_call(struct stacks *stacks, const struct frame *frame, u32 to)
{
	return frame->kind == FRAME_INTERRUPT && is_near(frame->resume, place_of(stacks, to));
}

/* Not to the caller: an exception, a long jump, or a switch of coroutines. */
static bool take_long_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	if (catch_exception(stacks, stack, from, to))
		return true;
	if (is_entry(bounds_of(stacks, to)))
		return false;
	return come_back(stacks, stack, from, to) ||
	       (switches_stacks(&stacks->functions, from) &&
		(bounds_of(stacks, to).named || is_in_longjmp(stack)) &&
		(land_in_function(stacks, stack, from, to) ||
		 (is_in_longjmp(stack) && land_below_all(stacks, stack, to))));
}

static void take_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct frame *frame = &stack->frames.items[depth_of_caller(stack)];
	bool is_retpoline = stack->local_call &&
			    stack->counters.instructions - stack->local_call <= RETPOLINE_LENGTH &&
			    exit_of(&stacks->functions, from) != EXIT_RETURN_THUNK;

	stack->local_call = 0;
	if (to == NOWHERE) {
		if (!is_retpoline)
			take_stray_return(stacks, stack, from, to);
	} else if (returns_to(stacks, frame, to) || ends_injected_call(stacks, frame, to)) {
		if (!switches_stacks(&stacks->functions, from) ||
		    !catch_exception(stacks, stack, from, to))
			return_from(stacks, stack, frame);
	} else if (is_retpoline && (is_entry(bounds_of(stacks, to)) || frame->call ||
				    exit_of(&stacks->functions, from) == EXIT_RETPOLINE)) {
		take_jump(stacks, stack, from, to, true);
	} else if (!take_long_return(stacks, stack, from, to)) {
		take_stray_return(stacks, stack, from, to);
	}
}

static void take_far_return(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	struct place place = bounds_of(stacks, to), resume = {};
	size_t depth = 0;

	forks_note(stack);
	/* One that stays in its function only serialises the processor. */
	if (to != NOWHERE && (resume_at(stacks, stack, to) ||
			      (place.named && !leaves_extent(&stacks->functions, from, to))))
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
	/* One symbol covers a whole page of kprobes' slots. */
	if (resume.symbol && (!place.named || !place.offset ||
			      function_at(&stacks->functions, to)->role == ROLE_PROBE))
		push_handler(stacks, stack, to, resume);
	else
		land(stacks, stack, to);
}

void unwind_edge(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	enum branch_kind kind = stacks->blocks[from].kind;

	stack->way_out = to == NOWHERE ? kind : BRANCH_NONE;
	if (kind == BRANCH_RETURN)
		take_return(stacks, stack, from, to);
	else if (kind == BRANCH_FAR_RETURN)
		take_far_return(stacks, stack, from, to);
	else if (to == NOWHERE)
		return;
	else if (is_call_edge(kind))
		take_call(stacks, stack, from, to);
	else
		take_jump(stacks, stack, from, to, kind > BRANCH_RETURN);
}
