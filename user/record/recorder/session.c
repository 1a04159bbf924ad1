// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/pidfd.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "record/recorder/session.h"

/* A file must be copied before the command deletes or rewrites it. */
#define SIDEBAND_INTERVAL_MS 10

int session_run(const struct record_request *request, int (*record)(struct session *session))
{
	pid_t pid = request->options.pid;
	__autoclose int stop_signals = child_stop_signals();
	__autoclose int process = pid ? pidfd_open(pid, 0) : -1;
	struct session session = { request, request->options,
				   NULL,    stop_signals,
				   process, .limit.max_size = request->max_size };
	int own_status, command_status;
	struct child child;

	if (pid && process < 0) {
		notice("error: cannot follow %d: %m; -p takes the ID of a running process", pid);
		return EXIT_CANCELED;
	}
	if (!request->argv)
		return record(&session);
	if (child_create(&child, request->program, request->argv, environ))
		return EXIT_CANCELED;
	session.child = &child;
	if (session.options.from_exec)
		session.options.pid = child.pid;
	if (!pid)
		session.options.program = request->program;
	own_status = record(&session);
	/* The command outlasts a recording that was ended early. */
	while (session.limit.is_reached && child_wait(&child, SIDEBAND_INTERVAL_MS))
		;
	command_status = child_finish(&child);
	return own_status ?: command_status;
}

int session_begin(struct session *session)
{
	if (session->child)
		return child_release(session->child);
	notice("recording until Ctrl-C%s", session->process < 0 ? "" : " or the process's end");
	return 0;
}

bool session_goes_on(struct session *session, const struct pollfd *others)
{
	struct pollfd files[] = {
		others ? others[0] : (struct pollfd){ .fd = -1 },
		others ? others[1] : (struct pollfd){ .fd = -1 },
		{ session->stop_signals, POLLIN, 0 },
		{ session->process, POLLIN, 0 },
	};

	if (session->child)
		return child_wait_for(session->child, SIDEBAND_INTERVAL_MS, files);
	poll(files, ARRAY_SIZE(files), SIDEBAND_INTERVAL_MS);
	return !files[2].revents && !files[3].revents;
}

bool session_is_full(struct session *session, struct capture_writer *capture)
{
	/* If the capture fails, a command still runs to its end: its own work is not lost. */
	if (capture_flush(capture))
		return !session->child;
	return session->options.stream && size_limit_check(&session->limit, capture);
}

void session_conclude(const struct session *session, struct capture_writer *capture)
{
	if (session->child && session->child->left_descendants && session->options.from_exec)
		capture_warn(capture, CHILD_LEFT_DESCENDANTS);
}
