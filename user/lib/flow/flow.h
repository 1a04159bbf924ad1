/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Joins a chunk of trace with the code that ran, and yields a batch of blocks and events. */
#ifndef SPT_LIB_FLOW_FLOW_H
#define SPT_LIB_FLOW_FLOW_H

#include "lib/flow/graph.h"
#include "lib/flow/protocol.h"

#define NR_LANES 8

/* Some intervals of one stream. It decodes the same whichever thread takes it, and whenever. */
struct chunk {
	const struct protocol *protocol;
	struct span span;  /* from a sync point to the next break */
	size_t until;	   /* the sync point that ends the chunk, or the end of the span */
	bool listed;	   /* else instructions are only counted, which is many times quicker */
	bool as_path_refs; /* it is listed, but nearly as quickly: see path-refs.h */
};

/* One block that ran. */
struct step {
	u64 address;
	u64 target; /* the address that came next; 0 if unknown */
	u32 block;
	u32 next : 31; /* the block at @target */
	u32 taken : 1; /* it ends with a branch that was taken */
};

/*
 * Some path references in a lane's log. At @end there is one more, which only has the next block.
 */
struct path_ref_range {
	u32 lane;
	u32 first;
	u32 end;
	/* Where in the segment they begin. */
	u32 at;
	u32 trace_event;
};

enum flow_event_kind {
	FLOW_TIME,
	FLOW_SYNC, /* an interval begins */
	FLOW_CONTEXT,
	FLOW_ENABLE,
	FLOW_DISABLE,
	FLOW_INTERRUPT,
	FLOW_NOTE,
	FLOW_GAP,
	FLOW_PATH_REFS,
	FLOW_FTRACE, /* added by the timeline; see lib/merge/ftrace.h */
};

struct flow_event {
	enum flow_event_kind kind;
	u32 step; /* how many come before it */
	union {
		struct {
			u64 ticks;
			u64 cycles;	   /* since the batch began */
			u32 nr_timestamps; /* that have been passed, this one included */
			u32 trace_event;   /* the next to be taken */
		} time;
		struct {
			const struct thread *thread;
			const struct space *space;
		} context;
		/*
		 * Enable: to. Disable: from, which is the next address, and maybe to. Interrupt:
		 * both.
		 */
		struct {
			u64 from;
			u64 to;
			bool asynchronous;
			bool system_call; /* at @from is one that traps, and so is no step */
		} transfer;
		struct note note;
		struct path_ref_range path_refs;
		u32 gap; /* index in flow_batch.gaps */
		u32 ftrace;
	};
};

struct flow_batch {
	/* Both stay empty unless the chunk is listed or has gaps. */
	VEC(struct step) steps;
	VEC(struct flow_event) events;
	VEC(struct gap) gaps;
	/*
	 * Of a chunk in path references. No event lists the times within those: they are only in
	 * @timestamps.
	 */
	struct {
		VEC(u32) path_refs;
	} lanes[NR_LANES];
	struct timestamps timestamps;	  /* of a listed chunk; the last is past every position */
	struct trace_events trace_events; /* likewise */
	enum branch_rules rules;
	u64 instructions;
	u64 cycles;
	u64 last_ticks;
	u64 silent_loop; /* where a loop that sends no trace was interrupted, or 0 */
	u32 nr_intervals;
	u32 nr_notes;
	u32 clock_problems;
	bool timed;
};

/* What the decoding threads share. */
struct flow {
	struct graph graph;
	struct cached_path *path_cache; /* a row for each block */
	/* It stays empty, and stands in for those of later blocks, which are left to the walker. */
	u32 last_row;
	_Atomic u8 *misses; /* by row */
};

void flow_init(struct flow *flow, const struct image *image);
void flow_free(struct flow *flow);

/* What each keeps to itself. */
struct flow_worker;

struct flow_worker *flow_worker_new(struct flow *flow);
/* For decoding a little trace very many times: it gives up on repeats much sooner. */
struct flow_worker *flow_trial_worker_new(struct flow *flow);
void flow_worker_free(struct flow_worker *worker);

/* @batch is zeroed, or holds an earlier result. */
void flow_decode(struct flow_worker *worker, const struct chunk *chunk, struct flow_batch *batch);
void flow_batch_free(struct flow_batch *batch);

/*
 * An experiment: how many bits and trace events of @chunk decode if @mapping lies @shift bytes
 * higher? Returns 0 unless they all do. Sets @instructions to how many it walked, if any.
 */
size_t flow_try_shift(struct flow_worker *worker, const struct chunk *chunk,
		      const struct mapping *mapping, s64 shift, u64 *instructions);

#endif
