/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes the records that the kernel would have written: for what existed before the events were
 * opened, or for samples that were made from a trace.
 *
 * @who gives the thread, time, CPU, ID and cpumode. An ID of 0 stands for the event's first.
 */
#ifndef SPT_RECORD_PERF_SYNTHESIZE_H
#define SPT_RECORD_PERF_SYNTHESIZE_H

#include "lib/format/perf/writer.h"

struct perf_mapping {
	u64 address;
	u64 length;
	u64 offset;
	const char *path;
	const char *build_id; /* in hex, or NULL; goes to the features */
};

/*
 * With the fields of @event's sample_type, up to the branch stack; it must have no later one, nor
 * PERF_SAMPLE_READ or PERF_SAMPLE_RAW. What does not fit in a record is cut off the two lists.
 */
void perf_write_sample(struct perf_writer *writer, const struct perf_event *event,
		       const struct perf_sample *sample);
/*
 * Executable memory. For the kernel's text, @who has PERF_NO_TASK and PERF_RECORD_MISC_KERNEL,
 * the path is PERF_KERNEL_NAME "_text", and the offset is that symbol's address.
 */
void perf_write_mmap(struct perf_writer *writer, const struct perf_sample *who,
		     const struct perf_mapping *mapping);
void perf_write_comm(struct perf_writer *writer, const struct perf_sample *who, const char *comm,
		     bool exec);
/* @type is PERF_RECORD_FORK or PERF_RECORD_EXIT. */
void perf_write_task(struct perf_writer *writer, const struct perf_sample *who, u32 type,
		     u32 parent_pid, u32 parent_tid);
void perf_write_lost(struct perf_writer *writer, const struct perf_sample *who, u64 count);
/* How many of the records that were lost were samples with the ID of @who. */
void perf_write_lost_samples(struct perf_writer *writer, const struct perf_sample *who, u64 count);
/* After a pass over all rings. Lets readers sort by time without holding the whole file. */
void perf_write_round(struct perf_writer *writer);

#endif
