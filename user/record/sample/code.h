/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Tells a perf.data's readers which code its samples are in. */
#ifndef SPT_RECORD_SAMPLE_CODE_H
#define SPT_RECORD_SAMPLE_CODE_H

#include <sys/types.h>

#include "lib/format/perf/writer.h"

/* Where the kernel and its modules are, with their build IDs. */
void describe_kernel(struct perf_writer *writer);
/* The threads and mappings that @pid has now, or that every process has if it is 0. */
void describe_processes(struct perf_writer *writer, pid_t pid);
/* Adds the build ID of the file that the kernel reports in @record. */
void identify_mapping(struct perf_writer *writer, const struct perf_mmap2_record *record);

#endif
