/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The flight recorder behind --snapshot. The module freezes the trace inside each tracepoint, and
 * a process of its own saves it, so that neither its work nor its failure holds up a report.
 */
#ifndef SPT_RECORD_WATCH_RECORDER_H
#define SPT_RECORD_WATCH_RECORDER_H

#include <sys/types.h>

#include "record/watch/watch.h"

struct recorder {
	pid_t pid; /* 0 unless it runs */
	int line;  /* readable when it has ended */
};

/* Returns once the trace runs. Says why it fails. Standard output must have been flushed. */
int recorder_start(struct recorder *recorder, const struct watch_request *request,
		   const struct tracepoints *tracepoints);
/* Waits for the captures that are being written. Fails if any of its work has. */
int recorder_stop(struct recorder *recorder);

#endif
