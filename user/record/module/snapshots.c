// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>
#include <sys/wait.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/recorder/recording.h"
#include "record/module/snapshots.h"

static char *next_path(struct snapshots *snapshots)
{
	return numbered_path(snapshots->request->output, &snapshots->number);
}

int snapshots_begin(struct snapshots *snapshots)
{
	__autofree char *path = next_path(snapshots);
	/* Report an unwritable output now, and not when a rare trigger finally fires. */
	struct capture_writer *trial =
		module_create_capture(&snapshots->tracer->device, path, NULL);

	if (!trial)
		return -1;
	capture_discard(trial);
	snapshots->number--;
	signal(SIGCHLD, SIG_DFL);
	return 0;
}

static void reap(struct snapshots *snapshots, pid_t *writer, int options)
{
	int status = 0;

	if (!*writer || !waitpid(*writer, &status, options))
		return;
	snapshots->failed |= status != 0;
	*writer = 0;
}

static int write_capture(struct snapshots *snapshots, const char *path,
			 const struct simple_pt_state *state)
{
	__autofree char *cause = describe_freeze(state);
	__autofree char *verb = xasprintf("after %s, saved", cause);

	if (tracer_write(snapshots->tracer, path, snapshots->request->command_line))
		return -1;
	tracer_report(snapshots->tracer, verb, path);
	if (snapshots->announce)
		snapshots->announce(snapshots, path, state);
	return 0;
}

static bool wants_more(const struct snapshots *snapshots)
{
	return !snapshots->failed && snapshots->taken < snapshots->request->max_captures;
}

static int take(struct snapshots *snapshots, const struct simple_pt_state *state)
{
	pid_t *writer = &snapshots->writers[snapshots->taken % MAX_SNAPSHOT_WRITERS];
	struct tracer *tracer = snapshots->tracer;
	__autofree char *path = NULL;
	int error;

	reap(snapshots, writer, 0);
	if (tracer_snapshot(tracer))
		return -1;
	if (!rings_have_new_trace(&tracer->rings)) {
		snapshots->empty++;
		return module_control(&tracer->device, SIMPLE_PT_REARM, NULL);
	}
	snapshots->taken++;
	/* The freeze leaves a hole, so the next capture begins after it. */
	rings_pass_copies(&tracer->rings);
	error = wants_more(snapshots) ? module_control(&tracer->device, SIMPLE_PT_REARM, NULL) : 0;

	path = next_path(snapshots);
	/*
	 * Saving the kernel's code must be followed by reading the sideband, which only this
	 * process may do. So kernel traces are written without forking.
	 */
	*writer = tracer->config.flags & SIMPLE_PT_KERNEL ? -1 : fork();
	if (!*writer)
		_exit(write_capture(snapshots, path, state) ? EXIT_FAILURE : EXIT_SUCCESS);
	if (*writer > 0)
		return error;
	*writer = 0;
	return write_capture(snapshots, path, state) ?: error;
}

bool snapshots_serve(struct snapshots *snapshots)
{
	struct module_device *device = &snapshots->tracer->device;
	struct simple_pt_state state;

	for (size_t i = 0; i < MAX_SNAPSHOT_WRITERS; i++)
		reap(snapshots, &snapshots->writers[i], WNOHANG);
	if (wants_more(snapshots) &&
	    (module_state(device, &state) ||
	     (state.flags & SIMPLE_PT_STATUS_FROZEN && take(snapshots, &state))))
		snapshots->failed = true;
	return wants_more(snapshots);
}

int snapshots_finish(struct snapshots *snapshots)
{
	struct simple_pt_state state;
	bool is_full;

	snapshots_serve(snapshots);
	is_full = snapshots->taken == snapshots->request->max_captures;
	for (size_t i = 0; i < MAX_SNAPSHOT_WRITERS; i++)
		reap(snapshots, &snapshots->writers[i], 0);
	if (module_state(&snapshots->tracer->device, &state) || snapshots->failed)
		return -1;
	state.missed += snapshots->empty;
	notice("%llu capture%s saved, %llu hit%s missed%s", snapshots->taken,
	       plural(snapshots->taken), state.missed, plural(state.missed),
	       is_full				? "; --max-captures allows no more" :
	       snapshots->taken || state.missed ? "" :
						  ": no trigger fired");
	return 0;
}
