// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/capture/directory.h"
#include "record/module/flight.h"
#include "record/module/kept-kernel.h"
#include "record/recorder/recording.h"
#include "record/module/tracer.h"

#define STATE_FOLDER "/run/spt"
#define BACKLOG	     STATE_FOLDER "/backlog"
#define EVENTS	     STATE_FOLDER "/events"
#define KERNEL_CODE  STATE_FOLDER "/kernel"
#define BOOKMARK     STATE_FOLDER "/bookmark"
#define NEW_FILE     STATE_FOLDER "/new"

#define PANIC_KNOB "/sys/module/simple_pt/parameters/print_panic_psbs"

/* Which trace the folder's files are about, and where in each ring the next dump begins. */
struct bookmark {
	u64 device_inode; /* tells one loading of the module from another */
	u64 starts;
	struct {
		u64 position;
		u64 first_time;
	} rings[SIMPLE_PT_MAX_CPUS];
};

struct flight {
	struct tracer tracer;
	struct simple_pt_state state;
	struct bookmark bookmark;
	bool is_ours; /* "spt start" began this trace */
	int lock;
};

static bool is_running(const struct flight *flight)
{
	return flight->state.flags & SIMPLE_PT_STATUS_RUNNING;
}

static u64 device_inode(const struct flight *flight)
{
	struct stat status;

	return fstat(flight->tracer.device.fd, &status) ? 0 : status.st_ino;
}

static int open_flight(struct flight *flight)
{
	flight->lock = -1;
	if (tracer_open(&flight->tracer))
		return -1;
	if (!mkdir(STATE_FOLDER, 0700) || errno == EEXIST)
		flight->lock = open(STATE_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* Whoever may not use the folder can still save and stop a trace, without its sideband. */
	flock(flight->lock, LOCK_EX);
	if (module_state(&flight->tracer.device, &flight->state))
		return -1;
	if (!(flight->state.flags & SIMPLE_PT_STATUS_KNOBS))
		return fail(
			"the trace belongs to another program, such as 'spt record'; wait until that has ended");
	return 0;
}

/* ftrace's instances take memory, so they go as soon as they are of no more use. */
static void close_flight(struct flight *flight)
{
	if (flight->tracer.sideband)
		module_sideband_close(flight->tracer.sideband,
				      flight->is_ours && is_running(flight));
	flight->tracer.sideband = NULL;
	event_log_close(&flight->tracer.event_log, flight->is_ours && is_running(flight));
	tracer_close(&flight->tracer);
	close_indirect(&flight->lock);
}

static int replace_file(FILE *file, const char *path)
{
	if (!file || fflush(file) || ferror(file) || rename(NEW_FILE, path))
		return fail("cannot write %s: %m", path);
	return 0;
}

static int keep_events(struct flight *flight)
{
	__autofclose FILE *file = fopen(NEW_FILE, "we");

	if (file)
		event_log_keep(&flight->tracer.event_log, file);
	return replace_file(file, EVENTS);
}

static int keep_backlog(struct flight *flight)
{
	__autofclose FILE *file = fopen(NEW_FILE, "we");

	if (file)
		backlog_write(&flight->tracer.backlog, file);
	return replace_file(file, BACKLOG) ?: keep_events(flight);
}

static int keep_bookmark(struct flight *flight)
{
	__autofclose FILE *file = fopen(NEW_FILE, "we");

	vec_for_each(ring, &flight->tracer.rings.list) {
		flight->bookmark.rings[ring->caps.cpu].position = ring->position;
		flight->bookmark.rings[ring->caps.cpu].first_time = ring->first_time;
	}
	if (file)
		fwrite(&flight->bookmark, sizeof(flight->bookmark), 1, file);
	return replace_file(file, BOOKMARK);
}

static int keep_state(struct flight *flight)
{
	return keep_backlog(flight) ?: keep_bookmark(flight);
}

/* Takes up the trace where the last command left it. */
static int attach(struct flight *flight)
{
	__autofclose FILE *file = fopen(BOOKMARK, "re");
	struct bookmark *bookmark = &flight->bookmark;
	struct tracer *tracer = &flight->tracer;

	flight->is_ours = file && fread(bookmark, sizeof(*bookmark), 1, file) == 1 &&
			  bookmark->device_inode == device_inode(flight) &&
			  bookmark->starts == flight->state.starts;
	tracer->config.size = sizeof(tracer->config);
	if (ioctl(tracer->device.fd, SIMPLE_PT_GET_CONFIG, &tracer->config))
		return fail("cannot get the trace's configuration: %m");
	if (rings_refresh(&tracer->rings))
		return -1;
	if (flight->lock >= 0 && module_sideband_exists(DETACHED_INSTANCE))
		tracer->sideband = module_sideband_open(DETACHED_INSTANCE);
	if (flight->lock >= 0 &&
	    event_log_attach(&tracer->event_log, &tracer->device, flight->is_ours ? EVENTS : ""))
		return -1;
	if (!flight->is_ours) {
		event_log_close(&tracer->event_log, false);
		if (tracer->sideband)
			module_sideband_close(tracer->sideband, false);
		tracer->sideband = NULL;
		return 0;
	}
	if (tracer->sideband)
		module_sideband_on_marker(tracer->sideband, event_log_add, &tracer->event_log);
	vec_for_each(ring, &tracer->rings.list) {
		ring->position = bookmark->rings[ring->caps.cpu].position;
		ring->first_time = bookmark->rings[ring->caps.cpu].first_time;
	}
	if (!is_running(flight) && !access(KERNEL_CODE, F_OK))
		tracer->kernel_code = KERNEL_CODE;
	tracer->backlog.ring_size = 2 * tracer->config.buffer_size;
	return backlog_read(&tracer->backlog, BACKLOG);
}

static int end_trace(struct flight *flight)
{
	flight->state.flags &= ~SIMPLE_PT_STATUS_RUNNING;
	return module_control(&flight->tracer.device, SIMPLE_PT_STOP, (void *)SIMPLE_PT_DETACHED);
}

static void say_if_panic_prints(void)
{
	__autofree char *psbs = read_first_line(PANIC_KNOB);
	__autofree char *kdump = read_first_line("/sys/kernel/kexec_crash_loaded");

	if (kdump && *kdump == '1')
		notice("after a panic, 'spt dump --vmcore' gets the trace from kdump's file");
	else if (psbs && *psbs != '0')
		notice("an oops or a panic will print the end of the trace, for 'spt decode --log'");
	else
		notice("a panic will lose the trace; to have it printed, write 8 to " PANIC_KNOB);
}

static int start(struct flight *flight, const struct trace_options *options)
{
	struct tracer *tracer = &flight->tracer;

	if (is_running(flight))
		return fail("a trace is running already; end it with 'spt stop'");
	if (flight->lock < 0)
		return fail("cannot use " STATE_FOLDER "; run spt with sudo");
	if (tracer_configure(tracer, options) || directory_remove(KERNEL_CODE))
		return -1;
	if (!tracer_start_paused(tracer) && !module_state(&tracer->device, &flight->state)) {
		flight->bookmark.device_inode = device_inode(flight);
		flight->bookmark.starts = flight->state.starts;
		flight->is_ours = !keep_state(flight);
		module_warn(&tracer->device, NULL);
	}
	/* The probes are in place, so this is the code that will run. The trace is of use without. */
	if (flight->is_ours && tracer->config.flags & SIMPLE_PT_KERNEL) {
		kept_kernel_write(&tracer->device, options->crash_folder ?: KEPT_KERNEL_FOLDER,
				  flight->state.id);
		say_if_panic_prints();
	}
	if (flight->is_ours)
		return tracer_resume(tracer);
	end_trace(flight);
	return -1;
}

/* Stopping takes the trace's probes out of the kernel, whose code then differs from what ran. */
static int keep_kernel_code(struct tracer *tracer)
{
	struct capture_writer *capture;

	if (!(tracer->config.flags & SIMPLE_PT_KERNEL))
		return 0;
	capture = module_create_capture(&tracer->device, KERNEL_CODE, NULL);
	if (!capture)
		return -1;
	tracer_store_kernel(tracer, capture);
	return capture_commit(capture);
}

static int stop(struct flight *flight)
{
	struct tracer *tracer = &flight->tracer;
	int error = tracer_stop(tracer) ?: attach(flight);

	/* First, so that the backlog has each patch that the copy may show. */
	if (!error && flight->is_ours && is_running(flight))
		error = keep_kernel_code(tracer);
	if (!error && tracer->sideband)
		error = tracer_snapshot(tracer) ?: keep_state(flight);
	if (!is_running(flight)) {
		notice("no trace is running");
		return error;
	}
	return end_trace(flight) ?: error;
}

static int rearm(struct flight *flight)
{
	__autofree char *cause = describe_freeze(&flight->state);

	/* The freeze leaves a hole, so the next dump begins after it. */
	rings_pass_copies(&flight->tracer.rings);
	if (keep_bookmark(flight) || module_control(&flight->tracer.device, SIMPLE_PT_REARM, NULL))
		return -1;
	notice("the trace was frozen by %s, and now runs again", cause);
	return 0;
}

/* The next dump replaces @output, and the event may never recur. */
static int keep_numbered(struct tracer *tracer, const char *output)
{
	u64 number = 0;
	__autofree char *path = numbered_path(output, &number);

	/* Some file systems have no hard links. */
	if (numbered_link(output, path) && tracer_write(tracer, path, NULL))
		return -1;
	notice("this dump is also kept as %s, which no later one replaces", path);
	return 0;
}

static int dump(struct flight *flight, const char *output, bool no_code)
{
	struct tracer *tracer = &flight->tracer;
	struct simple_pt_state after;
	int error;

	if (attach(flight) || tracer_snapshot(tracer) || module_state(&tracer->device, &after))
		return -1;
	if (after.starts != flight->state.starts)
		return fail("the trace was restarted while it was being saved");
	tracer->no_code = no_code;
	if (rings_have_trace(&tracer->rings))
		error = tracer_write(tracer, output, NULL);
	else
		error = fail("nothing has been traced; use 'spt start' or 'spt record'");
	if (!error)
		tracer_report(tracer, "saved", output);
	if (!error && after.flags & SIMPLE_PT_STATUS_FROZEN)
		error = keep_numbered(tracer, output);
	if ((tracer->sideband && keep_state(flight)) || error)
		return -1;
	if (!flight->is_ours)
		notice("'spt start' did not begin this trace, so give 'spt decode' its programs with --elf");
	else if (is_running(flight) && flight->state.flags & SIMPLE_PT_STATUS_FROZEN)
		return rearm(flight);
	return 0;
}

int flight_start(const struct trace_options *options)
{
	struct flight flight = {};
	int error = open_flight(&flight) ?: start(&flight, options);

	close_flight(&flight);
	return error;
}

int flight_stop(void)
{
	struct flight flight = {};
	int error = open_flight(&flight) ?: stop(&flight);

	close_flight(&flight);
	return error;
}

int flight_dump(const char *output, bool no_code)
{
	struct flight flight = {};
	int error = open_flight(&flight) ?: dump(&flight, output, no_code);

	close_flight(&flight);
	return error;
}
