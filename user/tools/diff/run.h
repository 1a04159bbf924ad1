/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Reduces a trace to what can be compared with another run. Each thread becomes a sequence of
 * "moves", which are branch outcomes and function entries, without load addresses, interrupts or
 * other threads. The first pass keeps only a hash of the moves. If two hashes differ, a second pass
 * keeps the moves themselves for the first "window" (a range of moves) that differs.
 */
#ifndef SPT_TOOLS_DIFF_RUN_H
#define SPT_TOOLS_DIFF_RUN_H

#include "lib/calls/inlined.h"
#include "lib/stack/stack.h"
#include "tools/analysis/id-map.h"
#include "tools/diff/path-hashes.h"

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

/* The outcome of a branch, or the entry to a function. */
struct move {
	u64 identity; /* the same in any run, wherever the code is */
	u64 time;
	u32 from; /* the block with the branch or call; NOWHERE if that is unknown */
	u32 to;
	u32 frame; /* the frame that it is in, or enters: 1 + an index in window.frames, or 0 */
	u8 kind;
};

struct window_frame {
	const struct function *function;
	u32 call;   /* as in struct frame */
	u32 caller; /* numbered like move.frame */
};

/* The moves of one thread from number @first on. The last is MOVE_END if the thread ends. */
struct window {
	u64 first;
	u64 size;
	bool waits_for_start;
	u64 nr_branches; /* before the window */
	VEC(struct move) moves;
	VEC(struct window_frame) frames;
	VEC(u32) open; /* the stack so far, outermost first, numbered like move.frame */
};

struct thread_log {
	struct digest digest;
	struct moment first;
	u32 stack_index;
	u64 lineage;   /* a hash of its place in the tree of threads */
	u64 first_gap; /* the number of moves before its first gap, or U64_MAX */
	bool has_moves;
	bool ran_compared;	/* the last block was in compared code */
	bool reaches_start;	/* it has called the function of --from */
	bool began_after_start; /* it began after some thread had called that function */

	u32 account;	       /* see COMMON_ACCOUNT */
	u64 system_call;       /* if the last block ended with one, 1 + its location */
	u64 nr_losses;	       /* the value of run.nr_losses when it last ran */
	size_t ignored_depth;  /* the depth from which frames are ignored, or 0 */
	struct window *window; /* the window that is being filled, or NULL */
};

/* How a function is treated. */
enum treatment {
	TREAT_KNOWN = 1,    /* the other bits have been worked out */
	TREAT_COMPARED = 2, /* its branches are compared */
	TREAT_IGNORED = 4,  /* it is left out, with all that it calls */
	TREAT_AS_START = 8, /* it is the function of --from */
};

struct tally {
	u64 calls;
	u64 instructions;
};

/*
 * A thread's counts may have to be discarded, for example if it never reaches --from. So they go to
 * a separate "account" until it is certain that the thread is compared, and then to this common
 * one. Each function holds the counts of one account at a time, and the others are in
 * run.set_aside.
 */
#define COMMON_ACCOUNT 1

struct function_facts {
	struct tally tally;
	u64 identity; /* of the entry to it */
	u32 account;
	u8 treatment;
};

/* What all threads know of a block. Each member is 0 until it is needed, and then never changes. */
struct shared_block {
	_Atomic u64 start; /* identities */
	_Atomic u64 branch;
	_Atomic u8
		entry; /* the treatment of the function that begins here, if that is an ordinary one */
};

struct run {
	struct stacks stacks;
	const char *name;
	const struct diff_options *options;
	struct timeline timeline;
	VEC(struct thread_log *) thread_logs; /* by stack_index(); NULL where nothing ran */
	VEC(struct function_facts) functions; /* after the run, with all accounts summed */
	bool started;
	u64 started_at;	   /* the time of the first call, although another thread may be ahead */
	u64 nr_losses;	   /* gaps that may have hit any thread */
	struct run *again; /* the second pass, which has blocks and functions of its own */
	VEC(struct window *) windows; /* of a second pass, by stack_index() */

	VEC(struct thread_log *) accounts; /* NULL for what came before --from */
	struct id_map set_aside;
	struct shared_block *blocks;
	size_t blocks_size;
	pthread_mutex_t blocks_lock; /* for reserving them */
	struct path_hashes paths;
	size_t nr_open_windows;
	struct inlined_code inlined;
};

/* @run is zeroed. The caller then runs its timeline with the view of its stacks. */
void run_init(struct run *run, const char *name, const struct diff_options *options,
	      const struct trace *trace, const struct selection *selection);
/* Requests some moves of a thread, which run_again() fills in. The window lasts as long as @run. */
struct window *run_add_window(struct run *run, size_t stack_index, u64 first, u64 size);
int run_again(struct run *run);
void run_free(struct run *run);

bool is_thread_compared(const struct run *run, const struct thread_log *thread_log);

/* Turns on the fast path, which is in paths.c. The rest of this file is for that. */
void run_take_paths(struct run *run);
/* Adds what the fast path has only counted to the functions' tallies. */
void run_tally_paths(struct run *run);

/* The decoding threads may need run->blocks before the view has begun. */
void run_reserve_blocks(struct run *run);
struct thread_log *thread_log_of(struct run *run, struct call_stack *stack);
/* Has the tally of @account. A call for a new function invalidates the result. */
struct function_facts *facts_in(struct run *run, u32 account, const struct function *function);
/* Whether the code that the thread is running now is compared. */
bool is_compared(struct run *run, const struct call_stack *stack);
/* Records a step of compared code that ends at @time. */
void note_step(struct run *run, struct call_stack *stack, struct step step, u64 time);

static inline struct function_facts *facts_of(struct run *run, const struct call_stack *stack,
					      const struct function *function)
{
	return facts_in(run, ((const struct thread_log *)stack->data)->account, function);
}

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
