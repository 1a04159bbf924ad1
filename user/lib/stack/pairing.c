// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * This loop runs for every call and return of a trace, so its frames and sums are much smaller than
 * the real ones. The functions of frames.h define the result.
 */
#include "lib/stack/pairing.h"
#include "lib/stack/quick-stack.h"

/* No block has these numbers. */
#define NO_RETURN	    U32_MAX
#define RETURNS_WITH_CALLER (U32_MAX - 1)

/* What changes at each edge. The compiler keeps it in registers. */
struct progress {
	enum reduction reduction; /* a constant, for which the loop is compiled */
	const struct call_edge *edge;
	struct paired_frame *top;
	struct paired_call *next_call;
	u32 *called;
	packed_cost callees;
	packed_cost at_origin;
};

static packed_cost clocks_at_origin(const struct pairing *pairing)
{
	return pairing->clock.start[0] + ((pairing->clock.start[1] - pairing->start_time) << 32);
}

static __attribute__((noinline)) packed_cost move_clock(struct pairing *pairing, u32 instructions)
{
	clock_at(&pairing->clock, &pairing->origin, instructions, 0, pairing->now, pairing->cursor);
	return clocks_at_origin(pairing);
}

/* Like clock_at(). The rate has 32 bits of fraction, so the time comes out in the upper half. */
static __always_inline packed_cost read_clocks(struct pairing *pairing, struct progress *at)
{
	u64 along = at->edge->instructions - pairing->origin;

	if (at->reduction == REDUCE_TO_OPEN_CALLS)
		return 0;
	if (unlikely(along > pairing->clock.length)) {
		at->at_origin = move_clock(pairing, at->edge->instructions);
		along = at->edge->instructions - pairing->origin;
	}
	return at->at_origin + along + (pairing->clock.rate * along & ~(u64)U32_MAX);
}

static __always_inline void enter(struct pairing *pairing, struct progress *at, u32 function,
				  u32 returns_to, packed_cost now)
{
	struct paired_frame *frame = ++at->top;

	frame->function = function;
	frame->returns_to = returns_to;
	frame->edge = at->edge;
	if (at->reduction == REDUCE_TO_CALLS) {
		frame->call = at->next_call++;
		frame->call->entered = now;
		frame->call->function = function - 1;
		frame->call->depth = frame - pairing->frames;
		frame->call->size = 0;
		frame->call->first_edge = at->edge - pairing->first;
	} else if (at->reduction == REDUCE_TO_COSTS) {
		frame->entered = now;
		frame->earlier_callees = at->callees;
		frame->earlier_total = pairing->sums[function].total;
		at->callees = 0;
	}
}

static __always_inline void leave(struct pairing *pairing, struct progress *at, packed_cost now)
{
	const struct paired_frame *frame = at->top--;

	if (at->reduction == REDUCE_TO_CALLS) {
		frame->call->cost = now - frame->call->entered;
		frame->call->size = at->next_call - frame->call;
		frame->call->last_edge = at->edge - pairing->first;
	} else if (at->reduction == REDUCE_TO_COSTS) {
		struct function_sum *sum = &pairing->sums[frame->function];
		packed_cost cost = now - frame->entered;

		/* Whether it is the first call cannot be predicted, so this has no branch. */
		*at->called = frame->function;
		at->called += !sum->calls++;
		sum->self += cost - at->callees;
		/* This overwrites what recursive calls have added, since the cost includes them. */
		sum->total = frame->earlier_total + cost;
		at->callees = frame->earlier_callees + cost;
	}
}

static __always_inline bool take_exit(struct pairing *pairing, struct progress *at, packed_cost now)
{
	if (unlikely(at->top->returns_to != at->edge->to)) {
		const struct paired_frame *caller = at->top;

		while (caller->returns_to == RETURNS_WITH_CALLER)
			caller--;
		if (caller->returns_to != at->edge->to)
			return false;
		while (at->top > caller)
			leave(pairing, at, now);
	}
	leave(pairing, at, now);
	return true;
}

/*
 * Whether a tail call of @function can be paired. It cannot if the chain of tail calls has that
 * function already, is too long, or began before these frames; see tail_call_base().
 */
static __always_inline bool extends_chain(const struct paired_frame *top, u32 function)
{
	const struct paired_frame *frame = top;

	for (; frame->returns_to == RETURNS_WITH_CALLER; frame--)
		if (frame->function == function || top - frame == MAX_TAIL_CALLS)
			return false;
	return frame->returns_to != NO_RETURN;
}

static bool stays_in_function(const struct stacks *stacks, const struct call_edge *jump)
{
	struct target source = load_target(&stacks->targets[jump->from]);
	struct target target = load_target(&stacks->targets[jump->to]);

	return effect_between(jump, &source, &target) == JUMP_STAYS;
}

static __always_inline bool take_entry(struct pairing *pairing, struct progress *at,
				       packed_cost now)
{
	const struct call_edge *edge = at->edge;
	u32 function =
		atomic_load_explicit(&pairing->plain_entries[edge->to], memory_order_acquire);
	u32 returns_to = edge->returns_to;

	if (unlikely(function - 1 >= pairing->nr_functions))
		return edge->kind != CALL_EDGE_CALL && stays_in_function(pairing->stacks, edge);
	if (unlikely(edge->kind != CALL_EDGE_CALL)) {
		if (edge->kind == CALL_EDGE_OTHER || !extends_chain(at->top, function))
			return false;
		returns_to = RETURNS_WITH_CALLER;
	}
	enter(pairing, at, function, returns_to, now);
	return true;
}

static __always_inline void take_edges(struct pairing *pairing, const struct call_edge *end,
				       enum reduction reduction)
{
	struct progress at = {
		.reduction = reduction,
		.edge = pairing->edge,
		.top = pairing->frames,
		.next_call = pairing->next_call,
		.called = pairing->called,
		.at_origin = clocks_at_origin(pairing),
	};

	for (; at.edge < end; at.edge++) {
		packed_cost now = read_clocks(pairing, &at);

		if (unlikely(at.edge->kind == CALL_EDGE_RETURN ? !take_exit(pairing, &at, now) :
								 !take_entry(pairing, &at, now)))
			break;
	}
	pairing->edge = at.edge;
	pairing->top = at.top;
	pairing->next_call = at.next_call;
	pairing->called = at.called;
	pairing->callees = at.callees;
}

void pair_plain_edges(struct pairing *pairing)
{
	/* The last edge may be a jump that stays in its function; see struct path_refs. */
	const struct call_edge *end =
		pairing->end - (pairing->end[-1].kind == CALL_EDGE_INDIRECT_JUMP);

	pairing->frames->returns_to = NO_RETURN;
	if (pairing->reduction == REDUCE_TO_COSTS)
		take_edges(pairing, end, REDUCE_TO_COSTS);
	else if (pairing->reduction == REDUCE_TO_CALLS)
		take_edges(pairing, end, REDUCE_TO_CALLS);
	else
		take_edges(pairing, end, REDUCE_TO_OPEN_CALLS);
}
