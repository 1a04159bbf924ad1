/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts the streams into chunks at sync points, and returns the chunks in order of time. */
#ifndef SPT_LIB_MERGE_CHUNKER_H
#define SPT_LIB_MERGE_CHUNKER_H

#include "lib/base/heap.h"
#include "lib/trace/selection.h"
#include "lib/trace/trace.h"

/* Where the next chunk of a stream begins. */
struct stream_cursor {
	size_t piece_index;
	struct piece piece; /* the part not yet cut into chunks */
	bool has_ended;
	u64 time; /* never decreases */
};

struct job {
	struct chunk chunk; /* may be empty */
	u64 time;	    /* at its start; 0 if unknown */
	u32 held_bits;	    /* see struct protocol; only if the chunk is listed */
	bool has_gap;
	struct gap gap; /* what is lost before it */
	struct stream_cursor after;
};

/* How much is wanted of each chunk. */
enum detail {
	DETAIL_COUNT,
	DETAIL_PATH_REFS,
	DETAIL_STEPS,
};

struct chunker {
	const struct trace *trace;
	struct selection selection;
	struct ftrace_merger *ftrace; /* optional */
	enum detail detail;
	size_t max_size;	       /* of a chunk, before it is rounded up to a sync point */
	size_t bytes_as_steps;	       /* so many more are listed, whatever the detail */
	struct stream_cursor *cursors; /* by stream */
	u32 *held_bits; /* by stream: 1 more than the protocol says, once it has been asked */
	struct heap order;
	u64 total_bytes; /* of the selected streams */
};

void chunker_init(struct chunker *chunker, const struct trace *trace,
		  const struct selection *selection, enum detail detail);
void chunker_free(struct chunker *chunker);
bool chunker_next(struct chunker *chunker, struct job *job);
/* Continues from @cursors, one for each stream, as saved from job.after or chunker_init(). */
void chunker_rewind(struct chunker *chunker, const struct stream_cursor *cursors);

#endif
