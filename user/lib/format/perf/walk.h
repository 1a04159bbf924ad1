/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Goes through the records of a perf.data file in their order, and opens compressed ones. */
#ifndef SPT_LIB_FORMAT_PERF_WALK_H
#define SPT_LIB_FORMAT_PERF_WALK_H

#include "lib/format/perf/file.h"

struct perf_walk {
	struct perf_file *file;

	/* After perf_walk_next(), until the next call. */
	const struct perf_event_header *record;
	u64 offset;		     /* of the record, or of the compressed one that holds it */
	struct perf_section payload; /* of a PERF_RECORD_AUXTRACE; shorter if the file is */
	/* Only for the kernel's records, which have been through perf_record_parse(). */
	const struct perf_event *event;
	struct perf_sample sample; /* if not @timed, its time puts it after the record before */
	bool timed;

	const char *fault; /* why the walk ended early, at @offset */
	u64 nr_skipped;	   /* records that are too short, or of no known event */
	u64 first_skipped; /* the offset */

	/* Private. */
	u64 next;
	u64 end;
	struct perf_inflater *inflater;
	u64 aligned[PERF_MAX_RECORD_SIZE / sizeof(u64)];
};

struct perf_walk *perf_walk_begin(struct perf_file *file);
/* Goes through the records that a feature consists of, in place of the file's data. */
struct perf_walk *perf_walk_feature(struct perf_file *file, enum perf_feature feature);
bool perf_walk_next(struct perf_walk *walk);
void perf_walk_end(struct perf_walk *walk);

#endif
