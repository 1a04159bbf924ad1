/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An index of a whole trace, made in one fast pass: where each thread ran, the gaps, and the crash.
 * As in the iterator, a position counts the instructions of all threads together.
 */
#ifndef SPT_TOOLS_GDB_INDEX_H
#define SPT_TOOLS_GDB_INDEX_H

#include "lib/iter/iter.h"

/* A process between two execs. gdb has the symbols of one at a time. */
struct program {
	u64 pid; /* 0 if the trace names no threads */
	const struct thread *main_thread;
	const struct traced_thread *first_thread;
	const struct space *space; /* the latest */
	bool changes_space;
	bool is_replaced; /* by a later one with its process ID */
	bool ran_in_user_mode;
	enum code_mode mode; /* of its user code, or else of the kernel */
	u64 instructions;
};

/* A range of positions in which a thread ran, perhaps interleaved with other threads. */
struct thread_run {
	u64 from;
	u64 to;
};

/* An address that a thread reached but did not execute, such as that of a faulting instruction. */
struct arrival {
	/* The position after the thread's last instruction; 0 if there is no arrival. */
	u64 after;
	u64 event_at; /* the position of the interrupt, disable or gap that gives the address */
	u64 address;
};

struct traced_thread {
	const struct thread *thread;
	const struct stream *stream; /* the stream in which it last ran */
	struct program *program;
	u64 id; /* for gdb: its thread ID, if it has one */
	VEC(struct thread_run) runs;
	bool ran_in_kernel;
	bool is_in_kernel;
	u64 exit_time; /* U64_MAX if it lasts as long as its process */
	struct arrival last;
	struct arrival last_in_user_mode;
};

struct indexed_gap {
	u64 at;
	const struct traced_thread *thread;
	const struct stream *stream;
	struct gap gap;
};

struct indexed_crash {
	struct traced_thread *thread; /* NULL if there is no crash */
	struct arrival arrival;	      /* which may be unknown */
	u64 signal;		      /* 0 for a crash of the kernel */
	char *text;
};

struct trace_index {
	const struct trace *trace;
	struct traced_thread *by_index;	     /* see thread_index() */
	VEC(struct traced_thread *) threads; /* those that ran, in the order in which they began */
	VEC(struct program *) programs;
	VEC(struct indexed_gap) gaps;
	struct gap_log gap_log;
	VEC(struct indexed_crash) crashes; /* the most relevant one is last */
	u64 instructions;
	u64 bytes;
};

/* Takes a zeroed @index, and an iterator that has not moved. */
int index_build(struct trace_index *index, struct iter *iter);
void index_free(struct trace_index *index);

static inline struct traced_thread *index_thread(const struct trace_index *index,
						 const struct thread *thread,
						 const struct stream *stream)
{
	const struct moment now = { .stream = stream, .thread = thread };

	return &index->by_index[thread_index(index->trace, &now)];
}

static inline bool is_kernel_block(const struct graph *graph, u32 block)
{
	return image_region(graph->image, graph->blocks[block].region)->overlay ==
	       &graph->image->kernel;
}

#endif
