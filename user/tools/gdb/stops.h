/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The places at which gdb can stop in a trace, and the stack at each.
 *
 * Each stop has a key, which orders it among the stops of all threads. The instruction at position
 * N has the key 2N + 1. The even keys are for arrivals (see index.h), each of which directly
 * follows its thread's last instruction.
 */
#ifndef SPT_TOOLS_GDB_STOPS_H
#define SPT_TOOLS_GDB_STOPS_H

#include "tools/gdb/index.h"

struct stop {
	struct traced_thread *thread; /* NULL for no stop */
	u64 key;
	u64 address;
	const struct space *space;
	u64 time;	/* as shown, or SPT_NO_TIME */
	u64 code_time;	/* see iter_code_time() */
	bool in_kernel; /* for an arrival, that of the thread's last instruction */
};

/* The part of a trace that gdb is shown. */
struct scope {
	struct iter *iter;
	struct trace_index index;
	const struct program *program;
	bool has_whole_kernel; /* the kernel code of other programs' threads is included */
	enum code_mode mode;
	const struct indexed_crash *crash; /* or NULL */
};

/* A frame as in a live program, where a function that ended in a tail call has none. */
struct stop_frame {
	u64 pc;
	u64 call;  /* the address of the call that this frame is in; 0 if there is none */
	u64 entry; /* of its function */
	u64 depth;
	bool was_interrupted; /* @pc is then the next instruction, not a return address */
	bool is_inferred;
	u64 next; /* pass this to stop_frames() to continue with the caller */
};

static inline u64 key_of(u64 position)
{
	return 2 * position + 1;
}

/* The first position whose key is not below @key. */
static inline u64 position_from(u64 key)
{
	return key / 2;
}

bool scope_has_thread(const struct scope *scope, const struct traced_thread *thread);
/* The thread of the iterator's current block, or NULL if gdb is not shown that. */
struct traced_thread *scope_thread_of_block(const struct scope *scope);

/* Makes the block that has the instruction at @position the iterator's current one. */
bool load_block(const struct scope *scope, u64 position);
/* At the instruction with this index in the current block. */
struct stop stop_in_block(const struct scope *scope, u32 index);
struct stop stop_at_arrival(const struct scope *scope, struct traced_thread *thread,
			    const struct arrival *arrival);

/* The first stop at or after @key, and the last one before it. A NULL @thread means any. */
struct stop stop_from(const struct scope *scope, struct traced_thread *thread, u64 key);
struct stop stop_before(const struct scope *scope, struct traced_thread *thread, u64 key);

/* Fills in up to @count frames, and returns how many. @from is 0, or the @next of a frame. */
size_t stop_frames(const struct scope *scope, const struct stop *stop, u64 from,
		   struct stop_frame *frames, size_t count);

enum role current_role(const struct scope *scope);

static inline const struct block *current_block(const struct scope *scope)
{
	return &scope->iter->buffer.stacks.blocks[scope->iter->current->step.block];
}

#endif
