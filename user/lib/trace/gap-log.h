/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reports gaps to the user: the first few of each kind as they occur, and a summary at the end. */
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
	u64 absent;  /* bytes that never reached the streams */
	/* Intervals in which code and trace disagree. */
	u64 nr_suspect_intervals;
	const struct stream *last_stream;
	u64 last_sync;
	char *diagnosis;	/* their common cause, from gap_log_summarise(); or NULL */
	VEC(char *) unverified; /* warnings of decoded code that may not be what ran */
};

const char *gap_cause_name(enum gap_cause cause);
const char *gap_remedy(const struct gap *gap);
/* The kernel runs a copy of the one instruction that a uprobe displaced, and then traps. */
bool gap_is_uprobe_step(const struct gap *gap);
/*
 * Describes the gap's place, cause and size. The caller escapes the text for
 * display and frees it.
 */
char *gap_describe(const struct stream *stream, const struct gap *gap);

void gap_log_add(struct gap_log *log, const struct stream *stream, const struct gap *gap);
/* Sums the gaps up, each group with its remedy. @diagnosis, if not NULL, replaces one of those. */
void gap_log_summarise(struct gap_log *log, const char *diagnosis);
/* The remedy for @gap, or NULL if the diagnosis replaces it. Call after gap_log_summarise(). */
const char *gap_log_remedy(const struct gap_log *log, const struct gap *gap);
/*
 * The share of the trace that was decoded, in tenths of a percent of @bytes plus the absent bytes.
 * It is never 100% if there is a gap, even one of unknown size.
 */
u64 gap_log_tenths(const struct gap_log *log, u64 bytes);
/* What to add to the number of gaps if the rest is in doubt too; or else "". */
const char *gap_log_caveat(const struct gap_log *log);
/* The closing line of every view. The first returns it, to be freed; the second prints it. */
char *gap_log_verdict(const struct gap_log *log, u64 bytes);
void gap_log_conclude(const struct gap_log *log, u64 bytes);
void gap_log_free(struct gap_log *log);

/* Whether wrong code, a wrong address for it or a wrong byte of trace could each be the cause. */
static inline bool gap_is_suspect(const struct gap *gap)
{
	const struct mapping *mapping = gap->mapping;

	/* If the bytes at the address are known, decoding has run off their end. */
	if (gap->cause == GAP_NO_CODE)
		return !mapping ||
		       (mapping->region && gap->address - mapping->start < mapping->region->size);
	return gap->cause == GAP_MISMATCH;
}

#endif
