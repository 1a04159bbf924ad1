/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The loop that runs every source: for a command, for a process, or until Ctrl-C. */
#ifndef SPT_RECORD_RECORDER_RECORDING_H
#define SPT_RECORD_RECORDER_RECORDING_H

#include "lib/capture/writer.h"
#include "record/host/child.h"
#include "record/recorder/source.h"

struct recording {
	const struct record_request *request;
	/* The request's, with the command's pid and program if the command is what is traced. */
	struct trace_options options;
	struct child *child; /* NULL without a command */
	void *state;	     /* the source's; all zeroes at first */
	bool has_begun;	     /* the trace has started, and the command too */

	/* The source's open() may set these. */
	struct capture_writer *capture; /* the loop limits its size, and commits or discards it */
	int drain_fd;	      /* when it is readable, drain() is called; without it, never */
	struct pollfd wakeup; /* when it is ready, collect() is called at once */
};

/* Records, and returns the exit status for spt, as env(1) would. */
int recording_run(const struct trace_source *source, const struct record_request *request);

/* Names captures DIR.1, DIR.2 and so on. None is replaced, since its event may never recur. */

/* The first free name above *@number, which is set to its number. To be freed. */
char *numbered_path(const char *output, u64 *number);
/* Copies @capture to @path with hard links. Prints nothing if it fails. */
int numbered_link(const char *capture, const char *path);

/* Ends a recording at --max-size, and before it fills the disk. */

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
