/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Boils a trace down to what two runs can be compared by: for each thread, the moves that it made,
 * free of addresses, interrupts and the other threads.
 */
#ifndef SPT_TOOLS_DIFF_RUN_H
#define SPT_TOOLS_DIFF_RUN_H

#include "tools/diff/spool.h"
#include "lib/stack/stack.h"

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
};

/* A distinct way for a thread to go on: one outcome of one branch, or the entry to a function. */
struct move {
	u64 identity; /* the same in any run, wherever the code is; 0 if it is not compared */
	const struct function *function; /* that it is in, or enters */
	u32 from;			 /* the block that it ends; NOWHERE if that is unknown */
	u32 to;
	u8 kind;
	bool counts; /* as a call */
	bool starts; /* it enters the function of diff_options.from */
};

/* A thread's sequence is of pairs: one of these, and the instructions since the pair before. */
enum {
	TOKEN_LEAVE,
	TOKEN_GAP,
	TOKEN_END,
	TOKEN_TIME, /* with the time since the last such, in place of instructions */
	FIRST_MOVE, /* and the following, in the order of run.moves */
};

struct thread_log {
	struct sequence sequence;
	struct moment first;
	u64 lineage; /* says which child of which child of the first thread it is */
	bool has_moves;
	bool reaches_start;
	bool began_after_start; /* of any thread */

	u64 time;
	u64 instructions;
	u64 system_call;    /* its address, if the last step ended with one */
	u64 nr_losses;	    /* that it has been told of */
	size_t blind_depth; /* of the frame from which on nothing is noted; 0 if there is none */
};

struct run {
	struct stacks stacks;
	const char *name;
	const struct diff_options *options;
	struct spool *spool;
	struct timeline timeline;
	VEC(struct thread_log *) thread_logs; /* by stack_index(); NULL where nothing ran */
	VEC(struct move) moves;
	bool started;
	u64 nr_losses; /* gaps that may have hit any thread */

	struct table move_numbers;
	VEC(struct recent_moves) recent; /* by block */
	VEC(u8) regard;			 /* by function */
};

/* @run is zeroed. The caller then runs its timeline with the view of its stacks. */
void run_init(struct run *run, const char *name, const struct diff_options *options,
	      struct spool *spool);
void run_free(struct run *run);

/* By name, which holds for a copy of a program and for a relocated kernel too. Else by file. */
u64 place_identity(struct place place);

#endif
