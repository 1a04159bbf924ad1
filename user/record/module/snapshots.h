/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Saves a numbered capture each time a trigger freezes the trace. The trace is re-armed as soon as
 * the rings have been copied, and a child process writes each capture.
 */
#ifndef SPT_RECORD_MODULE_SNAPSHOTS_H
#define SPT_RECORD_MODULE_SNAPSHOTS_H

#include "record/recorder/source.h"
#include "record/module/tracer.h"

#define MAX_SNAPSHOT_WRITERS 4

struct snapshots {
	struct tracer *tracer;
	const struct record_request *request;
	/* If set, the process that has written a capture calls it. */
	void (*announce)(struct snapshots *snapshots, const char *path,
			 const struct simple_pt_state *state);

	/* Private. */
	pid_t writers[MAX_SNAPSHOT_WRITERS];
	u64 taken;
	u64 empty; /* hits with no trace to save */
	u64 number;
	bool failed;
};

int snapshots_begin(struct snapshots *snapshots);
/* Acts on a freeze. Returns false once no more captures will be taken. */
bool snapshots_serve(struct snapshots *snapshots);
/* Call after tracing has stopped. Waits for the captures, and reports missed triggers. */
int snapshots_finish(struct snapshots *snapshots);

#endif
