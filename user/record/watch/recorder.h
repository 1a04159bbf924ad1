/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The flight recorder behind --snapshot. The module freezes the trace inside each tracepoint, and a
 * child process saves it, so that reports are not delayed by the saving or by its failure.
 */
#ifndef SPT_RECORD_WATCH_RECORDER_H
#define SPT_RECORD_WATCH_RECORDER_H

#include <sys/types.h>

#include "record/watch/watch.h"

struct recorder {
	pid_t pid; /* 0 unless it runs */
	int line;  /* readable when it has ended */
};

/* Returns once tracing has started. Prints any error. Flush standard output first. */
int recorder_start(struct recorder *recorder, const struct watch_request *request,
		   const struct tracepoints *tracepoints);
/* Waits for the captures that are being written. Fails if the recorder had any error. */
int recorder_stop(struct recorder *recorder);

#endif
