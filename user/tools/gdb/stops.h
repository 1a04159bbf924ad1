/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The places at which gdb can stop in a trace, and the stack at each.
 *
 * A stop has a key, which orders it among those of all threads. The instruction at position N has
 * the key 2N + 1. An arrival, such as that at a faulting instruction, takes the even key after its
 * thread's last instruction.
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
	bool in_kernel; /* going by the thread's last instruction, if this is an arrival */
};

/* The part of a trace that gdb is shown. */
struct scope {
	struct iter *iter;
	struct trace_index index;
	const struct program *program;
	bool has_whole_kernel; /* what the threads of other programs do in the kernel, too */
	enum code_mode mode;
	const struct indexed_crash *crash; /* or NULL */
};

/* A frame as a live stack would have it: one that has made a tail call is gone. */
struct stop_frame {
	u64 pc;
	u64 call;  /* the instruction that made the frame above; 0 if none did */
	u64 entry; /* of its function */
	u64 depth;
	bool was_interrupted; /* so @pc is yet to run, and follows no call */
	bool is_inferred;
	u64 next; /* where stop_frames() finds its caller */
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

/* The first from @key on, and the last before @key. With a NULL @thread, of any. */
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
