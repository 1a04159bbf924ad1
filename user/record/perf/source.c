// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The source that records with the trace hardware through the kernel's own driver. */
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/intel-pt.h"
#include "lib/format/perf/sideband.h"
#include "record/perf/target.h"
#include "record/host/kernel-code.h"
#include "record/perf/drainer.h"
#include "record/host/proc.h"
#include "record/recorder/session.h"
#include "record/module/sideband-writer.h"

struct recording {
	struct session *session;
	struct capture_writer *capture;
	struct perf_trace trace;
	struct perf_drainer drainer;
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

static void write_records(struct recording *recording)
{
	const struct perf_event_attr *attr = &recording->trace.events[PERF_SIDEBAND_EVENT].attr;
	struct record_queue queue = perf_drainer_take(&recording->drainer);

	for (size_t at = 0; at < queue.words.count;) {
		const struct perf_event_header *record = (const void *)&queue.words.items[at];
		struct perf_sample sample;

		perf_record_parse(attr, record, &sample);
		sample.time = perf_clock_ticks(&recording->trace.clock, sample.time);
		perf_sideband_take(&recording->sideband, record, &sample);
		at += record->size / sizeof(u64);
	}
	vec_free(&queue.words);
}

/* The sideband is on already, so that nothing happens unseen between these steps. */
static int begin(struct recording *recording)
{
	const struct trace_options *options = &recording->session->options;
	const struct perf_event_attr *attr = &recording->trace.events[PERF_TRACE_EVENT].attr;

	recording->writer = (struct sideband_writer){
		.code.capture = recording->capture,
		.earlier = &recording->earlier,
		.omits_mappings = attr->exclude_user,
	};
	recording->sideband =
		(struct perf_sideband){ .handle = sideband_write, .context = &recording->writer };
	if (options->no_code)
		capture_omit_files(recording->capture);
	if (!attr->exclude_kernel)
		kernel_code_store(recording->capture);
	if (!options->from_exec) {
		proc_scan(options->pid, remember, &recording->earlier);
		perf_rings_enable(&recording->trace.rings, true);
	}
	return session_begin(recording->session);
}

static void warn_of_losses(struct recording *recording)
{
	const struct perf_drainer *drainer = &recording->drainer;
	const struct perf_rings *rings = &recording->trace.rings;
	/* The kernel tells of a loss only with the next record that finds room. */
	u64 untold = perf_rings_lost(rings) - rings->lost;
	int new_cpu = perf_find_new_cpu(&recording->trace.cpus, &recording->session->options.cpus);

	if (new_cpu >= 0)
		capture_warn(recording->capture, "CPU %d came online meanwhile, and was not traced",
			     new_cpu);
	if (untold)
		sideband_write(
			&recording->writer,
			&(struct task_event){ .sideband = { SIDEBAND_LOST, .count = untold } });
	if (drainer->nr_overruns)
		capture_warn(
			recording->capture,
			"spt fell behind %u time%s and lost trace; raise --buffer-size, write to a faster disk or trace less",
			drainer->nr_overruns, plural(drainer->nr_overruns));
	if (drainer->partial)
		capture_warn(recording->capture, AUX_PARTIAL_WARNING);
	session_conclude(recording->session, recording->capture);
}

static int trace_until_end(struct recording *recording)
{
	struct session *session = recording->session;
	int status;

	recording->drainer =
		(struct perf_drainer){ .trace = &recording->trace, .capture = recording->capture };
	if (perf_drainer_start(&recording->drainer))
		return EXIT_CANCELED;
	status = begin(recording);
	while (!status && session_goes_on(session, NULL)) {
		write_records(recording);
		if (session_is_full(session, recording->capture))
			break;
	}
	perf_drainer_finish(&recording->drainer);
	write_records(recording);
	perf_sideband_finish(&recording->sideband);
	warn_of_losses(recording);
	if (session->child)
		child_record_status(session->child, recording->capture);
	sideband_writer_free(&recording->writer);
	processes_free(&recording->earlier);
	return status;
}

static int write_capture(struct recording *recording)
{
	const struct record_request *request = recording->session->request;
	const struct perf_drainer *drainer = &recording->drainer;
	struct utsname system;
	int status;

	uname(&system);
	recording->capture = capture_create(
		request->output, &(struct capture_header){
					 .source = perf_driver_source.name,
					 .arch = system.machine,
					 .clock_hz = perf_clock_hz(&recording->trace.clock),
					 .command = request->command_line,
				 });
	if (!recording->capture)
		return EXIT_CANCELED;
	status = trace_until_end(recording);
	if (status) {
		capture_discard(recording->capture);
		return status;
	}
	if (capture_commit(recording->capture))
		return EXIT_CANCELED;
	notice("recorded %llu bytes of trace from %u CPU%s in %s, through perf's driver%s",
	       drainer->bytes, drainer->nr_streams, plural(drainer->nr_streams), request->output,
	       drainer->wrapped ? "; older trace was overwritten (see --buffer-size)" : "");
	return 0;
}

static int record(struct session *session)
{
	struct recording recording = { .session = session };
	int status = perf_trace_open(&recording.trace, &session->options) ?
			     EXIT_CANCELED :
			     write_capture(&recording);

	perf_trace_close(&recording.trace);
	return status;
}

static int record_with_perf(const struct record_request *request)
{
	return session_run(request, record);
}

const struct trace_source perf_driver_source = {
	.name = "perf",
	.has_hardware = true,
	.probe = perf_trace_probe,
	.find_refused_option = find_refused_option,
	.describe = describe_perf,
	.record = record_with_perf,
};
