// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The source that records with the trace hardware, through the kernel module. */
#include <errno.h>
#include <sys/ioctl.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/module/drainer.h"
#include "record/module/config.h"
#include "record/recorder/session.h"
#include "record/module/snapshots.h"

#define TRIAL_RING_SIZE (64 * KIB)

struct recording {
	const struct record_request *request;
	struct tracer tracer;
	struct session *session;
};

static char *probe_module(void)
{
	struct module_device device;
	char *blocker = module_open(&device) ?: module_sideband_probe();

	module_close(&device);
	return blocker;
}

/* Only a start shows whether someone else has the hardware. */
static void describe_rival(FILE *out, const struct module_device *device)
{
	struct simple_pt_refusal refusal = { .size = sizeof(refusal) };
	struct simple_pt_config config = {
		.size = sizeof(config),
		.flags = SIMPLE_PT_USER,
		.buffer_size = TRIAL_RING_SIZE,
		.pid = getpid(),
	};

	if ((ioctl(device->fd, SIMPLE_PT_CONFIGURE, &config) ||
	     ioctl(device->fd, SIMPLE_PT_START, 0)) &&
	    errno == EBUSY && !ioctl(device->fd, SIMPLE_PT_GET_REFUSAL, &refusal))
		fprintf(out, "  but not now: %s; " MODULE_BUSY_REMEDY "\n", refusal.reason);
}

static void describe_module(FILE *out)
{
	struct module_device device;
	__autofree char *blocker = module_open(&device);

	if (!blocker) {
		fprintf(out, "  traces on %zu CPU%s, into a ring of %llu KiB each\n",
			device.cpus.count, plural(device.cpus.count),
			module_default_ring_size(&device, true) / KIB);
		describe_rival(out, &device);
	}
	module_close(&device);
}

/* Lets the paused trace run. Returns 0, or the exit status if the recording never began. */
static int begin(struct recording *recording)
{
	return tracer_resume(&recording->tracer) ? EXIT_CANCELED :
						   session_begin(recording->session);
}

/* Each way to record returns 0, or an exit status that takes the place of the command's. */
static int stream_until_end(struct recording *recording, struct capture_writer *capture)
{
	struct tracer *tracer = &recording->tracer;
	struct sideband_writer writer = tracer_sideband_writer(tracer, capture);
	int status = begin(recording);

	while (!status && session_goes_on(recording->session, NULL)) {
		module_sideband_drain(tracer->sideband, sideband_write, &writer);
		collect_held_files(&writer.code);
		event_log_stream(&tracer->event_log, capture, false);
		if (session_is_full(recording->session, capture))
			break;
	}
	collect_held_files(&writer.code);
	if (module_control(&tracer->device, SIMPLE_PT_STOP, NULL))
		status = EXIT_CANCELED;
	module_sideband_drain(tracer->sideband, sideband_write, &writer);
	event_log_stream(&tracer->event_log, capture, true);
	tracer_finish_sideband(tracer, &writer);
	session_conclude(recording->session, capture);
	return status;
}

static int record_stream(struct recording *recording)
{
	const struct record_request *request = recording->request;
	struct tracer *tracer = &recording->tracer;
	struct capture_writer *capture =
		tracer_create_capture(tracer, request->output, request->command_line);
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
	while (!status && session_goes_on(recording->session, NULL))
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
	while ((wants_more || recording->session->child) &&
	       session_goes_on(recording->session, wants_more ? requests : NULL)) {
		wants_more = snapshots_serve(&snapshots);
		tracer_collect(tracer);
	}
	status = tracer_stop(tracer);
	return snapshots_finish(&snapshots) || status ? EXIT_CANCELED : 0;
}

static int record(struct session *session)
{
	struct recording recording = { .request = session->request, .session = session };
	const struct trace_options *options = &session->options;
	int status = EXIT_CANCELED;

	if (!tracer_open(&recording.tracer) && !tracer_configure(&recording.tracer, options)) {
		if (options->nr_triggers)
			status = record_triggered(&recording);
		else if (recording.tracer.config.flags & SIMPLE_PT_STREAM)
			status = record_stream(&recording);
		else
			status = record_ring(&recording);
	}
	tracer_close(&recording.tracer);
	return status;
}

static int record_with_module(const struct record_request *request)
{
	return session_run(request, record);
}

const struct trace_source module_source = {
	.name = "module",
	.has_hardware = true,
	.probe = probe_module,
	.describe = describe_module,
	.record = record_with_module,
};
