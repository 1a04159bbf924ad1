/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The loop that runs every source: for a command, for a process, or until Ctrl-C. */
#ifndef SPT_RECORD_RECORDER_RECORDING_H
#define SPT_RECORD_RECORDER_RECORDING_H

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

#endif
