// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <time.h>

#include "console/output.h"
#include "lib/base/message.h"
#include "record/perf/target.h"
#include "record/watch/watch.h"

/* The dummy event's number. Other events use their tracepoint's ID, which is never 0. */
#define ANCHOR 0

static const struct perf_event_attr common_attr = {
	.type = PERF_TYPE_TRACEPOINT,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW,
	.sample_id_all = 1,
	.read_format = PERF_FORMAT_LOST,
	.disabled = 1,
	.wakeup_events = 1,
	.use_clockid = 1,
	.clockid = CLOCK_MONOTONIC,
};

struct watcher {
	const struct watch_request *request;
	struct tracepoints tracepoints;
	struct event_formats formats;
	struct perf_target cpus; /* those that have a ring */
	struct perf_rings rings;
	struct hotplug hotplug;
	struct recorder recorder;
	int signals;

	u64 drained; /* bytes, since the losses were last counted */
	u64 lost;    /* as reported */
	bool recorder_failed;
};

static void take_record(void *context, const struct perf_source *source,
			const struct perf_event_header *record)
{
	struct watcher *watcher = context;
	struct perf_sample sample;

	watcher->drained += record->size;
	if (record->type == PERF_RECORD_SAMPLE && perf_record_parse(&common_attr, record, &sample))
		report_event(watcher->request->json, &watcher->formats, &sample);
}

static void report_losses(struct watcher *watcher, u64 total)
{
	if (total <= watcher->lost)
		return;
	report_loss(watcher->request->json, total - watcher->lost);
	output_flush();
	watcher->lost = total;
}

static void drain(struct watcher *watcher)
{
	u64 lost = watcher->rings.lost;

	perf_rings_drain(&watcher->rings, take_record, watcher);
	output_flush();
	/* Reading the loss counts interrupts every CPU; do it only if a ring may be full. */
	if (watcher->drained >= watcher->rings.ring_size / 4 || lost != watcher->rings.lost) {
		watcher->drained = 0;
		lost = perf_rings_lost(&watcher->rings);
	}
	report_losses(watcher, lost);
}

static int open_event(struct watcher *watcher, const struct perf_target *cpus,
		      const struct tracepoint *tracepoint)
{
	struct perf_event event = { .attr = common_attr, .name = tracepoint->full_name };
	int error;

	event.attr.config = tracepoint->id;
	error = perf_target_open(cpus, &event, tracepoint->id, &watcher->rings);
	vec_free(&event.ids);
	return error;
}

/* An event that never fires owns each ring, so that the others can come and go. */
static int open_rings(struct watcher *watcher, const struct perf_target *cpus)
{
	struct perf_event anchor = { .attr = common_attr, .name = "dummy" };
	int error;

	anchor.attr.type = PERF_TYPE_SOFTWARE;
	anchor.attr.config = PERF_COUNT_SW_DUMMY;
	error = perf_target_open(cpus, &anchor, ANCHOR, &watcher->rings);
	vec_free(&anchor.ids);
	return error;
}

static void close_difference(struct watcher *watcher, const struct tracepoints *these,
			     const struct tracepoints *but)
{
	vec_for_each(tracepoint, &these->list)
		if (!tracepoints_find(but, tracepoint->id))
			perf_rings_remove_event(&watcher->rings, tracepoint->id);
}

static int prepare(struct watcher *watcher, struct tracepoints *wanted,
		   struct event_formats *formats)
{
	if (select_tracepoints(wanted, &watcher->request->patterns, watcher->request->config))
		return -1;
	vec_for_each(tracepoint, &wanted->list) {
		if (!event_formats_add(formats, tracepoint->system, tracepoint->name))
			return -1;
		if (!tracepoints_find(&watcher->tracepoints, tracepoint->id) &&
		    open_event(watcher, &watcher->cpus, tracepoint))
			return -1;
	}
	/* The first search sorts the kernel's symbols, which must not hold up a report. */
	tep_find_function(formats->parser, 0);
	return 0;
}

/* Events that stay are never closed, so none of them is missed. A failure changes nothing. */
static int load(struct watcher *watcher, bool *changed)
{
	__cleanup(event_formats_free) struct event_formats formats = {};
	__cleanup(tracepoints_free) struct tracepoints wanted = {};

	if (prepare(watcher, &wanted, &formats)) {
		close_difference(watcher, &wanted, &watcher->tracepoints);
		return -1;
	}
	*changed = wanted.list.count != watcher->tracepoints.list.count;
	vec_for_each(tracepoint, &wanted.list)
		*changed |= !tracepoints_find(&watcher->tracepoints, tracepoint->id);
	close_difference(watcher, &watcher->tracepoints, &wanted);
	drain(watcher);
	swap(watcher->tracepoints, wanted);
	swap(watcher->formats, formats);
	perf_rings_enable(&watcher->rings, true);
	return 0;
}

static int start_recorder(struct watcher *watcher)
{
	if (!watcher->request->snapshots || watcher->recorder.pid)
		return 0;
	return recorder_start(&watcher->recorder, watcher->request, &watcher->tracepoints);
}

static void stop_recorder(struct watcher *watcher)
{
	watcher->recorder_failed |= recorder_stop(&watcher->recorder) != 0;
}

static void announce(const struct watcher *watcher)
{
	__autofree char *names = NULL;

	vec_for_each(tracepoint, &watcher->tracepoints.list)
		xappendf(&names, " %s", tracepoint->full_name);
	notice("watching%s", names ?: "");
}

static void warn_of_no_snapshots(void)
{
	notice("warning: events are still reported, but no snapshots are taken until SIGHUP");
}

static void reload(struct watcher *watcher)
{
	bool changed;

	if (load(watcher, &changed)) {
		notice("warning: nothing was reloaded; the same events are watched as before");
		return;
	}
	if (changed)
		stop_recorder(watcher);
	if (start_recorder(watcher))
		warn_of_no_snapshots();
	announce(watcher);
}

static int watch_cpu(struct watcher *watcher, int cpu)
{
	struct perf_target one = { .threads = watcher->cpus.threads };

	CPU_SET(cpu, &one.cpus);
	if (open_rings(watcher, &one))
		return -1;
	vec_for_each(tracepoint, &watcher->tracepoints.list)
		if (open_event(watcher, &one, tracepoint))
			return -1;
	return 0;
}

static void renew_cpu(struct watcher *watcher, int cpu, bool is_online)
{
	drain(watcher);
	perf_rings_remove_cpu(&watcher->rings, cpu);
	CPU_CLR(cpu, &watcher->cpus.cpus);
	if (!is_online) {
		notice("CPU %d is offline", cpu);
	} else if (watch_cpu(watcher, cpu)) {
		perf_rings_remove_cpu(&watcher->rings, cpu);
		notice("warning: CPU %d is not watched until it comes online again", cpu);
	} else {
		perf_rings_enable(&watcher->rings, true);
		CPU_SET(cpu, &watcher->cpus.cpus);
		notice("CPU %d is online and watched; any event there before now was missed", cpu);
	}
}

static void follow_cpus(struct watcher *watcher)
{
	cpu_set_t changed = hotplug_read(&watcher->hotplug), online;

	if (!CPU_COUNT(&changed) || perf_online_cpus(&online))
		return;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &changed) &&
		    (CPU_ISSET(cpu, &online) || CPU_ISSET(cpu, &watcher->cpus.cpus)))
			renew_cpu(watcher, cpu, CPU_ISSET(cpu, &online));
}

/* Sleeps until there is work, and does it. Returns false when it is time to end. */
static bool step(struct watcher *watcher)
{
	enum {
		RINGS,
		SIGNALS,
		UEVENTS,
		RESUMES,
		RECORDER
	};
	struct pollfd files[] = {
		[RINGS] = { watcher->rings.poller, POLLIN, 0 },
		[SIGNALS] = { watcher->signals, POLLIN, 0 },
		[UEVENTS] = { watcher->hotplug.uevents, POLLIN, 0 },
		[RESUMES] = { watcher->hotplug.resumes.poller, POLLIN, 0 },
		[RECORDER] = { watcher->recorder.pid ? watcher->recorder.line : -1, POLLIN, 0 },
	};
	struct signalfd_siginfo signal;

	poll(files, ARRAY_SIZE(files), -1);
	drain(watcher);
	if (files[UEVENTS].revents || files[RESUMES].revents)
		follow_cpus(watcher);
	if (files[RECORDER].revents) {
		stop_recorder(watcher);
		warn_of_no_snapshots();
	}
	if (!files[SIGNALS].revents || read(watcher->signals, &signal, sizeof(signal)) < 0)
		return true;
	if (signal.ssi_signo == SIGHUP)
		reload(watcher);
	return signal.ssi_signo == SIGHUP;
}

static int hold_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static int run(struct watcher *watcher)
{
	bool changed;

	/* Hotplug is followed before the CPUs are listed, so that no change falls in between. */
	if (hotplug_open(&watcher->hotplug) || perf_target_init(&watcher->cpus, PERF_ANY, NULL) ||
	    open_rings(watcher, &watcher->cpus) || load(watcher, &changed) ||
	    start_recorder(watcher))
		return -1;
	announce(watcher);
	while (step(watcher))
		;
	perf_rings_enable(&watcher->rings, false);
	drain(watcher);
	perf_rings_collect_losses(&watcher->rings);
	report_losses(watcher, perf_rings_lost(&watcher->rings));
	stop_recorder(watcher);
	return watcher->recorder_failed ? -1 : 0;
}

int watch(const struct watch_request *request)
{
	__cleanup(patterns_free) struct patterns trial = {};
	__autoclose int signals = hold_signals();
	struct watcher watcher = {
		.request = request,
		.rings.ring_size = request->ring_size,
		.signals = signals,
	};
	int error;

	/* Check the file first, so that its syntax can be tested without privileges. */
	if (request->config && patterns_read(&trial, request->config))
		return -1;
	perf_raise_file_limit();
	error = run(&watcher);
	perf_rings_close(&watcher.rings);
	perf_target_free(&watcher.cpus);
	hotplug_close(&watcher.hotplug);
	event_formats_free(&watcher.formats);
	tracepoints_free(&watcher.tracepoints);
	return error;
}
