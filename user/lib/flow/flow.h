/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Joins a chunk of trace with the code that ran, and yields a batch of blocks and events. */
#ifndef SPT_LIB_FLOW_FLOW_H
#define SPT_LIB_FLOW_FLOW_H

#include "lib/flow/graph.h"
#include "lib/flow/protocol.h"

#define NR_LANES 8
/* How far a change of thread may be moved to its switch, in blocks: a few microseconds. */
#define MAX_SWITCH_DISTANCE 4096

/*
 * Consecutive sync intervals of one stream. A chunk does not depend on any other, so any thread may
 * decode it at any time.
 */
struct chunk {
	const struct protocol *protocol;
	struct span span; /* from a sync point to the next break */
	size_t until;	  /* the sync point that ends the chunk, or the end of the span */
	bool listed; /* list each block; if false, only count instructions, which is much faster */
	bool as_path_refs; /* list cached paths, nearly as fast as counting; see paths.h */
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
 * A range of one lane's log of cached paths; see paths.h. The extra entry at @end only names the
 * block that follows the range.
 */
struct path_ref_range {
	u32 lane;
	u32 first;
	u32 end;
	u32 index; /* how many entries the ranges before it in the batch have */
	/* The position in the segment at which the range begins. */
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
	u32 step; /* the number of steps before this event */
	union {
		struct {
			u64 ticks;
			u64 cycles;	   /* since the batch began */
			u32 nr_timestamps; /* passed so far, including this one */
			u32 trace_event;   /* index of the next trace event */
		} time;
		struct {
			const struct thread *thread;
			const struct space *space;
		} context;
		/*
		 * An enable sets @to. A disable sets @from, the address that would have run next,
		 * and sometimes @to. An interrupt sets both.
		 */
		struct {
			u64 from;
			u64 to;
			u32 trace_event; /* its index */
			bool asynchronous;
			bool system_call; /* a system call at @from trapped, so it has no step */
		} transfer;
		struct note note;
		struct path_ref_range path_refs;
		u32 gap;  /* index in flow_batch.gaps */
		u32 sync; /* index in flow_batch.trace_events */
		u64 ftrace;
	};
};

struct flow_batch {
	/* Both stay empty unless the chunk is listed or has gaps. */
	VEC(struct step) steps;
	VEC(struct flow_event) events;
	VEC(struct gap) gaps;
	/*
	 * Used if the chunk is listed as path references. Timestamps that fall within a cached path
	 * have no FLOW_TIME event, and appear only in @timestamps.
	 */
	struct {
		VEC(u32) log;
	} lanes[NR_LANES];
	size_t nr_logged;
	struct timestamps timestamps;	  /* if listed; ends with a sentinel */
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

struct code_range {
	u32 region;
	u32 start;
	u32 end;
};

/* What the decoding threads share. */
struct flow {
	struct graph graph;
	struct cached_path *path_cache; /* a row for each block */
	/*
	 * This row stays empty. All blocks from this number on map to it, so they always miss the
	 * cache and the walker handles them.
	 */
	u32 last_row;
	_Atomic u8 *misses; /* cache misses, by row */
	VEC(struct code_range)
	uncached; /* code that is in no cached path, and so always in steps */
};

void flow_init(struct flow *flow, const struct image *image);
void flow_free(struct flow *flow);

/* The private state of one decoding thread. */
struct flow_worker;

struct flow_worker *flow_worker_new(struct flow *flow);
/* A worker for many trial decodes of a short trace. It has a much lower limit on repeats. */
struct flow_worker *flow_trial_worker_new(struct flow *flow);
void flow_worker_free(struct flow_worker *worker);

/* @batch is zeroed, or holds an earlier result. */
void flow_decode(struct flow_worker *worker, const struct chunk *chunk, struct flow_batch *batch);
void flow_batch_free(struct flow_batch *batch);

/*
 * Tries decoding @chunk with @mapping moved up by @shift bytes. Returns the number of branch bits
 * and trace events if all of them decode, or else 0. Sets @instructions to the number of
 * instructions walked, if any.
 */
size_t flow_try_shift(struct flow_worker *worker, const struct chunk *chunk,
		      const struct mapping *mapping, s64 shift, u64 *instructions);

/* Whether the last timestamp before @next gives the exact time of that control event. */
static inline bool has_own_timestamp(const struct flow_batch *batch, u32 trace_event,
				     const struct timestamp *next)
{
	return next > batch->timestamps.items && next[-1].kind == TIMESTAMP_AT_NEXT &&
	       next[-1].trace_event == trace_event &&
	       next[-1].at >= batch->trace_events.items[trace_event].at;
}

#endif
