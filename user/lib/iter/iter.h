/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Iterates over a trace's events in either direction, for both libspt and the tools. spt.h says
 * what each operation does.
 *
 * The merge and the stacks only run forwards, so their state is saved at intervals. To go back, the
 * iterator restores the last checkpoint before the target, and decodes from there.
 */
#ifndef SPT_LIB_ITER_ITER_H
#define SPT_LIB_ITER_ITER_H

#include "lib/image/source-lines.h"
#include "lib/iter/buffer.h"

struct iter_options {
	u32 kinds;
	const struct selection *selection; /* NULL for all */
	unsigned int nr_threads;	   /* 0 means 1 */
	bool raw_ticks;
	/* It saves no checkpoints and cannot go back. Gaps are reported as in any other view. */
	bool only_forwards;
	/* The times at which frames were entered may be rough, which makes long seeks quicker. */
	bool needs_no_entry_times;
};

struct iter {
	u32 kinds; /* may be changed, but not between blocks and instructions while within a block */
	bool only_forwards;
	bool skips_times; /* times are not interpolated while the buffer is not listening */
	struct timeline timeline;
	struct event_buffer buffer;
	enum merge_state state;
	VEC(struct checkpoint) checkpoints;
	bool has_seen_end;
	/* The iterator is before event @index of the buffer, or @within instructions into it. */
	size_t index;
	u32 within;

	/* The event that was returned last; NULL after a seek. */
	const struct kept_event *current;
	struct spt_event event;
	/* For describe.c. */
	struct spt_frame frame;
	u32 callee; /* of the frame at @level; cached so that walking a stack takes linear time */
	u64 level;
	struct spt_source source;
	struct source_lines lines;
	struct source_stack source_stack;
	char *texts[3];
	const struct stream *named_stream;
	VEC(struct region_start) region_starts;
};

struct iter *iter_new(const struct trace *trace, const struct iter_options *options);
void iter_free(struct iter *iter);

/* Both return 1 and fill in @iter->event; or 0 at the end, or -1. */
int iter_next(struct iter *iter);
int iter_prev(struct iter *iter);
struct spt_position iter_tell(const struct iter *iter);
int iter_seek(struct iter *iter, struct spt_position position);
int iter_seek_time(struct iter *iter, u64 time);
/*
 * Scans the positions from @from to @to on the fast path, and calls @survey for them and for some
 * on either side. Afterwards the iterator must seek before it can step.
 */
int iter_survey(struct iter *iter, struct survey *survey, u64 from, u64 to);

/* These need a current event. The first two return NULL if there is no such level. */
const struct spt_frame *iter_frame(struct iter *iter, u64 level);
const struct spt_source *iter_source(struct iter *iter, u64 address, u64 level);
size_t iter_read(struct iter *iter, u64 address, u8 *bytes, size_t size);
/* The time by which to look up code that changes. */
u64 iter_code_time(const struct iter *iter);

/* For iter.c. Makes @kept the current event; of a block, perhaps only the instruction @within. */
void describe_event(struct iter *iter, const struct kept_event *kept, u32 within);
void descriptions_free(struct iter *iter);

static inline const struct event_context *iter_context(const struct iter *iter)
{
	return &iter->buffer.contexts.items[iter->current->context];
}

/* Converts a time in the buffer to the unit of struct spt_event. */
static inline u64 iter_time(const struct iter *iter, u64 time)
{
	const struct trace *trace = iter->timeline.trace;

	return trace->clock_hz && !iter->buffer.raw_ticks ? trace_nanoseconds(trace, time) : time;
}

#endif
