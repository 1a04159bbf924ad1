// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The source that records with the trace hardware, through the kernel module. */
#include <errno.h>
#include <sys/ioctl.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/module/config.h"
#include "record/module/snapshots.h"
#include "record/recorder/recording.h"

#define TRIAL_RING_SIZE (64 * KIB)

/* It streams into one capture, saves the rings at each trigger, or saves them at the end. */
struct module_recording {
	struct tracer tracer;
	struct sideband_writer writer; /* when streaming */
	struct snapshots snapshots;    /* with triggers */
	/* Otherwise. It claims the name, and shows at the start whether it can be written. */
	struct capture_writer *claim;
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

static int drain(struct recording *recording, bool flush)
{
	struct module_recording *module = recording->state;
	struct rings *rings = &module->tracer.rings;

	return flush && rings_refresh(rings) ? -1 : rings_drain(rings, recording->capture, flush);
}

static int open_stream(struct recording *recording, struct module_recording *module)
{
	const struct record_request *request = recording->request;
	struct tracer *tracer = &module->tracer;

	recording->capture = tracer_create_capture(tracer, request->output, request->command_line);
	recording->drain_fd = tracer->device.fd;
	module->writer = tracer_sideband_writer(tracer, recording->capture);
	return !recording->capture || tracer_start_paused(tracer) ? -1 : drain(recording, true);
}

static int open_module(struct recording *recording)
{
	struct module_recording *module = recording->state;
	struct tracer *tracer = &module->tracer;

	if (tracer_open(tracer) || tracer_configure(tracer, &recording->options))
		return -1;
	if (tracer->config.flags & SIMPLE_PT_STREAM)
		return open_stream(recording, module);
	if (recording->options.nr_triggers) {
		module->snapshots =
			(struct snapshots){ .tracer = tracer, .request = recording->request };
		recording->wakeup = (struct pollfd){ tracer->device.fd, POLLPRI, 0 };
		return snapshots_begin(&module->snapshots) ?: tracer_start_paused(tracer);
	}
	module->claim = module_create_capture(&tracer->device, recording->request->output, NULL);
	return module->claim ? tracer_start_paused(tracer) : -1;
}

static int start(struct recording *recording)
{
	struct module_recording *module = recording->state;

	if (recording->capture)
		tracer_store_kernel(&module->tracer, recording->capture);
	return tracer_resume(&module->tracer);
}

static void snapshot(struct recording *recording)
{
	struct module_recording *module = recording->state;

	module_control(&module->tracer.device, SIMPLE_PT_FREEZE, NULL);
}

static bool collect(struct recording *recording)
{
	struct module_recording *module = recording->state;
	struct tracer *tracer = &module->tracer;
	bool wants_more;

	if (recording->capture) {
		module_sideband_drain(tracer->sideband, sideband_write, &module->writer);
		collect_held_files(&module->writer.code);
		event_log_stream(&tracer->event_log, recording->capture, false);
		return true;
	}
	wants_more = module->claim || snapshots_serve(&module->snapshots);
	if (!wants_more)
		recording->wakeup.fd = -1;
	tracer_collect(tracer);
	/* Hits are counted as missed for as long as a command runs. */
	return wants_more || recording->child;
}

static int stop_stream(struct recording *recording, struct module_recording *module)
{
	struct tracer *tracer = &module->tracer;
	int error;

	collect_held_files(&module->writer.code);
	error = module_control(&tracer->device, SIMPLE_PT_STOP, NULL) ?: drain(recording, true);
	module_sideband_drain(tracer->sideband, sideband_write, &module->writer);
	event_log_stream(&tracer->event_log, recording->capture, true);
	tracer_finish_sideband(tracer, &module->writer);
	if (recording->has_begun)
		rings_conclude(&tracer->rings, recording->capture);
	return error;
}

static int stop(struct recording *recording)
{
	const struct record_request *request = recording->request;
	struct module_recording *module = recording->state;
	int error;

	if (recording->capture)
		return stop_stream(recording, module);
	error = tracer_stop(&module->tracer);
	if (!recording->has_begun)
		return error;
	if (!module->claim)
		return snapshots_finish(&module->snapshots) ?: error;
	capture_discard(module->claim);
	module->claim = NULL;
	if (error || tracer_save(&module->tracer, request->output, request->command_line))
		return -1;
	tracer_report(&module->tracer, "recorded", request->output);
	return 0;
}

static void close_module(struct recording *recording, bool is_committed)
{
	struct module_recording *module = recording->state;

	if (is_committed)
		tracer_report(&module->tracer, "recorded", recording->request->output);
	if (module->claim)
		capture_discard(module->claim);
	tracer_close(&module->tracer);
}

const struct trace_source module_source = {
	.name = "module",
	.title = "module",
	.has_hardware = true,
	.probe = probe_module,
	.describe = describe_module,
	.state_size = sizeof(struct module_recording),
	.open = open_module,
	.drain = drain,
	.start = start,
	.snapshot = snapshot,
	.collect = collect,
	.stop = stop,
	.close = close_module,
};
