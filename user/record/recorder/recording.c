// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "record/host/clock.h"
#include "record/recorder/recording.h"

/* Short, so that a mapped file is copied before the command deletes or rewrites it. */
#define COLLECT_INTERVAL_MS 10
/* The longest time before trace is written to disk, and so the most that a kill can lose. */
#define FLUSH_INTERVAL_MS 500

struct loop {
	struct recording recording;
	const struct trace_source *source;
	bool is_over; /* what was recorded has ended, or a signal has ended the recording */
	pthread_t drainer;
	int stop_drainer;
	int drain_error;
	int snapshot_signals;
	/* Without a command, the recording ends when either of these is readable. */
	int stop_signals;
	int process;
};

/* With triggers, SIGUSR2 asks for a capture. */
static int open_snapshot_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR2);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void *run_drainer(void *context)
{
	struct loop *loop = context;
	struct pollfd files[] = { { loop->stop_drainer, POLLIN, 0 },
				  { loop->recording.drain_fd, POLLIN, 0 } };
	u64 flushed_at = monotonic_ms();

	while (!loop->drain_error && !files[0].revents) {
		bool flush;

		poll(files, ARRAY_SIZE(files),
		     loop->source->drain_interval_ms ?: FLUSH_INTERVAL_MS);
		flush = monotonic_ms() - flushed_at >= FLUSH_INTERVAL_MS;
		if (flush)
			flushed_at = monotonic_ms();
		loop->drain_error = loop->source->drain(&loop->recording, flush);
	}
	return NULL;
}

static int start_drainer(struct loop *loop)
{
	loop->stop_drainer = eventfd(0, EFD_CLOEXEC);
	if (loop->stop_drainer >= 0)
		errno = pthread_create(&loop->drainer, NULL, run_drainer, loop);
	return loop->stop_drainer < 0 || errno ? fail("cannot start a thread: %m") : 0;
}

/* Returns 0, or the exit status if the recording never began. */
static int begin(struct loop *loop)
{
	if (loop->source->start && loop->source->start(&loop->recording))
		return EXIT_CANCELED;
	if (loop->recording.child)
		return child_release(loop->recording.child);
	notice("recording until Ctrl-C%s", loop->process < 0 ? "" : " or the process's end");
	return 0;
}

/* Returns false when the recording is over. */
static bool wait_for_work(struct loop *loop)
{
	int timeout = loop->source->collect_sleeps ? 0 : COLLECT_INTERVAL_MS;
	struct pollfd files[] = {
		loop->recording.wakeup,
		{ loop->snapshot_signals, POLLIN, 0 },
		{ loop->stop_signals, POLLIN, 0 },
		{ loop->process, POLLIN, 0 },
	};

	if (loop->recording.child)
		return child_wait_for(loop->recording.child, timeout, files);
	poll(files, ARRAY_SIZE(files), timeout);
	return !files[2].revents && !files[3].revents;
}

static void collect_until_end(struct loop *loop)
{
	struct recording *recording = &loop->recording;
	struct capture_writer *capture = recording->capture;
	struct size_limit limit = { .max_size = recording->request->max_size };
	struct signalfd_siginfo signal;

	for (;;) {
		loop->is_over = !wait_for_work(loop);
		while (loop->snapshot_signals >= 0 &&
		       read(loop->snapshot_signals, &signal, sizeof(signal)) > 0)
			loop->source->snapshot(recording);
		if (loop->is_over || !loop->source->collect(recording))
			return;
		if (capture && (capture_flush(capture) ||
				(recording->options.stream && size_limit_check(&limit, capture))))
			return;
	}
}

/* Returns 0, or an exit status that takes the place of the command's. */
static int trace(struct loop *loop)
{
	struct recording *recording = &loop->recording;
	int status;

	if (loop->source->open(recording) || (recording->drain_fd >= 0 && start_drainer(loop)))
		return EXIT_CANCELED;
	status = begin(loop);
	recording->has_begun = !status;
	if (recording->has_begun)
		collect_until_end(loop);
	if (recording->drain_fd >= 0) {
		eventfd_write(loop->stop_drainer, 1);
		pthread_join(loop->drainer, NULL);
		close(loop->stop_drainer);
	}
	if (loop->source->stop(recording) || loop->drain_error)
		return status ?: EXIT_CANCELED;
	return status;
}

/* Returns @status, or the exit status for a capture that could not be completed. */
static int end_capture(struct recording *recording, int status)
{
	if (status) {
		(recording->has_begun ? capture_abandon : capture_discard)(recording->capture);
		return status;
	}
	if (recording->options.from_exec && recording->child->left_descendants)
		capture_warn(recording->capture, CHILD_LEFT_DESCENDANTS);
	return capture_commit(recording->capture) ? EXIT_CANCELED : 0;
}

static int record(struct loop *loop)
{
	struct recording *recording = &loop->recording;
	__autoclose int signals = recording->options.nr_triggers ? open_snapshot_signals() : -1;
	int status;

	if (recording->options.nr_triggers && signals < 0) {
		notice("error: cannot wait for signals: %m");
		return EXIT_CANCELED;
	}
	loop->snapshot_signals = signals;
	status = trace(loop);
	if (recording->capture)
		status = end_capture(recording, status);
	if (loop->source->close)
		loop->source->close(recording, recording->capture && !status);
	return status;
}

static int record_command(struct loop *loop)
{
	struct child *child = loop->recording.child;
	struct recording *recording = &loop->recording;
	const struct record_request *request = recording->request;
	int status = 0, command_status;

	if (loop->source->create_command)
		status = loop->source->create_command(recording);
	else if (child_create(child, request->program, request->argv, environ))
		status = EXIT_CANCELED;
	if (status)
		return status;
	if (!recording->options.pid)
		recording->options.program = request->program;
	if (recording->options.from_exec)
		recording->options.pid = child->pid;
	status = record(loop);
	/* If the recording has ended early or failed, the command still runs to its end. */
	while (recording->has_begun && !loop->is_over)
		loop->is_over = !child_wait(child, COLLECT_INTERVAL_MS);
	command_status = child_finish(child);
	return status ?: command_status;
}

int recording_run(const struct trace_source *source, const struct record_request *request)
{
	pid_t pid = request->options.pid;
	__autofree void *state = xcalloc(1, source->state_size);
	__autoclose int stop_signals = child_stop_signals();
	__autoclose int process = pid ? pidfd_open(pid, 0) : -1;
	struct child child;
	struct loop loop = {
		.recording = { request, request->options, request->argv ? &child : NULL, state,
			       .drain_fd = -1, .wakeup.fd = -1 },
		.source = source,
		.stop_signals = stop_signals,
		.process = process,
	};

	if (pid && process < 0) {
		notice("error: cannot follow %d: %m; -p takes the ID of a running process", pid);
		return EXIT_CANCELED;
	}
	return request->argv ? record_command(&loop) : record(&loop);
}
