// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "console/output.h"
#include "lib/base/message.h"
#include "record/module/snapshots.h"
#include "record/watch/watch.h"

/* Well before ftrace's buffers could fill with sideband. */
#define SIDEBAND_INTERVAL_MS 250

struct flight {
	struct snapshots snapshots;
	const struct watch_request *request;
	const struct tracepoints *tracepoints;
};

static void announce(struct snapshots *snapshots, const char *path,
		     const struct simple_pt_state *state)
{
	const struct flight *flight = container_of(snapshots, struct flight, snapshots);

	if (state->event != SIMPLE_PT_ON_TRACEPOINT)
		return;
	report_snapshot(flight->request->json, path,
			flight->tracepoints->list.items[state->trigger].full_name, state->cpu,
			state->tid);
	output_flush();
}

/* Sends a byte on the socket @line when it is ready, and ends when that is closed. */
static int serve(struct snapshots *snapshots, int line)
{
	struct tracer *tracer = snapshots->tracer;
	struct pollfd files[] = {
		{ line, POLLIN, 0 },
		{ tracer->device.fd, POLLPRI, 0 },
	};

	if (snapshots_begin(snapshots) || tracer_start(tracer))
		return -1;
	send(line, "", 1, MSG_NOSIGNAL);
	while (!files[0].revents && snapshots_serve(snapshots)) {
		tracer_collect(tracer);
		poll(files, ARRAY_SIZE(files), SIDEBAND_INTERVAL_MS);
	}
	return tracer_stop(tracer) | snapshots_finish(snapshots);
}

static int record(const struct watch_request *request, const struct tracepoints *tracepoints,
		  int line)
{
	__autofree char *stem = xasprintf("%s/snapshot", request->snapshots);
	struct record_request captures = { .output = stem, .max_captures = request->max_captures };
	struct trace_options options = { .buffer_size = request->buffer_size };
	struct tracer tracer;
	struct flight flight = {
		.snapshots = { .tracer = &tracer, .request = &captures, .announce = announce },
		.request = request,
		.tracepoints = tracepoints,
	};
	int error;

	vec_for_each(tracepoint, &tracepoints->list)
		options.triggers[options.nr_triggers++] =
			(struct trigger){ TRIGGER_TRACEPOINT, tracepoint->name };
	error = tracer_open(&tracer) || tracer_configure(&tracer, &options) ||
		serve(&flight.snapshots, line);
	tracer_close(&tracer);
	return error;
}

int recorder_start(struct recorder *recorder, const struct watch_request *request,
		   const struct tracepoints *tracepoints)
{
	int ends[2];
	char ready;

	if (tracepoints->list.count > MAX_TRIGGERS)
		return fail("--snapshot serves up to %d tracepoints, not %zu; choose with -e",
			    MAX_TRIGGERS, tracepoints->list.count);
	if (mkdir(request->snapshots, 0777) && errno != EEXIST)
		return fail("cannot create %s: %m", request->snapshots);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail("cannot start the flight recorder: %m");
	*recorder = (struct recorder){ .pid = fork(), .line = ends[0] };
	if (!recorder->pid) {
		/* Close the inherited perf events, or they would stay open after a reload. */
		dup2(ends[1], STDIN_FILENO);
		closefrom(STDERR_FILENO + 1);
		_exit(record(request, tracepoints, STDIN_FILENO) ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	close(ends[1]);
	if (recorder->pid < 0) {
		recorder->pid = 0;
		close(recorder->line);
		return fail("cannot start the flight recorder: %m");
	}
	if (recv(recorder->line, &ready, 1, 0) == 1)
		return 0;
	recorder_stop(recorder);
	return -1;
}

int recorder_stop(struct recorder *recorder)
{
	int status = 0;

	if (!recorder->pid)
		return 0;
	close(recorder->line);
	waitpid(recorder->pid, &status, 0);
	recorder->pid = 0;
	return status ? -1 : 0;
}
