/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Takes what the traced processes' JIT compilers have written for profilers into a capture. */
#ifndef SPT_RECORD_HOST_JIT_CODE_H
#define SPT_RECORD_HOST_JIT_CODE_H

#include "lib/base/table.h"
#include "lib/capture/capture.h"
#include "lib/capture/writer.h"

/* All zeroes is an empty one. */
struct jit_collector {
	/* From CLOCK_MONOTONIC, as their "trace", to the sideband's clock. In order. */
	VEC(struct clock_pair) clock;
	bool has_arch_clock; /* the sideband's clock is the processor's */

	/* Private. */
	struct table compilers;	 /* by pid */
	struct table fork_times; /* likewise */
};

/* The process of @mapping may compile from its time on. */
void jit_note_anonymous(struct jit_collector *collector, const struct sideband_event *mapping);
/* A compiler maps its jitdump, to show where that is. */
void jit_note_dump(struct jit_collector *collector, const struct sideband_event *mapping);
/* For a source that does not hear of that: looks among the process's mappings. */
void jit_find_dump(struct jit_collector *collector, const struct sideband_event *anonymous);
/* Such a source finds a parent's dump in its child too, which has none of the later functions. */
void jit_note_fork(struct jit_collector *collector, u64 pid, u64 monotonic_ns);
bool jit_has_dump(const struct jit_collector *collector, u64 pid);

/* For the end of a recording, when the files are complete. Frees the collector. */
void jit_finish(struct jit_collector *collector, struct capture_writer *capture);

#endif
