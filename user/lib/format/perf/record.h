/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Parses records from a ring or from a file. A record must be 8-byte aligned, with header.size
 * bytes readable. Nothing else about it is trusted. These functions print nothing.
 */
#ifndef SPT_LIB_FORMAT_PERF_RECORD_H
#define SPT_LIB_FORMAT_PERF_RECORD_H

#include "lib/base/vec.h"
#include "lib/format/perf/format.h"

/* An event as a file lists it. Each descriptor that was opened for it has an ID. */
struct perf_event {
	struct perf_event_attr attr;
	const char *name;
	VEC(u64) ids;
};

/* A sample, or the trailer of another record. What the attr leaves out is 0, unless noted. */
struct perf_sample {
	u64 id;
	u64 time;
	u32 pid, tid; /* or PERF_NO_TASK */
	s32 cpu;      /* or -1 */
	u16 cpumode;  /* PERF_RECORD_MISC_USER and the like */
	u64 stream_id;

	/* Only in samples. The pointers lead into the record. */
	u64 ip;
	u64 address;
	u64 period;	  /* or the attr's, if that is fixed; or 1 */
	const u64 *chain; /* innermost first, with PERF_CONTEXT_* markers */
	u64 chain_length;
	const void *raw;
	u32 raw_size;
	const struct perf_branch_entry *branches; /* latest first */
	u64 nr_branches;
};

/* The ID that says whose record this is, or 0. The events of a file agree on its place. */
u64 perf_record_id(const struct perf_event_attr *any, const struct perf_event_header *record);

/*
 * Parses a sample, or the trailer of any other kernel record. Returns false if the record is too
 * short. Otherwise it can be cast to its structure in format.h, and its string is terminated.
 */
bool perf_record_parse(const struct perf_event_attr *attr, const struct perf_event_header *record,
		       struct perf_sample *sample);

#endif
