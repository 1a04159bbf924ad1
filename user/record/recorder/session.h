/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How long a recording with trace hardware lasts: for a command, a process, or until Ctrl-C. */
#ifndef SPT_RECORD_RECORDER_SESSION_H
#define SPT_RECORD_RECORDER_SESSION_H

#include "lib/capture/writer.h"
#include "record/host/child.h"
#include "record/recorder/size-limit.h"
#include "record/recorder/source.h"

struct session {
	const struct record_request *request;
	/* The request's, with the command's pid and program where it is what is traced. */
	struct trace_options options;
	struct child *child; /* NULL without a command */

	/* Private. Without a command, the recording ends when either of these is readable. */
	int stop_signals;
	int process;
	struct size_limit limit;
};

/* @record returns 0, or an exit status that takes the place of the command's; so does this. */
int session_run(const struct record_request *request, int (*record)(struct session *session));
/* For when the trace runs. Returns 0, or the exit status if the recording never began. */
int session_begin(struct session *session);
/*
 * Waits a little, or until one of the two @others is ready; they may be NULL. Returns false when
 * the recording is over.
 */
bool session_goes_on(struct session *session, const struct pollfd *others);
/* For after each round of a recording that streams into @capture: whether to end it early. */
bool session_is_full(struct session *session, struct capture_writer *capture);
/* Warns in @capture of what the end has cut off. */
void session_conclude(const struct session *session, struct capture_writer *capture);

#endif
