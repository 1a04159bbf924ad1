// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Walks a segment in which every branch takes a bit, Arm's "atom". A target gives the address at
 * its own position in the trace, and is never deferred. An indirect branch without a target takes
 * its address from the return stack.
 */
#include "lib/flow/moves.h"

static const char not_taken[] =
	"the code has a branch that is always taken, the trace one that is not";
static const char no_exception[] = "the code has a system call, the trace no exception for it";
static const char address_elsewhere[] = "the code does not lead to an address that the trace gives";
static const char exception_elsewhere[] = "the code does not lead to the address of an exception";
static const char source_elsewhere[] = "the code does not lead to a branch at a source address";

/* The control event that @trace_event is, if it lies at the position @at; or NULL. */
static __always_inline const struct control_event *
control_at(const struct walker *walker, const struct trace_event *trace_event, u32 at)
{
	return unlikely(trace_event->at == at) ?
		       &segment_of(walker)->controls.items[trace_event->control] :
		       NULL;
}

static bool ends_trace(const struct control_event *control)
{
	return control->kind == CONTROL_DISABLE || control->kind == CONTROL_LOSS ||
	       control->kind == CONTROL_END;
}

/*
 * Handles a trace that continues past an instruction that always branches. The file is not what
 * ran, but a patch may have changed only that instruction. So a gap is reported that skips no
 * trace, and decoding continues at the next instruction, as in Arm's own decoders.
 */
static bool run_past(struct walker *walker, const char *detail)
{
	u32 next = edge_block(walker, EDGE_ONWARD);
	u64 onward = edge_address(walker, EDGE_ONWARD);

	walker_mismatch(walker, detail);
	walker->doubted = walker->address;
	walker->block = next;
	walker->address = onward;
	return false;
}

/* Some cores report a jump to the next instruction as not taken. */
static bool is_always_taken(const struct block *block)
{
	if (block->kind == BRANCH_JUMP)
		return block->displacement;
	return block->kind > BRANCH_JUMP && block->kind != BRANCH_CONDITIONAL;
}

static __always_inline void run_direct(struct walker *walker, bool taken,
				       const struct control_event *control)
{
	const struct block *block = block_of(walker);
	enum edge edge = block->kind == BRANCH_CONDITIONAL ? taken : only_edge(block);

	if (unlikely(control) && control->kind == CONTROL_DISABLE)
		run_out(walker, edge_address(walker, edge), edge);
	else
		run_edge(walker, edge);
}

static bool run_without_address(struct walker *walker, const struct control_event *control)
{
	u32 caller;
	u64 target;

	if (control && ends_trace(control)) {
		run_out(walker, control->has_target ? control->target : 0, true);
		return true;
	}
	if (!(segment_of(walker)->inferred_traits & TRAIT_POPS))
		return walker_mismatch(walker, walker_no_target);
	caller = pop_return(walker);
	if (!locate_caller(walker, caller, &target))
		return walker_mismatch(walker, walker_unknown_return);
	run_indirect_to(walker, caller, target);
	return true;
}

/* Runs a block and its branch, consuming the next bit if @by_atom, or else the next event. */
static __always_inline bool run_branch(struct walker *walker, bool taken, bool by_atom)
{
	const struct trace_event *after = walker->trace_event + !by_atom;
	u32 at = walker->at + (by_atom ? BIT_WIDTH : 0);
	bool is_indirect = block_of(walker)->kind > BRANCH_CONDITIONAL;
	bool takes_target = is_indirect && after->at == at + EVENT_IS_TARGET;

	if (!is_indirect) {
		run_direct(walker, taken, control_at(walker, after, at));
	} else if (takes_target) {
		/* A return that has an address leaves the return stack as it is. */
		run_indirect_to(walker, after->block, after->target);
	} else if (!run_without_address(walker, control_at(walker, after, at))) {
		return false;
	}
	if (by_atom)
		take_bit(walker);
	else
		take_trace_event(walker);
	if (takes_target)
		take_trace_event(walker);
	return true;
}

/* Steps towards a source address: the branch there was taken, and no branch before it was. */
static bool step_to_source(struct walker *walker, u64 source)
{
	const struct block *block = block_of(walker);
	u64 last = walker->address + branch_offset(block);

	if (is_versioned(block))
		return walker_has_code(walker);
	if (last == source && takes_atom(block->kind))
		return run_branch(walker, true, false);
	if (last >= source || (block->kind >= BRANCH_JUMP && block->kind != BRANCH_CONDITIONAL))
		return trouble(walker, GAP_MISMATCH, source_elsewhere);
	run_edge(walker, EDGE_ONWARD);
	return true;
}

/* The exception that a system call causes is listed as the branch of that instruction. */
static void run_system_call(struct walker *walker, const struct control_event *control)
{
	u64 handler = control->has_target ? control->target : 0;

	if (control->disables || !control->has_target) {
		run_out(walker, handler, true);
		walker->state = WALKER_IDLE;
	} else {
		u32 next = worker_find(walker->worker, space_of(walker), handler, control->mode);

		if (next == NOWHERE)
			walker->way_back = control->ip;
		run_block(walker, next, handler, true);
	}
	if (control->disables && walker->batch) {
		struct flow_event *event = walker_list_event(walker, FLOW_DISABLE);

		event->transfer.from = control->ip;
		event->transfer.to = handler;
		event->transfer.trace_event = event_index(walker);
	}
	take_trace_event(walker);
}

/* Steps towards an exception's return address. The instructions before it ran, but have no atom. */
static bool step_to_exception(struct walker *walker, const struct control_event *control)
{
	const struct block *block = block_of(walker);
	u64 left = control->ip - walker->address;

	if (is_versioned(block))
		return walker_has_code(walker);
	if (block->kind == BRANCH_FAR_CALL && left == block->size)
		run_system_call(walker, control);
	else if (left < block->size ? shorten_block(walker, left) :
				      block->kind == BRANCH_NONE && control->ip > walker->address)
		run_edge(walker, EDGE_ONWARD);
	else
		return trouble(walker, GAP_MISMATCH, exception_elsewhere);
	return true;
}

/* Takes one step when no branch bits are left before the next trace event. */
static bool approach_trace_event(struct walker *walker)
{
	const struct control_event *control;

	if (is_target(walker->trace_event)) {
		if (walker->trace_event->target != walker->address)
			return trouble(walker, GAP_MISMATCH, address_elsewhere);
		walker->block = walker->trace_event->block;
		take_trace_event(walker);
		return true;
	}
	control = next_control(walker);
	if (control->kind == CONTROL_BRANCH)
		return step_to_source(walker, control->ip);
	if (control->kind == CONTROL_INTERRUPT && control->has_ip && control->ip != walker->address)
		return step_to_exception(walker, control);
	walker_settle_last_step(walker);
	return walker_meet_control(walker);
}

static __always_inline bool step(struct walker *walker)
{
	const struct block *block = block_of(walker);

	/* A walker that is not running is always at a control event; the parser ensures that. */
	if (unlikely(walker->state != WALKER_RUNNING)) {
		walker->at = walker->trace_event->at;
		return walker_meet_control(walker);
	}
	if (unlikely(!has_bit(walker)))
		return approach_trace_event(walker);
	if (unlikely(is_versioned(block)))
		return walker_has_code(walker);
	if (unlikely(!takes_atom(block->kind))) {
		if (block->kind == BRANCH_FAR_CALL)
			return run_past(walker, no_exception);
		run_edge(walker, EDGE_ONWARD);
		return true;
	}
	if (next_bit(walker) || likely(!is_always_taken(block)))
		return run_branch(walker, next_bit(walker), true);
	run_past(walker, not_taken);
	take_bit(walker);
	return false;
}

bool atoms_walk(struct walker *walker, bool one_step)
{
	while (step(walker))
		if (one_step || walker->state == WALKER_DONE)
			return true;
	return false;
}
