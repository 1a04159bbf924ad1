// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The source that records with the trace hardware through the kernel's own driver. */
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/intel-pt.h"
#include "lib/format/perf/sideband.h"
#include "record/host/kernel-code.h"
#include "record/host/proc.h"
#include "record/module/sideband-writer.h"
#include "record/perf/streams.h"
#include "record/perf/target.h"
#include "record/recorder/recording.h"

/* The rings hold the mappings too, whose files must be copied before they change. */
#define DRAIN_INTERVAL_MS 10

struct perf_recording {
	struct perf_trace trace;
	struct perf_streams streams;
	struct perf_sideband sideband;
	struct processes earlier;
	struct sideband_writer writer;
};

static void describe_perf(FILE *out)
{
	int nr_cpus = get_nprocs();

	fprintf(out,
		"  traces on %d CPU%s through the kernel's " INTEL_PT_PMU
		" driver, into a ring of %llu KiB each\n",
		nr_cpus, plural(nr_cpus), perf_trace_default_size(nr_cpus, true) / KIB);
	fputs("  no triggers, --comm, --cgroup, --stop-at or --event\n", out);
}

static const char *find_refused_option(const struct record_request *request)
{
	const struct trace_options *options = &request->options;

	/* The driver starts a thread's trace afresh whenever it is scheduled. */
	for (size_t i = 0; i < options->nr_ranges; i++)
		if (options->ranges[i].stops)
			return "--stop-at";
	if (options->nr_triggers)
		return "--trigger";
	if (options->nr_events)
		return "--event";
	if (options->all_markers)
		return "--all-markers";
	/* perf would not tell of the code that a process has as it joins. */
	if (options->cgroup)
		return "--cgroup";
	return options->comm ? "--comm" : NULL;
}

static void remember(void *earlier, const struct task_event *event)
{
	processes_apply(earlier, event);
}

static int drain(struct recording *recording, bool flush)
{
	struct perf_recording *perf = recording->state;

	perf_streams_drain(&perf->streams, false);
	return 0;
}

static int open_perf(struct recording *recording)
{
	struct perf_recording *perf = recording->state;
	struct capture_header header = { .source = perf_driver_source.name,
					 .command = recording->request->command_line };
	struct utsname system;

	if (perf_trace_open(&perf->trace, &recording->options))
		return -1;
	uname(&system);
	header.arch = system.machine;
	header.clock_hz = perf_clock_hz(&perf->trace.clock);
	recording->capture = capture_create(recording->request->output, &header);
	recording->drain_fd = perf->trace.rings.poller;
	perf_streams_init(&perf->streams, &perf->trace, recording->capture);
	return recording->capture ? 0 : -1;
}

/* The sideband is on already, so that nothing happens unseen between these steps. */
static int start(struct recording *recording)
{
	struct perf_recording *perf = recording->state;
	const struct trace_options *options = &recording->options;
	const struct perf_event_attr *attr = &perf->trace.events[PERF_TRACE_EVENT].attr;

	perf->writer = (struct sideband_writer){
		.code.capture = recording->capture,
		.earlier = &perf->earlier,
		.omits_mappings = attr->exclude_user,
	};
	perf->sideband =
		(struct perf_sideband){ .handle = sideband_write, .context = &perf->writer };
	if (options->no_code)
		capture_omit_files(recording->capture);
	if (!attr->exclude_kernel)
		kernel_code_store(recording->capture);
	if (!options->from_exec) {
		proc_scan(options->pid, remember, &perf->earlier);
		perf_rings_enable(&perf->trace.rings, true);
	}
	return 0;
}

static bool collect(struct recording *recording)
{
	struct perf_recording *perf = recording->state;
	const struct perf_event_attr *attr = &perf->trace.events[PERF_SIDEBAND_EVENT].attr;
	struct record_queue queue = perf_streams_take(&perf->streams);

	for (size_t at = 0; at < queue.words.count;) {
		const struct perf_event_header *record = (const void *)&queue.words.items[at];
		struct perf_sample sample;

		perf_record_parse(attr, record, &sample);
		sample.time = perf_clock_ticks(&perf->trace.clock, sample.time);
		perf_sideband_take(&perf->sideband, record, &sample);
		at += record->size / sizeof(u64);
	}
	vec_free(&queue.words);
	return true;
}

static void warn_of_losses(struct recording *recording, struct perf_recording *perf)
{
	const struct perf_streams *streams = &perf->streams;
	/* The kernel tells of a loss only with the next record that finds room. */
	u64 untold = perf_rings_lost(&perf->trace.rings) - perf->trace.rings.lost;
	int new_cpu = perf_find_new_cpu(&perf->trace.cpus, &recording->options.cpus);

	if (new_cpu >= 0)
		capture_warn(recording->capture, "CPU %d came online meanwhile, and was not traced",
			     new_cpu);
	if (untold)
		sideband_write(
			&perf->writer,
			&(struct task_event){ .sideband = { SIDEBAND_LOST, .count = untold } });
	if (streams->nr_overruns)
		capture_warn(
			recording->capture,
			"spt fell behind %u time%s and lost trace; raise --buffer-size, write to a faster disk or trace less",
			streams->nr_overruns, plural(streams->nr_overruns));
	if (streams->partial)
		capture_warn(recording->capture, AUX_PARTIAL_WARNING);
}

static int stop(struct recording *recording)
{
	struct perf_recording *perf = recording->state;

	perf_rings_enable(&perf->trace.rings, false);
	perf_streams_drain(&perf->streams, true);
	collect(recording);
	perf_sideband_finish(&perf->sideband);
	perf_rings_collect_losses(&perf->trace.rings);
	warn_of_losses(recording, perf);
	if (recording->child)
		child_record_status(recording->child, recording->capture);
	sideband_writer_free(&perf->writer);
	processes_free(&perf->earlier);
	return 0;
}

static void close_perf(struct recording *recording, bool is_committed)
{
	struct perf_recording *perf = recording->state;
	const struct perf_streams *streams = &perf->streams;

	if (is_committed)
		notice("recorded %llu bytes of trace from %u CPU%s in %s, through perf's driver%s",
		       streams->bytes, streams->nr_streams, plural(streams->nr_streams),
		       recording->request->output,
		       streams->wrapped ? "; older trace was overwritten (see --buffer-size)" : "");
	perf_streams_free(&perf->streams);
	perf_trace_close(&perf->trace);
}

const struct trace_source perf_driver_source = {
	.name = "perf",
	.has_hardware = true,
	.probe = perf_trace_probe,
	.find_refused_option = find_refused_option,
	.describe = describe_perf,
	.state_size = sizeof(struct perf_recording),
	.open = open_perf,
	.drain = drain,
	.drain_interval_ms = DRAIN_INTERVAL_MS,
	.start = start,
	.collect = collect,
	.stop = stop,
	.close = close_perf,
};
