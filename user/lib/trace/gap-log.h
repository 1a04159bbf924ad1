/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tells the user of gaps: the first few of each kind as they come, and all of them in sum. */
#ifndef SPT_LIB_TRACE_GAP_LOG_H
#define SPT_LIB_TRACE_GAP_LOG_H

#include "lib/trace/trace.h"

/* Gaps with one cause, in one file. */
struct gap_group {
	const struct stream *stream; /* of the first */
	struct gap first;
	u64 count;
	u64 bytes;
};

struct gap_log {
	const struct trace *trace;
	VEC(struct gap_group) groups;
	struct table group_numbers;
	u64 count;
	u64 skipped; /* bytes of the streams */
	u64 absent;  /* bytes that are not in them */
	/* Intervals in which code and trace disagree. */
	u64 nr_suspect_intervals;
	const struct stream *last_stream;
	u64 last_sync;
	char *diagnosis; /* the one cause of those, from gap_log_summarise(); or NULL */
};

const char *gap_cause_name(enum gap_cause cause);
const char *gap_remedy(const struct gap *gap);
/* The kernel runs a copy of the one instruction that a uprobe displaced, and then traps. */
bool gap_is_uprobe_step(const struct gap *gap);
/* Its place, cause and size, for the caller to free. Not yet printable. */
char *gap_describe(const struct stream *stream, const struct gap *gap);

void gap_log_add(struct gap_log *log, const struct stream *stream, const struct gap *gap);
/* Sums the gaps up, each group with its remedy. @diagnosis, if not NULL, replaces one of those. */
void gap_log_summarise(struct gap_log *log, const char *diagnosis);
/* After that. NULL where the diagnosis stands for it. */
const char *gap_log_remedy(const struct gap_log *log, const struct gap *gap);
/*
 * What was decoded of @bytes and the absent ones, in tenths of a percent. Never 100% with a gap,
 * even one of unknown size.
 */
u64 gap_log_tenths(const struct gap_log *log, u64 bytes);
/* The line with which every view ends: for the caller to free, or as a notice. */
char *gap_log_verdict(const struct gap_log *log, u64 bytes);
void gap_log_conclude(const struct gap_log *log, u64 bytes);
void gap_log_free(struct gap_log *log);

/* Whether wrong code, a wrong address for it or a wrong byte of trace could each be the cause. */
static inline bool gap_is_suspect(const struct gap *gap)
{
	const struct mapping *mapping = gap->mapping;

	/* Where bytes are known, the flow has run off their end. */
	if (gap->cause == GAP_NO_CODE)
		return !mapping ||
		       (mapping->region && gap->address - mapping->start < mapping->region->size);
	return gap->cause == GAP_MISMATCH;
}

#endif
