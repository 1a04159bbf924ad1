// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Walks a segment in which each trace event comes with a distance: the amount of code that ran
 * since the previous event. A branch within that distance has no trace event, so its target must be
 * inferred from the code and the return stack.
 */
#include "lib/flow/moves.h"

/* The longest instruction that loads a jump's constant. */
#define MAX_LOAD_SIZE 4
/* After this many blocks that use no branch bit or distance, assume an endless loop. */
#define MAX_IDLE_BLOCKS 4096

static const char silent_return[] = "the code has a return, the trace no address for it";
static const char silent_jump[] = "the code has an indirect jump, the trace no address for it";
static const char no_jump_table[] =
	"the code jumps through a table that is not known; give --jump-table";
static const char split_instruction[] = "a count of instructions ends inside one";
static const char no_branch[] = "the trace has a branch where the code has none of that kind";
static const char unused_bits[] = "the trace has more conditional branches than the code";
static const char sync_elsewhere[] = "the code does not lead to the address of a sync point";

/* Decodes the current block's last instruction, assuming that the one before has @behind bytes. */
static struct instruction decode_last(const struct walker *walker, size_t behind)
{
	const struct block *block = block_of(walker);
	u8 bytes[MAX_LOAD_SIZE + MAX_INSTRUCTION_SIZE];
	size_t size = behind + block->last_length;

	if (read_code(walker, walker->address + block->size - size, bytes, size) < size)
		return (struct instruction){};
	return isa_decode(block->mode, bytes + behind, block->last_length, behind);
}

static u32 distance_of(const struct walker *walker)
{
	return segment_of(walker)->distances.items[event_index(walker)] & ~EVENT_IS_TARGET;
}

/* Whether the trace ends or is lost next. The branch bits and the distance may then disagree. */
static __always_inline bool breaks_off(const struct walker *walker)
{
	return !is_target(walker->trace_event) && (next_control(walker)->kind == CONTROL_LOSS ||
						   next_control(walker)->kind == CONTROL_END);
}

static void stop_before_branch(struct walker *walker)
{
	const struct block *block = block_of(walker);

	walker->travelled = distance_of(walker);
	if (block->nr_instructions > 1 && shorten_block(walker, branch_offset(block)))
		run_edge(walker, EDGE_ONWARD);
}

static __always_inline void run_conditional(struct walker *walker)
{
	if (likely(has_bit(walker))) {
		run_edge(walker, next_bit(walker));
		take_bit(walker);
	} else if (unlikely(breaks_off(walker))) {
		stop_before_branch(walker);
	} else {
		run_edge(walker, EDGE_ONWARD);
	}
}

/* Updates the return stack for the current block's indirect branch. Returns the popped block. */
static __always_inline u32 move_returns(struct walker *walker)
{
	u32 caller = block_of(walker)->traits & TRAIT_POPS ? pop_return(walker) : NOWHERE;

	if (block_of(walker)->kind == BRANCH_INDIRECT_CALL)
		push_return(walker);
	return caller;
}

static const char *read_table(const struct walker *walker, u64 *target)
{
	const struct block *block = block_of(walker);
	u64 table = segment_of(walker)->jump_table;
	u8 entry[sizeof(u64)];
	size_t size = is_64_bit(block->mode) ? sizeof(u64) : sizeof(u32);

	if (!table || read_code(walker, table + block->displacement * size, entry, size) < size)
		return no_jump_table;
	*target = get_le(entry, size) & ~1ULL;
	return NULL;
}

static const char *follow_constant(const struct walker *walker, u64 *target)
{
	const struct block *block = block_of(walker);
	struct instruction jump = { .traits = block->traits, .displacement = block->displacement };

	/* The instruction that loads the constant may be at the end of the previous block. */
	for (size_t behind = MAX_LOAD_SIZE;
	     behind && block->nr_instructions == 1 && !(jump.traits & TRAITS_SEQUENTIAL);
	     behind /= 2)
		jump = decode_last(walker, behind);
	if (!(jump.traits & TRAITS_SEQUENTIAL & segment_of(walker)->inferred_traits))
		return block->kind == BRANCH_RETURN ? silent_return : silent_jump;
	*target = (s64)jump.displacement;
	if (jump.traits & TRAIT_RELATIVE)
		*target += walker->address + block->size;
	*target = wrap_address(block->mode, *target);
	return NULL;
}

/* Runs an indirect branch that has no trace event. Returns NULL, or why it cannot. */
static const char *infer(struct walker *walker)
{
	const struct block *block = block_of(walker);
	u8 traits = block->traits & segment_of(walker)->inferred_traits;
	u32 next = move_returns(walker);
	u64 target;

	if (traits == TRAIT_POPS) {
		if (!locate_caller(walker, next, &target))
			return walker_unknown_return;
	} else {
		const char *fault = traits & TRAIT_TABLE ? read_table(walker, &target) :
							   follow_constant(walker, &target);

		if (fault)
			return fault;
		next = worker_find(walker->worker, space_of(walker), target, block->mode);
	}
	run_block(walker, next, target, true);
	return NULL;
}

/* Runs a block whose branch, if it has one, has no trace event. */
static __always_inline const char *run_silent(struct walker *walker)
{
	const struct block *block = block_of(walker);

	if (block->kind == BRANCH_CONDITIONAL)
		run_conditional(walker);
	else if (!needs_trace(block->kind))
		run_edge(walker, only_edge(block));
	else
		return infer(walker);
	return NULL;
}

static __always_inline bool run_through(struct walker *walker)
{
	const char *fault = run_silent(walker);

	return likely(!fault) || walker_mismatch(walker, fault);
}

/* A custom instruction that branches is traced as an indirect jump. */
static __always_inline bool may_lead_anywhere(const struct walker *walker)
{
	enum branch_kind kind = block_of(walker)->kind;

	return likely(kind > BRANCH_CONDITIONAL) ||
	       (kind == BRANCH_NONE && decode_last(walker, 0).traits & TRAIT_CUSTOM);
}

static __always_inline bool run_to_target(struct walker *walker)
{
	const struct trace_event *trace_event = walker->trace_event;
	enum branch_kind kind = block_of(walker)->kind;

	if (unlikely(has_bit(walker)))
		return walker_mismatch(walker, unused_bits);
	if (walker->batch)
		list_time(walker, walker->at + TIMESTAMP_IS_LATE);
	if (trace_event->target == TARGET_OF_BRANCH) {
		if (kind != BRANCH_CONDITIONAL && !is_direct_branch(kind))
			return walker_mismatch(walker, no_branch);
		run_edge(walker, EDGE_TAKEN);
	} else {
		if (!may_lead_anywhere(walker))
			return walker_mismatch(walker, no_branch);
		move_returns(walker);
		run_block(walker, trace_event->block, trace_event->target, true);
	}
	take_trace_event(walker);
	return true;
}

/* The last branch before a sync point may have no event; the sync address is then its target. */
static bool run_to_sync(struct walker *walker, u64 ip)
{
	const struct block *block = block_of(walker);
	bool falls_through = ip == edge_address(walker, EDGE_ONWARD);
	const struct context_range *context_range = walker->context_range;

	if (walker->batch)
		list_time(walker, walker->trace_event->at + TIMESTAMP_IS_LATE);
	if (block->kind == BRANCH_CONDITIONAL && !has_bit(walker)) {
		run_edge(walker, falls_through ? EDGE_ONWARD : EDGE_TAKEN);
		return true;
	}
	if ((block->kind == BRANCH_NONE && falls_through) || !may_lead_anywhere(walker))
		return run_through(walker);
	while (context_range[1].trace_event <= event_index(walker))
		context_range++;
	run_block(walker,
		  worker_find(walker->worker, context_range->context.space, ip, block->mode), ip,
		  true);
	return true;
}

static bool run_to_control(struct walker *walker)
{
	const struct control_event *control = next_control(walker);

	if (control->has_ip)
		return run_to_sync(walker, control->ip);
	/* Tracing may stop before a branch's target is reported. */
	if (run_silent(walker))
		run_block(walker, NOWHERE, 0, true);
	return true;
}

/* Runs on past the distance to use up the remaining branch bits, whose branches did run. */
static bool run_unmeasured(struct walker *walker)
{
	const struct block *block = block_of(walker);

	if (is_versioned(block))
		return walker_has_code(walker);
	if (++walker->idle_blocks > MAX_IDLE_BLOCKS)
		return trouble(walker, GAP_MISMATCH, unused_bits);
	return run_through(walker);
}

static bool arrive(struct walker *walker)
{
	const struct control_event *control;

	if (is_target(walker->trace_event))
		return trouble(walker, GAP_MISMATCH, no_branch);
	control = next_control(walker);
	if (has_bit(walker)) {
		if (breaks_off(walker))
			return run_unmeasured(walker);
		return trouble(walker, GAP_MISMATCH, unused_bits);
	}
	if (control->kind == CONTROL_SYNC && control->has_ip && control->ip != walker->address)
		return trouble(walker, GAP_MISMATCH, sync_elsewhere);
	return walker_meet_control(walker);
}

static __always_inline bool step(struct walker *walker)
{
	u32 left = distance_of(walker) - walker->travelled;
	const struct block *block = block_of(walker);

	/* A walker that is not running is always at a control event; the parser ensures that. */
	if (unlikely(walker->state != WALKER_RUNNING)) {
		walker->at = walker->trace_event->at;
		return walker_meet_control(walker);
	}
	if (unlikely(!left))
		return arrive(walker);
	if (unlikely(is_versioned(block)))
		return walker_has_code(walker);
	if (block->size < left) {
		walker->travelled += block->size;
		return run_through(walker);
	}
	if (unlikely(block->size > left) && !shorten_block(walker, left))
		return trouble(walker, GAP_MISMATCH, split_instruction);
	walker->travelled += left;
	return likely(is_target(walker->trace_event)) ? run_to_target(walker) :
							run_to_control(walker);
}

bool distance_walk(struct walker *walker, bool one_step)
{
	while (step(walker))
		if (one_step || walker->state == WALKER_DONE)
			return true;
	return false;
}
