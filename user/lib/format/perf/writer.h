/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes a seekable perf.data that perf and the profile converters accept. The file is valid at
 * every moment, up to the last flush: after SIGKILL or a full disk it lacks only the features.
 *
 * The first failure is reported once and sticks: later calls do nothing, and the two that return
 * a status fail.
 */
#ifndef SPT_LIB_FORMAT_PERF_WRITER_H
#define SPT_LIB_FORMAT_PERF_WRITER_H

#include "lib/format/perf/record.h"

struct perf_writer;

/*
 * @fd is an empty file, which stays the caller's to close; @name is for messages. @events must
 * outlast the writer. If there are several, all need the same sample_id_all, and
 * PERF_SAMPLE_IDENTIFIER unless their sample_type is the same.
 */
struct perf_writer *perf_writer_start(int fd, const char *name, const struct perf_event *events,
				      size_t count);
/* Whole records, one or many. */
void perf_write_records(struct perf_writer *writer, const void *records, size_t size);
int perf_writer_flush(struct perf_writer *writer);
/* Flushes, writes the features and frees @writer. */
int perf_writer_finish(struct perf_writer *writer);

/* The first event: records that are made up get its trailer. */
const struct perf_event *perf_writer_events(const struct perf_writer *writer);

/*
 * Features may be added at any time before the end. Those for the events' names and for branch
 * stacks are added automatically.
 */

/* Appends to what the feature has so far; zeroes if @bytes is NULL. */
void perf_add_feature(struct perf_writer *writer, enum perf_feature feature, const void *bytes,
		      size_t size);
void perf_add_text(struct perf_writer *writer, enum perf_feature feature, const char *text);
/* This machine's name, kernel, architecture and number of CPUs. */
void perf_add_host(struct perf_writer *writer);
void perf_add_command_line(struct perf_writer *writer, char *const *argv);
/* @hex is as from build_id_of(), and may be NULL. Of one @path, only the first counts. */
void perf_add_build_id(struct perf_writer *writer, const char *path, const char *hex, u16 cpumode);
bool perf_has_build_id(const struct perf_writer *writer, const char *path);

#endif
