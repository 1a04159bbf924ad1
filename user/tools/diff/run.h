/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Boils a trace down to what two runs can be compared by: for each thread, a digest of the moves
 * that it made, free of addresses, interrupts and the other threads. Where two digests differ, a
 * second pass keeps the moves of the first window that does.
 */
#ifndef SPT_TOOLS_DIFF_RUN_H
#define SPT_TOOLS_DIFF_RUN_H

#include "lib/calls/inlined.h"
#include "lib/stack/stack.h"
#include "tools/analysis/id-map.h"
#include "tools/diff/digest.h"

struct diff_options {
	const char *from; /* a function, or NULL */
	VEC(const char *) ignored;
	bool system; /* look into the C library and the kernel too */
};

enum move_kind {
	MOVE_NOT_TAKEN,
	MOVE_TAKEN,
	MOVE_INDIRECT,
	MOVE_ENTER,
	MOVE_END,
};

/* One way for a thread to go on: an outcome of a branch, or the entry to a function. */
struct move {
	u64 identity; /* the same in any run, wherever the code is */
	u64 time;
	u32 from; /* the block that it ends; NOWHERE if that is unknown */
	u32 to;
	u32 frame; /* that it is in, or enters: 1 + an index of window.frames, or 0 */
	u8 kind;
};

struct window_frame {
	const struct function *function;
	u32 call;   /* as in struct frame */
	u32 caller; /* like move.frame */
};

/* Some moves of one thread, counted from its start. The last is MOVE_END if it has no more. */
struct window {
	u64 first;
	u64 size;
	bool waits_for_start;
	u64 nr_branches; /* before it */
	VEC(struct move) moves;
	VEC(struct window_frame) frames;
	VEC(u32)
	open; /* like move.frame: the lowest frames of the stack, as far as they are known */
};

struct thread_log {
	struct digest digest;
	struct moment first;
	u32 stack_index;
	u64 lineage;   /* says which child of which child of the first thread it is */
	u64 first_gap; /* so many moves came before it; U64_MAX if there is none */
	bool has_moves;
	bool reaches_start;
	bool began_after_start; /* of any thread */

	u32 account;	       /* to which its counts go */
	u64 system_call;       /* 1 + its place, if the last step ended with one */
	u64 nr_losses;	       /* that it has been told of */
	size_t blind_depth;    /* of the frame from which on nothing is noted; 0 if there is none */
	struct window *window; /* until it is full */
};

enum regard {
	REGARD_KNOWN = 1,
	REGARD_WATCHED = 2,
	REGARD_IGNORED = 4, /* with all that it calls */
	REGARD_START = 8,
};

struct tally {
	u64 calls;
	u64 instructions;
};

/*
 * Until it is certain that a thread takes part, its counts go to an account of its own. A function
 * holds those of one account at a time, and the others wait in run.set_aside.
 */
#define COMMON_ACCOUNT 1

struct function_facts {
	struct tally tally;
	u64 identity; /* of the entry to it */
	u32 account;
	u8 regard;
};

/* Both are 0 until they are needed. */
struct block_identities {
	u64 start;
	u64 branch;
};

struct run {
	struct stacks stacks;
	const char *name;
	const struct diff_options *options;
	struct timeline timeline;
	VEC(struct thread_log *) thread_logs; /* by stack_index(); NULL where nothing ran */
	VEC(struct function_facts) functions; /* once the run has ended, with the counts of all */
	bool started;
	u64 nr_losses;	   /* gaps that may have hit any thread */
	struct run *again; /* the second pass, which has blocks and functions of its own */
	VEC(struct window *) windows; /* of a second pass, by stack_index() */

	VEC(struct thread_log *) accounts; /* NULL for what came before --from */
	struct id_map set_aside;
	VEC(struct block_identities) blocks;
	struct path_extras path_extras;
	size_t nr_open_windows;
	struct inlined_code inlined;
};

/* @run is zeroed. The caller then runs its timeline with the view of its stacks. */
void run_init(struct run *run, const char *name, const struct diff_options *options,
	      const struct trace *trace, const struct selection *selection);
/* Asks for some moves of a thread, which run_again() then fills in. It lasts as long as @run. */
struct window *run_add_window(struct run *run, size_t stack_index, u64 first, u64 size);
int run_again(struct run *run);
void run_free(struct run *run);

bool takes_part(const struct run *run, const struct thread_log *thread_log);

/* Turns on the fast path, which is in paths.c. The rest of this file is for that. */
void run_take_paths(struct run *run);

struct thread_log *thread_log_of(struct run *run, struct call_stack *stack);
/* With the tally of the stack's thread. Valid until another function is first asked for. */
struct function_facts *facts_of(struct run *run, const struct call_stack *stack,
				const struct function *function);
/* Whether the steps that the thread takes now are compared. */
bool is_watched(struct run *run, const struct call_stack *stack);
/* Notes a step that is watched, and ends at @time. */
void note_step(struct run *run, struct call_stack *stack, struct step step, u64 time);

/* A thunk's instructions count as those of the frame below it. */
static inline const struct function *counted_function(const struct call_stack *stack)
{
	return (top_frame(stack) - (top_frame(stack)->kind == FRAME_THUNK))->function;
}

static inline bool is_in_window(const struct thread_log *thread_log)
{
	const struct window *window = thread_log->window;

	return window && thread_log->digest.nr_moves >= window->first &&
	       thread_log->reaches_start == window->waits_for_start;
}

#endif
