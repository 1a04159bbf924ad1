/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The packets of a Perfetto trace: track events, all in one sequence. */
#ifndef SPT_TOOLS_EXPORT_PERFETTO_PACKETS_H
#define SPT_TOOLS_EXPORT_PERFETTO_PACKETS_H

#include "tools/export/tracks.h"

struct packet_writer {
	FILE *out; /* NULL to measure only */
	u64 size;
	bool counts_calls; /* each slice says how many calls it holds */
	VEC(bool) named;   /* by function: its name has been written */
};

struct summary {
	u64 time;
	const char *verdict;
	const char *unit;
	u64 instructions;
	u64 calls;
	u64 dropped_calls;
	u64 gaps;
};

/* Comes first. */
void packets_start(struct packet_writer *writer);
/* Comes before the track's events. */
void packets_track(struct packet_writer *writer, u32 index, const struct track *track);
void packets_begin(struct packet_writer *writer, u32 index, u64 time,
		   const struct function *function);
void packets_end(struct packet_writer *writer, u32 index, const struct slice *slice);
void packets_mark(struct packet_writer *writer, u32 index, const struct mark *mark);
/* An event on a track of its own. */
void packets_summary(struct packet_writer *writer, const struct summary *summary);

#endif
