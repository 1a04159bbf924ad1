/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the user's options into events of the kernel's intel_pt driver, and opens them. */
#ifndef SPT_RECORD_PERF_CONFIG_H
#define SPT_RECORD_PERF_CONFIG_H

#include "lib/capture/format.h"
#include "lib/format/perf/clock.h"
#include "record/perf/target.h"
#include "record/recorder/trace-options.h"

/* The numbers of the events in the rings. */
enum {
	PERF_TRACE_EVENT,
	/* Separate, because the kernel disables the trace event while its ring is full. */
	PERF_SIDEBAND_EVENT,
	/* Separate, because processes that are not traced can also change the kernel's code. */
	PERF_KERNEL_CODE_EVENT,
	NR_PERF_TRACE_EVENTS,
};

struct perf_trace {
	struct perf_event events[NR_PERF_TRACE_EVENTS];
	cpu_set_t cpus; /* that are traced; the others' rings have only sideband */
	struct perf_rings rings;
	struct perf_clock clock;
	struct stream_info stream;	    /* what the CPUs' streams have in common */
	VEC(struct address_filter) filters; /* those in the kernel */
};

/* NULL if the driver can be used. Else an allocated message with the problem and its remedy. */
char *perf_trace_probe(void);
u64 perf_trace_default_size(size_t nr_cpus, bool stream);

/*
 * With @options->from_exec, all events start at the exec. Otherwise the sideband starts now, and
 * the trace stays disabled. Close @trace even if this fails.
 */
int perf_trace_open(struct perf_trace *trace, const struct trace_options *options);
void perf_trace_close(struct perf_trace *trace);

#endif
