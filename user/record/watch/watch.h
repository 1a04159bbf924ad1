/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reports tracepoints, by default those of hardware errors, as they happen. */
#ifndef SPT_RECORD_WATCH_WATCH_H
#define SPT_RECORD_WATCH_WATCH_H

#include "record/watch/selection.h"

struct watch_request {
	struct patterns patterns; /* from the command line */
	const char *config;	  /* a file with more; may be NULL */
	bool json;
	u64 ring_size;

	const char *snapshots; /* the folder for the flight recorder's captures; may be NULL */
	u64 buffer_size;       /* 0 for the default */
	u64 max_captures;
};

/* Runs until SIGINT or SIGTERM, and reloads at SIGHUP. */
int watch(const struct watch_request *request);

#endif
