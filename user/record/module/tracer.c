// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/capture.h"
#include "record/host/kernel-code.h"
#include "record/module/config.h"
#include "record/host/proc.h"
#include "record/module/tracer.h"

int tracer_open(struct tracer *tracer)
{
	__autofree char *blocker = NULL;

	*tracer = (struct tracer){ .rings = { &tracer->device, .config = &tracer->config } };
	blocker = module_open(&tracer->device);
	return blocker ? fail("%s", blocker) : 0;
}

static u64 detached(const struct tracer *tracer)
{
	return tracer->config.flags & SIMPLE_PT_DETACHED;
}

void tracer_close(struct tracer *tracer)
{
	/* The module holds the events' instance until the stop. There may be nothing to stop. */
	if (*tracer->config.event_instance && !detached(tracer))
		ioctl(tracer->device.fd, SIMPLE_PT_STOP, 0);
	/* While the trace is still ours, and with it the instance's name. */
	if (tracer->sideband)
		module_sideband_close(tracer->sideband, detached(tracer));
	event_log_close(&tracer->event_log, detached(tracer));
	rings_free(&tracer->rings);
	backlog_free(&tracer->backlog);
	module_close(&tracer->device);
}

int tracer_configure(struct tracer *tracer, const struct trace_options *options)
{
	__autofree char *blocker = module_sideband_probe();

	if (blocker)
		return fail("%s", blocker);
	if (module_configure(&tracer->device, options, &tracer->config))
		return -1;
	tracer->no_code = options->no_code;
	tracer->sideband =
		module_sideband_create(options->detached ? DETACHED_INSTANCE : RECORDER_INSTANCE);
	if (!tracer->sideband ||
	    (options->detached && module_sideband_fit_rings(tracer->sideband, &options->cpus,
							    tracer->config.buffer_size)))
		return -1;
	module_sideband_on_marker(tracer->sideband, event_log_add, &tracer->event_log);
	return event_log_create(&tracer->event_log, &tracer->device, options);
}

static void ignore_event(void *context, const struct task_event *event)
{
}

int tracer_start_paused(struct tracer *tracer)
{
	const struct simple_pt_config *config = &tracer->config;
	struct simple_pt_state state;

	if (module_state(&tracer->device, &state))
		return -1;
	tracer->first_clocks = (struct clock_pair){ NULL, state.now_monotonic_ns, state.now };
	/* An earlier start of this tracer may have left its trace, held still. */
	if (state.flags & SIMPLE_PT_STATUS_RUNNING && !detached(tracer) &&
	    module_control(&tracer->device, SIMPLE_PT_STOP, NULL))
		return -1;
	module_sideband_drain(tracer->sideband, ignore_event, NULL);
	event_log_collect(&tracer->event_log, U64_MAX);
	rings_free(&tracer->rings);
	backlog_free(&tracer->backlog);
	tracer->backlog = (struct backlog){ .ring_size = 2 * config->buffer_size };

	if (module_control(&tracer->device, SIMPLE_PT_PAUSE, NULL) ||
	    module_control(&tracer->device, SIMPLE_PT_START, (void *)detached(tracer)))
		return -1;
	/* After the start, so that events tell of whatever this misses. */
	if (!(config->flags & SIMPLE_PT_FROM_EXEC))
		proc_scan(config->pid, backlog_add, &tracer->backlog);
	return rings_refresh(&tracer->rings);
}

int tracer_resume(struct tracer *tracer)
{
	return module_control(&tracer->device, SIMPLE_PT_RESUME, NULL);
}

int tracer_start(struct tracer *tracer)
{
	return tracer_start_paused(tracer) ?: tracer_resume(tracer);
}

int tracer_stop(struct tracer *tracer)
{
	return module_control(&tracer->device, SIMPLE_PT_PAUSE, NULL);
}

void tracer_collect(struct tracer *tracer)
{
	if (tracer->sideband)
		module_sideband_drain(tracer->sideband, backlog_add, &tracer->backlog);
}

/* Trace that is older than the switches would go to the wrong thread. */
static void note_lost_switches(struct tracer *tracer)
{
	vec_for_each(caps, &tracer->device.cpus) {
		u64 since = module_sideband_switches_since(tracer->sideband, caps->cpu);
		struct task_event loss = {
			.sideband = { .kind = SIDEBAND_LOST, .time = since, .cpu = caps->cpu },
		};

		if (since && !rings_disown_before(&tracer->rings, caps->cpu, since))
			backlog_add(&tracer->backlog, &loss);
	}
}

int tracer_snapshot(struct tracer *tracer)
{
	struct simple_pt_state state;
	u64 oldest = U64_MAX;

	if (rings_copy(&tracer->rings) || module_state(&tracer->device, &state))
		return -1;
	tracer->state = state;
	tracer->crash = module_crash(state.event, state.cpu, state.address);
	if (state.event == SIMPLE_PT_ON_CRASH) {
		tracer->crash.signal = state.value;
		tracer->crash.tid = state.tid;
	}
	tracer_collect(tracer);
	if (tracer->sideband)
		note_lost_switches(tracer);
	vec_for_each(ring, &tracer->rings.list) {
		u64 horizon = ring_trim_copy(&tracer->rings, ring);

		vec_for_each(caps, &tracer->device.cpus)
			if (module_same_ring(&ring->caps, caps))
				backlog_set_horizon(&tracer->backlog, caps->cpu, horizon);
		oldest = min(oldest, horizon);
	}
	event_log_collect(&tracer->event_log, oldest);
	backlog_trim(&tracer->backlog);
	return 0;
}

struct sideband_writer tracer_sideband_writer(const struct tracer *tracer,
					      struct capture_writer *capture)
{
	return (struct sideband_writer){
		.code.capture = capture,
		.code.holder = tracer->config.flags & SIMPLE_PT_HOLD_FILES ? &tracer->device : NULL,
		.earlier = &tracer->backlog.earlier,
		.omits_mappings = !(tracer->config.flags & SIMPLE_PT_USER),
	};
}

void tracer_finish_sideband(const struct tracer *tracer, struct sideband_writer *writer)
{
	struct clock_pair first = tracer->first_clocks;
	u64 clock_hz = tracer->device.cpus.items[0].clock_hz;
	struct simple_pt_state state;

	if (!module_state(&tracer->device, &state) && state.now) {
		struct clock_pair last = { NULL, state.now_monotonic_ns, state.now };

		/* If another run of spt began the trace, the clock's stated rate must do. */
		*vec_push(&writer->jit.clock) = first.sideband ? first : last;
		if (!first.sideband)
			last = (struct clock_pair){ NULL, last.trace + NSEC_PER_SEC,
						    last.sideband + clock_hz };
		*vec_push(&writer->jit.clock) = last;
	}
	writer->jit.has_arch_clock = true;
	sideband_writer_free(writer);
}

struct capture_writer *tracer_create_capture(const struct tracer *tracer, const char *path,
					     const char *command)
{
	struct capture_writer *capture = module_create_capture(&tracer->device, path, command);

	if (capture && tracer->no_code)
		capture_omit_files(capture);
	return capture;
}

static void copy_kernel_code(const char *path, struct capture_writer *capture)
{
	struct capture kept;

	capture_init(&kept);
	if (capture_read_directory(&kept, path))
		capture_warn(capture, "the kernel's code is missing, and will not decode");
	vec_for_each(warning, &kept.warnings)
		capture_warn(capture, "%s", *warning);
	vec_for_each(event, &kept.events) {
		__autoclose int fd =
			openat(kept.code_directory, event->code ?: "", O_RDONLY | O_CLOEXEC);

		event->code = capture_omits_files(capture) ? NULL : capture_store_file(capture, fd);
		capture_add_event(capture, event);
	}
	capture_free(&kept);
}

void tracer_store_kernel(const struct tracer *tracer, struct capture_writer *capture)
{
	if (tracer->kernel_code)
		copy_kernel_code(tracer->kernel_code, capture);
	else if (tracer->config.flags & SIMPLE_PT_KERNEL)
		kernel_code_store(capture);
}

static void add_trigger(struct capture_writer *capture, const struct simple_pt_state *state)
{
	__autofree char *cause = describe_freeze(state);

	if (state->flags & SIMPLE_PT_STATUS_FROZEN)
		capture_add_event(capture, &(struct sideband_event){ SIDEBAND_TRIGGER, state->time,
								     state->cpu, .tid = state->tid,
								     .name = cause });
}

int tracer_write(struct tracer *tracer, const char *path, const char *command)
{
	struct capture_writer *capture = tracer_create_capture(tracer, path, command);
	struct sideband_writer writer = tracer_sideband_writer(tracer, capture);

	if (!capture)
		return -1;
	tracer->rings.totals = (struct ring_totals){};
	tracer_store_kernel(tracer, capture);
	/* The copy shows the patches that came since the snapshot, so the capture must undo them. */
	if (tracer->config.flags & SIMPLE_PT_KERNEL)
		tracer_collect(tracer);
	backlog_select(&tracer->backlog, sideband_write, &writer);
	tracer_finish_sideband(tracer, &writer);
	event_log_write(&tracer->event_log, capture);
	add_trigger(capture, &tracer->state);
	capture_add_crash(capture, &tracer->crash);
	rings_write_copies(&tracer->rings, capture);
	rings_conclude(&tracer->rings, capture);
	return capture_commit(capture);
}

int tracer_save(struct tracer *tracer, const char *path, const char *command)
{
	return tracer_snapshot(tracer) ?: tracer_write(tracer, path, command);
}

void tracer_report(const struct tracer *tracer, const char *verb, const char *path)
{
	const struct ring_totals *totals = &tracer->rings.totals;

	notice("%s %llu bytes of trace from %u CPU%s in %s%s", verb, totals->bytes, totals->streams,
	       plural(totals->streams), path,
	       totals->wrapped ? "; older trace was overwritten (see --buffer-size)" : "");
}

char *describe_freeze(const struct simple_pt_state *state)
{
	__autofree char *where = xasprintf("in thread %llu on CPU %llu", state->tid, state->cpu);

	switch (state->event) {
	case SIMPLE_PT_ON_KERNEL_FUNCTION:
	case SIMPLE_PT_ON_USER_FUNCTION:
		if (state->value)
			return xasprintf("a call of %llu.%03llu us %s", state->value / 1000,
					 state->value % 1000, where);
		return xasprintf("a call %s", where);
	case SIMPLE_PT_ON_TRACEPOINT:
		return xasprintf("a tracepoint %s", where);
	case SIMPLE_PT_ON_LOG:
		return xasprintf("a message of the kernel %s", where);
	case SIMPLE_PT_ON_CRASH:
		return xasprintf("a crash (%s) %s", strsignal((int)state->value), where);
	case SIMPLE_PT_ON_OOPS:
		return xasprintf("an oops of the kernel %s", where);
	case SIMPLE_PT_ON_STOP_RANGE:
		return xasprintf("a stop range on CPU %llu", state->cpu);
	default:
		return xstrdup("a request");
	}
}
