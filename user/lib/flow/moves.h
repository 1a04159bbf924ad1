/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Basic operations on a walker, shared by walker.c, distance.c and atoms.c. */
#ifndef SPT_LIB_FLOW_MOVES_H
#define SPT_LIB_FLOW_MOVES_H

#include "lib/flow/walker.h"

extern const char walker_no_target[];

/*
 * The block ran, but the trace does not say where its branch went. The gap is put there. This
 * returns false, so that a caller can fail by returning its result.
 */
bool walker_mismatch(struct walker *walker, const char *detail);
/* For a versioned block or NOWHERE: chooses the version, or fails if there is no code. */
bool walker_has_code(struct walker *walker);
/* Handles the next trace event, a control event, once execution has reached it. */
bool walker_meet_control(struct walker *walker);

static inline const struct segment *segment_of(const struct walker *walker)
{
	return &walker->worker->segment;
}

static inline const struct block *block_of(const struct walker *walker)
{
	return &walker->worker->flow->graph.blocks[walker->block];
}

static inline const struct space *space_of(const struct walker *walker)
{
	return walker->context_range->context.space;
}

static inline size_t read_code(const struct walker *walker, u64 address, u8 *bytes, size_t size)
{
	return image_read_at(walker->worker->flow->graph.image, space_of(walker), address,
			     walker_time(walker), bytes, size);
}

/* Makes the current block end after @size bytes. Fails if no instruction ends there. */
static inline bool shorten_block(struct walker *walker, u32 size)
{
	u32 prefix = graph_prefix(&walker->worker->flow->graph, walker->block, size);

	walker->block = prefix ?: walker->block;
	return prefix;
}

static inline bool trouble(struct walker *walker, enum gap_cause cause, const char *detail)
{
	walker->cause = cause;
	walker->detail = detail;
	return false;
}

static inline struct flow_event *append_event(struct flow_batch *batch, enum flow_event_kind kind)
{
	*vec_push(&batch->events) = (struct flow_event){ .kind = kind, .step = batch->steps.count };
	return vec_last(&batch->events);
}

/*
 * Emits a time event for the latest timestamp up to position @at. A timestamp applies to the next
 * branch bit or trace event, not to the one before it.
 */
static __always_inline void list_time(struct walker *walker, u32 at)
{
	const struct timestamp *timestamp = walker->timestamp;
	struct flow_event *event;

	while (timestamp->at <= at && timestamp->trace_event <= event_index(walker))
		timestamp++;
	if (timestamp == walker->timestamp)
		return;
	walker->timestamp = timestamp;
	event = append_event(walker->batch, FLOW_TIME);
	event->time.ticks = timestamp[-1].ticks;
	event->time.cycles = timestamp[-1].cycles;
	event->time.nr_timestamps = timestamp - walker->worker->segment.timestamps.items;
	event->time.trace_event = event_index(walker);
}

static inline void list_context(struct walker *walker)
{
	struct flow_event *event;

	if (!walker->batch)
		return;
	event = append_event(walker->batch, FLOW_CONTEXT);
	event->context.thread = walker->context_range->context.thread;
	event->context.space = walker->context_range->context.space;
}

/* Moves into the context range of the trace event with this index. */
static __always_inline void enter_context_range(struct walker *walker, u32 trace_event)
{
	if (likely(walker->context_range[1].trace_event > trace_event))
		return;
	while (walker->context_range[1].trace_event <= trace_event)
		walker->context_range++;
	list_context(walker);
}

static __always_inline void take_trace_event(struct walker *walker)
{
	enter_context_range(walker, event_index(walker));
	walker->trace_event++;
	walker->travelled = 0;
	walker->idle_blocks = 0;
}

/* Runs the current block, and moves on to the block @next, whose address is @target. */
static __always_inline void run_block(struct walker *walker, u32 next, u64 target, bool taken)
{
	if (walker->batch) {
		list_time(walker, walker->at);
		*vec_push(&walker->batch->steps) =
			(struct step){ walker->address, target, walker->block, next, taken };
	}
	walker->instructions += block_of(walker)->nr_instructions;
	walker->block = next;
	walker->address = target;
}

static __always_inline u64 edge_address(const struct walker *walker, enum edge edge)
{
	const struct block *block = block_of(walker);

	return wrap_address(block->mode, walker->address + edge_distance(block, edge));
}

static __always_inline u32 edge_block(const struct walker *walker, enum edge edge)
{
	return graph_follow(&walker->worker->flow->graph, walker->block, edge) ?:
		       worker_find(walker->worker, space_of(walker), edge_address(walker, edge),
				   block_of(walker)->mode);
}

static __always_inline void push_return(struct walker *walker)
{
	u32 block = edge_block(walker, EDGE_ONWARD);

	*vec_push(&walker->returns->blocks) = block;
}

static __always_inline void run_edge(struct walker *walker, enum edge edge)
{
	if (block_of(walker)->kind == BRANCH_CALL)
		push_return(walker);
	run_block(walker, edge_block(walker, edge), edge_address(walker, edge), edge);
}

/* Runs a block that ends with an indirect branch. */
static __always_inline void run_indirect_to(struct walker *walker, u32 next, u64 target)
{
	if (block_of(walker)->kind == BRANCH_INDIRECT_CALL)
		push_return(walker);
	run_block(walker, next, target, true);
}

/* Runs the current block as the last before tracing is turned off. */
static inline void run_out(struct walker *walker, u64 target, bool taken)
{
	u64 onward = edge_address(walker, EDGE_ONWARD);

	run_block(walker, NOWHERE, target, taken);
	walker->address = onward;
}

/* Finds the address of a block from the return stack. */
static __always_inline bool locate_caller(struct walker *walker, u32 caller, u64 *address)
{
	return caller && worker_locate(walker->worker, space_of(walker), caller, address);
}

static __always_inline u32 pop_return(struct walker *walker)
{
	struct return_stack *returns = walker->returns;

	return returns->blocks.count > 1 ? returns->blocks.items[--returns->blocks.count] : NOWHERE;
}

static __always_inline bool has_bit(const struct walker *walker)
{
	return walker->at + BIT_WIDTH <= walker->trace_event->at;
}

static __always_inline bool next_bit(const struct walker *walker)
{
	return peek_bits(walker->worker->segment.bits.items, walker->at) >> 63;
}

static __always_inline void take_bit(struct walker *walker)
{
	walker->at += BIT_WIDTH;
	walker->idle_blocks = 0;
}

#endif
