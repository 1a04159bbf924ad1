// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The source that records with the trace hardware, through the kernel module. */
#include <sys/pidfd.h>

#include "base/message.h"
#include "base/text.h"
#include "record/child.h"
#include "record/drainer.h"
#include "record/module-config.h"
#include "record/snapshots.h"

/* A file must be copied before the command deletes or rewrites it. */
#define SIDEBAND_INTERVAL_MS 10

struct recording {
	const struct record_request *request;
	struct tracer tracer;
	struct child *child; /* NULL without a command */
	/* Without one, the recording ends when either of these is readable. */
	int stop_signals;
	int process;
};

static const struct pollfd nothing_else[] = { { .fd = -1 }, { .fd = -1 } };

static char *probe_module(void)
{
	struct module_device device;
	char *blocker = module_open(&device) ?: module_sideband_probe();

	module_close(&device);
	return blocker;
}

static void describe_module(FILE *out)
{
	struct module_device device;
	__autofree char *blocker = module_open(&device);

	if (!blocker)
		fprintf(out, "  traces on %zu CPU%s, into a ring of %llu KiB each\n",
			device.cpus.count, plural(device.cpus.count),
			module_default_ring_size(&device, true) / KIB);
	module_close(&device);
}

/* Lets the paused trace run. Returns 0, or the exit status if the recording never began. */
static int begin(struct recording *recording)
{
	if (tracer_resume(&recording->tracer))
		return EXIT_CANCELED;
	if (recording->child)
		return child_release(recording->child);
	notice("recording until Ctrl-C%s", recording->process < 0 ? "" : " or the process's end");
	return 0;
}

/* Waits a little, or until one of @others is ready. Returns false when the recording is over. */
static bool goes_on(struct recording *recording, const struct pollfd others[2])
{
	struct pollfd files[] = {
		{ recording->stop_signals, POLLIN, 0 },
		{ recording->process, POLLIN, 0 },
		others[0],
		others[1],
	};

	if (recording->child)
		return child_wait_for(recording->child, SIDEBAND_INTERVAL_MS, others);
	poll(files, ARRAY_SIZE(files), SIDEBAND_INTERVAL_MS);
	return !files[0].revents && !files[1].revents;
}

/* Each way to record returns 0, or an exit status that takes the place of the command's. */
static int stream_until_end(struct recording *recording, struct capture_writer *capture)
{
	struct tracer *tracer = &recording->tracer;
	struct sideband_writer writer = tracer_sideband_writer(tracer, capture);
	int status = begin(recording);

	/* If the capture fails, a command still runs to its end: its own work is not lost. */
	while (!status && goes_on(recording, nothing_else)) {
		module_sideband_drain(tracer->sideband, sideband_write, &writer);
		if (capture_flush(capture) && !recording->child)
			break;
	}
	if (module_control(&tracer->device, SIMPLE_PT_STOP, NULL))
		status = EXIT_CANCELED;
	module_sideband_drain(tracer->sideband, sideband_write, &writer);
	sideband_writer_free(&writer);
	if (recording->child && recording->child->left_descendants &&
	    recording->request->options.from_exec)
		capture_warn(capture, CHILD_LEFT_DESCENDANTS);
	return status;
}

static int record_stream(struct recording *recording)
{
	const struct record_request *request = recording->request;
	struct tracer *tracer = &recording->tracer;
	struct capture_writer *capture =
		module_create_capture(&tracer->device, request->output, request->command_line);
	struct drainer drainer = { .rings = &tracer->rings, .capture = capture };
	int status, error;

	if (!capture)
		return EXIT_CANCELED;
	if (tracer_start_paused(tracer) || rings_drain(&tracer->rings, capture, true) ||
	    drainer_start(&drainer)) {
		capture_discard(capture);
		return EXIT_CANCELED;
	}
	tracer_store_kernel(tracer, capture);
	status = stream_until_end(recording, capture);
	error = drainer_finish(&drainer);
	if (status) {
		capture_discard(capture);
		return status;
	}
	rings_conclude(&tracer->rings, capture);
	if (error)
		capture_abandon(capture);
	if (error || capture_commit(capture))
		return EXIT_CANCELED;
	tracer_report(tracer, "recorded", request->output);
	return 0;
}

static int record_ring(struct recording *recording)
{
	const struct record_request *request = recording->request;
	struct tracer *tracer = &recording->tracer;
	/* It claims the name, and shows now whether the place can be written. */
	struct capture_writer *claim =
		module_create_capture(&tracer->device, request->output, NULL);
	int status;

	if (!claim)
		return EXIT_CANCELED;
	status = tracer_start_paused(tracer) ? EXIT_CANCELED : begin(recording);
	while (!status && goes_on(recording, nothing_else))
		tracer_collect(tracer);
	if (tracer_stop(tracer))
		status = EXIT_CANCELED;
	capture_discard(claim);
	if (status || tracer_save(tracer, request->output, request->command_line))
		return status ?: EXIT_CANCELED;
	tracer_report(tracer, "recorded", request->output);
	return 0;
}

static int record_triggered(struct recording *recording)
{
	struct tracer *tracer = &recording->tracer;
	struct snapshots snapshots = { .tracer = tracer, .request = recording->request };
	struct pollfd requests[] = { { tracer->device.fd, POLLPRI, 0 }, { -1, POLLIN, 0 } };
	bool wants_more = true;
	int status;

	if (snapshots_begin(&snapshots) || tracer_start_paused(tracer))
		return EXIT_CANCELED;
	requests[1].fd = snapshots.signals;
	status = begin(recording);
	if (status)
		return status;
	while ((wants_more || recording->child) &&
	       goes_on(recording, wants_more ? requests : nothing_else)) {
		wants_more = snapshots_serve(&snapshots);
		tracer_collect(tracer);
	}
	status = tracer_stop(tracer);
	return snapshots_finish(&snapshots) || status ? EXIT_CANCELED : 0;
}

static int record(struct recording *recording)
{
	struct trace_options options = recording->request->options;
	int status = EXIT_CANCELED;

	if (options.from_exec && recording->child)
		options.pid = recording->child->pid;
	if (options.from_exec || !options.pid)
		options.program = recording->request->program;
	if (!tracer_open(&recording->tracer) && !tracer_configure(&recording->tracer, &options)) {
		if (options.nr_triggers)
			status = record_triggered(recording);
		else
			status = options.stream ? record_stream(recording) : record_ring(recording);
	}
	tracer_close(&recording->tracer);
	return status;
}

static int record_with_module(const struct record_request *request)
{
	pid_t pid = request->options.pid;
	__autoclose int stop_signals = child_stop_signals();
	__autoclose int process = pid ? pidfd_open(pid, 0) : -1;
	struct recording recording = { request, .stop_signals = stop_signals, .process = process };
	int own_status, command_status;
	struct child child;

	if (pid && process < 0) {
		notice("error: cannot follow %d: %m; -p takes the ID of a running process", pid);
		return EXIT_CANCELED;
	}
	if (!request->argv)
		return record(&recording);
	if (child_create(&child, request->program, request->argv, environ))
		return EXIT_CANCELED;
	recording.child = &child;
	own_status = record(&recording);
	command_status = child_finish(&child);
	return own_status ?: command_status;
}

const struct trace_source module_source = {
	.name = "module",
	.has_hardware = true,
	.probe = probe_module,
	.describe = describe_module,
	.record = record_with_module,
};
