/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Writes events into a capture, with the code that they map. A process that began earlier is
 * described only when an event first mentions it, so those that never run cost nothing.
 */
#ifndef SPT_RECORD_MODULE_SIDEBAND_WRITER_H
#define SPT_RECORD_MODULE_SIDEBAND_WRITER_H

#include "record/host/jit-code.h"
#include "record/module/code.h"
#include "record/host/processes.h"

struct sideband_writer {
	struct code_collector code; /* has the capture */
	struct jit_collector jit;
	const struct processes *earlier;
	bool omits_mappings; /* for a trace of the kernel alone */

	/* Private. */
	struct table described;
	bool has_lost;
	bool has_writable_code;
};

/* A task_event_handler. */
void sideband_write(void *writer, const struct task_event *event);
/* Also adds the code of JIT compilers, for which jit.clock should be complete. */
void sideband_writer_free(struct sideband_writer *writer);

#endif
