// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The source that records with the trace hardware, through the kernel module. */
#include <sys/sysinfo.h>

#include "base/message.h"
#include "base/text.h"
#include "record/child.h"
#include "record/module-device.h"
#include "record/module-sideband.h"
#include "record/source.h"

/* gzip makes about 10 bytes of trace for each byte of its input. */
#define RING_SIZE (128 * MIB)
/* The rings together take no more than a share of memory, or than is quick to zero. */
#define MEMORY_SHARE   3
#define MAX_TOTAL_SIZE (4 * GIB)
/* The hardware's value: every 8 ticks of the crystal, about a third of a microsecond. */
#define PREFERRED_MTC_FREQ 3
/* A file must be copied before the command deletes or rewrites it. */
#define DRAIN_INTERVAL_MS 10

struct recording {
	struct module_device device;
	struct simple_pt_config config;
	struct child child;
	struct capture_writer *capture;
	struct module_sideband *sideband;
};

static char *probe_module(void)
{
	struct module_device device;
	char *blocker = module_open(&device) ?: module_sideband_probe();

	module_close(&device);
	return blocker;
}

static u64 ring_size(struct module_device *device)
{
	u64 memory = (u64)get_phys_pages() * getpagesize();
	u64 size = RING_SIZE;

	vec_for_each(caps, &device->cpus)
		size = min(size, caps->max_buffer_size);
	while (size * device->cpus.count > min(memory / MEMORY_SHARE, MAX_TOTAL_SIZE))
		size /= 2;
	return size;
}

/* The value for simple_pt_config.mtc_freq that suits every CPU; 0 if there is none. */
static u64 common_mtc_freq(struct module_device *device)
{
	u64 choices = U64_MAX << PREFERRED_MTC_FREQ;

	vec_for_each(caps, &device->cpus)
		choices &= caps->mtc_freqs;
	return __builtin_ffsll((long long)choices);
}

static void describe_module(FILE *out)
{
	struct module_device device;
	__autofree char *blocker = module_open(&device);

	if (!blocker)
		fprintf(out, "  traces user space on %zu CPU%s, into a ring of %llu KiB each\n",
			device.cpus.count, plural(device.cpus.count), ring_size(&device) / KIB);
	module_close(&device);
}

/* Takes ownership of the trace. */
static int configure(struct recording *recording, enum timing timing)
{
	struct module_device *device = &recording->device;

	recording->config = (struct simple_pt_config){
		.size = sizeof(recording->config),
		.flags = SIMPLE_PT_USER | SIMPLE_PT_TIMESTAMPS | SIMPLE_PT_FROM_EXEC,
		.buffer_size = ring_size(device),
		.pid = recording->child.pid,
		.mtc_freq = timing == TIMING_TSC ? 0 : common_mtc_freq(device),
		.cyc_thresh = timing == TIMING_CYC,
	};
	if ((timing == TIMING_MTC || timing == TIMING_CYC) && !recording->config.mtc_freq)
		return fail("this CPU has only coarse timestamps; use --timing=tsc");
	return module_control(device, SIMPLE_PT_CONFIGURE, &recording->config);
}

/* Returns 0, or the exit status if the command never began. */
static int run_command(struct recording *recording)
{
	int status;

	if (module_control(&recording->device, SIMPLE_PT_START, NULL))
		return EXIT_CANCELED;
	status = child_release(&recording->child);
	if (status)
		return status;

	/* If the capture fails, the command still runs to its end: its own work is not lost. */
	while (child_wait(&recording->child, DRAIN_INTERVAL_MS)) {
		module_sideband_drain(recording->sideband);
		capture_flush(recording->capture);
	}
	if (recording->child.left_descendants)
		capture_warn(recording->capture, CHILD_LEFT_DESCENDANTS);
	return 0;
}

/* Ends the writer. */
static int save(struct recording *recording, const char *output)
{
	struct saved_rings saved;
	int stop_failed = module_control(&recording->device, SIMPLE_PT_STOP, NULL);

	module_sideband_drain(recording->sideband);
	if (stop_failed || module_save_rings(&recording->device, recording->capture, &saved)) {
		capture_abandon(recording->capture);
		return -1;
	}
	if (saved.wrapped)
		capture_warn(recording->capture,
			     "the trace outgrew its ring of %llu KiB on %u CPU%s, so its beginning "
			     "is lost; record a shorter run",
			     recording->config.buffer_size / KIB, saved.wrapped,
			     plural(saved.wrapped));
	if (capture_commit(recording->capture))
		return -1;
	notice("recorded %llu bytes of trace from %u CPU%s in %s", saved.bytes, saved.streams,
	       plural(saved.streams), output);
	return 0;
}

/* Returns 0, or an exit status that takes the place of the command's. */
static int record_child(struct recording *recording, const struct record_request *request)
{
	int status = EXIT_CANCELED;

	if (configure(recording, request->timing))
		return status;
	recording->capture =
		module_create_capture(&recording->device, request->output, request->command_line);
	if (!recording->capture)
		return status;

	recording->sideband = module_sideband_open(recording->capture);
	if (recording->sideband)
		status = run_command(recording);
	if (status)
		capture_discard(recording->capture);
	else if (save(recording, request->output))
		status = EXIT_CANCELED;

	if (recording->sideband)
		module_sideband_close(recording->sideband);
	return status;
}

static int record_with_module(const struct record_request *request)
{
	struct recording recording = {};
	__autofree char *blocker = module_open(&recording.device);
	int status = EXIT_CANCELED;

	if (blocker) {
		notice("error: %s", blocker);
	} else if (!child_create(&recording.child, request->program, request->argv, environ)) {
		int own_status = record_child(&recording, request);
		int command_status = child_finish(&recording.child);

		status = own_status ?: command_status;
	}
	module_close(&recording.device);
	return status;
}

const struct trace_source module_source = {
	.name = "module",
	.probe = probe_module,
	.describe = describe_module,
	.record = record_with_module,
};
