/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A perf.data file, seekable or piped: its events and features. walk.h has its records. */
#ifndef SPT_LIB_FORMAT_PERF_FILE_H
#define SPT_LIB_FORMAT_PERF_FILE_H

#include "lib/base/file.h"
#include "lib/base/table.h"
#include "lib/format/perf/cursor.h"
#include "lib/format/perf/record.h"

#define PERF_RECORD_AGAIN "copy it again, or record again"

struct perf_file {
	const char *name; /* for messages */
	struct mapped_file bytes;
	struct perf_section data; /* lies within the bytes */
	bool truncated;		  /* the user has been told */
	/* A piped file has these as records, so they are complete only after one walk. */
	VEC(struct perf_event) events;
	struct cursor features[PERF_MAX_FEATURES];
	struct table build_ids; /* by path, in hex */

	/* Private. */
	struct table events_by_id; /* 1 + index */
	u64 learnt;		   /* the offset up to which records have been through learn() */
};

/* Whether the file starts as some perf.data does, even one that cannot be read. */
bool perf_file_has_magic(int fd);
/* @fd may be a pipe. Close @file even if this fails. */
int perf_file_open(struct perf_file *file, int fd, const char *name);
void perf_file_close(struct perf_file *file);

/* Takes in a record of a piped file's header, which lies at @offset; ignores any other. */
void perf_file_learn(struct perf_file *file, const struct perf_event_header *record, u64 offset);
/* NULL if no event has this ID. */
struct perf_event *perf_file_event(const struct perf_file *file, u64 id);
/* Gives every event a name. Comes after the first walk. */
void perf_file_name_events(struct perf_file *file);
/* Also comes after the first walk. Fails if there are no events, or too many. */
int perf_file_check_events(const struct perf_file *file);

/* Both give a text in the file, or NULL. */
const char *perf_file_text(const struct perf_file *file, enum perf_feature feature);
const char *perf_file_pmu(const struct perf_file *file, u32 type);

/* The events that every PMU, or the kernel itself, knows by the same name. */
struct generic_event {
	u32 type;
	u32 config;
	const char *name;
	const char *other_name;
};

/* Or NULL. */
const struct generic_event *find_generic_event(const char *name);
/* For an event that a file does not name; to be freed. */
char *perf_attr_name(const struct perf_event_attr *attr);

#endif
