/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A capture with its code, ready to decode. */
#ifndef SPT_LIB_TRACE_TRACE_H
#define SPT_LIB_TRACE_TRACE_H

#include "lib/flow/flow.h"

struct trace {
	struct capture capture;
	struct image image;
	const struct protocol **protocols; /* by stream */
	VEC(struct stream) shared;	   /* streams that were split into several of the capture */
	u64 clock_hz;			   /* 0 if unknown */
	u64 origin;			   /* the earliest time in any stream, or UNKNOWN_TIME */
};

/* An unbroken part of a stream, from its start or from a break. */
struct piece {
	struct span span; /* from the first sync point on; may be empty */
	bool has_gap;
	struct gap gap; /* what is lost before that */
};

/* Between these two, the caller fills the capture and adds files to the image. */
void trace_init(struct trace *trace);
int trace_prepare(struct trace *trace);
void trace_free(struct trace *trace);

/* Fails once @index is past the stream's last piece. */
bool trace_piece(const struct trace *trace, const struct stream *stream, size_t index,
		 struct piece *piece);
/*
 * Checks @piece against its stream's checksums, as far as decoding up to @until will read. If it is
 * damaged there, ends it at the damage. If that is not beyond @until, also sets @rest to what follows
 * the damage, and returns true.
 */
bool trace_split_at_damage(const struct trace *trace, struct span *piece, size_t until,
			   struct piece *rest);
/* The time at the sync point that @span starts with, or UNKNOWN_TIME. */
u64 trace_sync_time(const struct trace *trace, struct span span);
/* The same, or that of the next sync point if the first has lost its time. */
u64 trace_first_time(const struct trace *trace, struct span span);

static inline size_t stream_index(const struct trace *trace, const struct stream *stream)
{
	return stream - trace->capture.streams.items;
}

static inline const struct protocol *protocol_of(const struct trace *trace,
						 const struct stream *stream)
{
	return trace->protocols[stream_index(trace, stream)];
}

/* The protocol of the first stream, or an arbitrary one if there are no streams. */
const struct protocol *first_protocol(const struct trace *trace);

/* Needs clock_hz. */
static inline u64 trace_nanoseconds(const struct trace *trace, u64 time)
{
	/* Times may begin after the first sync point. */
	u64 origin = trace->origin == UNKNOWN_TIME ? 0 : trace->origin;

	return mul_div(time - min(time, origin), NSEC_PER_SEC, trace->clock_hz);
}

#endif
