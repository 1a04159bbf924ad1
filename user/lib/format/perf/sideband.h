/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the kernel's records, from a ring or from a file, into sideband events. */
#ifndef SPT_LIB_FORMAT_PERF_SIDEBAND_H
#define SPT_LIB_FORMAT_PERF_SIDEBAND_H

#include "lib/base/table.h"
#include "lib/format/perf/record.h"
#include "lib/capture/task-event.h"

/* For PERF_AUX_FLAG_PARTIAL. */
#define AUX_PARTIAL_WARNING \
	"parts of the trace are missing without a mark, as when a CPU cannot trace beside a hypervisor"

/* All else is zero to begin with. */
struct perf_sideband {
	task_event_handler *handle;
	void *context;
	bool ignores_switches; /* samples name their thread themselves */

	/* Private. */
	struct table cpus;
};

/* @sample is what perf_record_parse() made of @record; the events get its time. */
void perf_sideband_take(struct perf_sideband *sideband, const struct perf_event_header *record,
			const struct perf_sample *sample);
/* Reports what was waiting for a later record, and frees @sideband. */
void perf_sideband_finish(struct perf_sideband *sideband);

#endif
