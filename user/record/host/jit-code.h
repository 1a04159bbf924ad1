/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Copies the files that the traced processes' JIT compilers write for profilers into a capture. */
#ifndef SPT_RECORD_HOST_JIT_CODE_H
#define SPT_RECORD_HOST_JIT_CODE_H

#include "lib/base/table.h"
#include "lib/capture/capture.h"
#include "record/host/jit-memory.h"

/* All zeroes is an empty one. */
struct jit_collector {
	/* Sorted pairs of CLOCK_MONOTONIC (in the member "trace") and the sideband's clock. */
	VEC(struct clock_pair) clock;
	bool has_arch_clock; /* the sideband's clock is the processor's */

	/* Private. */
	struct table compilers;	 /* by pid */
	struct table fork_times; /* likewise */
};

/* Notes anonymous code: the process may be generating code from @mapping's time on. */
void jit_note_anonymous(struct jit_collector *collector, const struct sideband_event *mapping);
/* A JIT compiler maps its jitdump file, so that profilers can find it. */
void jit_note_dump(struct jit_collector *collector, const struct sideband_event *mapping);
/* For a source that does not see that mmap(): searches the process's mappings instead. */
void jit_find_dump(struct jit_collector *collector, const struct sideband_event *anonymous);
/* Such a source also finds a parent's dump in its child, where later entries do not apply. */
void jit_note_fork(struct jit_collector *collector, u64 pid, u64 monotonic_ns);
bool jit_has_dump(const struct jit_collector *collector, u64 pid);
/* For a source that sees code change. NULL unless the process has had anonymous code or a dump. */
struct jit_memory *jit_memory_of(const struct jit_collector *collector, u64 pid);

/* For the end of a recording, when the files are complete. Frees the collector. */
void jit_finish(struct jit_collector *collector, struct capture_writer *capture);

#endif
