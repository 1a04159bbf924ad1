// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Where no view is listening and nothing is filtered, plain calls and returns are booked here with
 * the stack's state in registers. Every other turn goes the long way, through stack_take_turn(),
 * which defines the result.
 */
#include "timeline/frames.h"
#include "timeline/striding.h"

/* Each branch here waits for two loads, which must not miss the cache. */
#define LOOKAHEAD 8

/* A struct cost, and the start of a struct mileage. */
typedef u64 cost_pair __attribute__((vector_size(16), aligned(8), may_alias));

#define PAIR(cost) (*(cost_pair *)&(cost))

struct quick_stack {
	struct frame *top;
	/* Frames above the first may be popped, and those below the second may be pushed on. */
	const struct frame *floor;
	const struct frame *ceiling;
};

/* Only what is pushed from here on is known to be whole, and counted by its function. */
static __always_inline struct quick_stack hold(const struct stacks *stacks,
					       const struct call_stack *stack)
{
	struct frame *top = top_frame(stack);
	bool may_push = stacks->is_unwatched && top->kind != FRAME_THUNK;

	return (struct quick_stack){ top, top,
				     may_push ? stack->frames.items + stack->frames.capacity - 1 :
						top };
}

static __always_inline void let_go(struct call_stack *stack, const struct quick_stack *quick,
				   cost_pair now)
{
	stack->frames.count = quick->top + 1 - stack->frames.items;
	PAIR(stack->mileage) = now;
}

static __always_inline bool push(struct quick_stack *quick, const struct call_stack *stack,
				 enum frame_kind kind, struct function *function, u32 call,
				 u32 returns_to, cost_pair now)
{
	if (unlikely(!function || function->stack != stack || quick->top >= quick->ceiling))
		return false;
	fill_frame(++quick->top, kind, function, call, returns_to);
	PAIR(quick->top->entered) = now;
	function->nr_frames++;
	function->calls++;
	return true;
}

static __always_inline void pop(struct quick_stack *quick, cost_pair now)
{
	struct function *function = quick->top->function;
	cost_pair cost = now - PAIR(quick->top->entered);

	quick->top--;
	if (!--function->nr_frames)
		PAIR(function->total) += cost;
	PAIR(function->self) += cost;
	PAIR(quick->top->function->self) -= cost;
}

static __always_inline bool take_return(struct quick_stack *quick, u32 to, cost_pair now)
{
	if (unlikely(quick->top->returns_to != to))
		return false;
	while (likely(quick->top > quick->floor)) {
		bool is_last = quick->top->kind != FRAME_TAIL;

		pop(quick, now);
		if (is_last)
			return true;
	}
	return false;
}

static __always_inline bool take_jump(struct quick_stack *quick, const struct call_stack *stack,
				      struct function *function, cost_pair now)
{
	u32 returns_to = quick->top->returns_to;

	if (unlikely(is_replaced_by_tail_call(quick->top))) {
		if (quick->top == quick->floor || !function || function->stack != stack)
			return false;
		pop(quick, now);
	}
	return push(quick, stack, FRAME_TAIL, function, NOWHERE, returns_to, now);
}

static __always_inline bool take_turn(struct quick_stack *quick, const struct call_stack *stack,
				      const struct turn *turn, const struct target *targets, u32 to,
				      cost_pair now)
{
	if (turn->kind == TURN_RETURN)
		return take_return(quick, to, now);
	if (turn->kind == TURN_CALL)
		return push(quick, stack, FRAME_CALLED, targets[to].entry, turn->from,
			    turn->returns_to, now);
	if (unlikely(turn->kind == TURN_OTHER))
		return false;
	return targets[to].symbol == turn->symbol ||
	       take_jump(quick, stack, targets[to].entry, now);
}

/* A time dates the bit or the cue that follows it in the trace. Returns the thread's time. */
static u64 pass_stamps(struct call_stack *stack, struct moment *now, struct stride_run *run, u32 at,
		       u32 cue)
{
	const struct stamp *stamp = run->stamp;

	while (stamp->at <= at && stamp->cue <= cue)
		stamp++;
	if (stamp != run->stamp && run->batch->timed) {
		moment_advance(now, stamp[-1].ticks);
		stack->now.time = now->time;
		stack->now.ticks = now->ticks;
		stack->mileage.time = max(stack->mileage.time, now->time);
	}
	run->stamp = stamp;
	return stack->mileage.time;
}

static void take_long_way(struct stacks *stacks, struct call_stack *stack, const struct turn *turn,
			  u32 to)
{
	stacks->targets[to].symbol = place_in_block(&stacks->functions.names, to, 0).symbol;
	if (turn->kind != TURN_JUMP || stacks->targets[to].symbol != turn->symbol)
		stack_take_turn(stacks, stack, turn->from, to);
	stack_arrive(stacks, stack, to);
}

void stacks_take_strides(struct view *view, struct moment *moment, struct stride_run *run)
{
	struct stacks *stacks = to_stacks(view);
	struct call_stack *stack = stack_at(stacks, moment);
	const struct target *targets = stacks->targets;
	const u32 *by_stride = stacks->routes.by_stride, *end = run->end;
	const char *routes = stacks->routes.memory;
	s64 to_stamp = (s64)run->stamp->at - run->at;
	struct quick_stack quick;
	u32 cue = run->cue;
	cost_pair start;

	stack_arrive(stacks, stack, stride_block(*run->first));
	quick = hold(stacks, stack);
	start = PAIR(stack->mileage);
	for (const u32 *stride = run->first; stride < end; stride++) {
		const struct route *route = (const void *)(routes + by_stride[*stride]);

		if (likely(stride + 2 * LOOKAHEAD < end)) {
			__builtin_prefetch(&by_stride[stride[2 * LOOKAHEAD]]);
			__builtin_prefetch(routes + by_stride[stride[LOOKAHEAD]]);
		}
		if (unlikely(!route->instructions))
			route = routes_learn(&stacks->routes, &stacks->functions.names,
					     &stacks->timeline->flow, *stride,
					     run->batch->measured);
		for (const struct turn *turn = route->turns, *last = turn + route->nr_turns;
		     turn < last; turn++) {
			u32 to = turn->to ?: stride_block(stride[1]);
			cost_pair now;

			if (unlikely(turn->at >= to_stamp)) {
				u32 at = run->stamp->at - to_stamp;

				start[1] = pass_stamps(stack, moment, run, at + turn->at, cue);
				to_stamp = (s64)run->stamp->at - at;
			}
			now = start + (cost_pair){ turn->instructions };
			if (likely(take_turn(&quick, stack, turn, targets, to, now)))
				continue;
			let_go(stack, &quick, now);
			take_long_way(stacks, stack, turn, to);
			quick = hold(stacks, stack);
		}
		start += (cost_pair){ route->instructions };
		to_stamp -= route->width;
		cue += route->nr_cues;
	}
	let_go(stack, &quick, start);
}
