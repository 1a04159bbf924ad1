/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Ends a recording at --max-size, and before it fills the disk. */
#ifndef SPT_RECORD_RECORDER_SIZE_LIMIT_H
#define SPT_RECORD_RECORDER_SIZE_LIMIT_H

#include "lib/capture/writer.h"

/* All zeroes, but for the first, is a new one. */
struct size_limit {
	u64 max_size; /* 0 for none */
	bool is_reached;

	/* Private. */
	u64 reserve; /* the free space that is to be left */
};

/*
 * For a source to ask after each round of its work. Once it says yes, with a warning in @capture,
 * the source stops tracing, writes what it still holds, and completes the capture.
 */
bool size_limit_check(struct size_limit *limit, struct capture_writer *capture);

#endif
