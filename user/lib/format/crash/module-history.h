/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The modules that were loaded or unloaded during a trace that ended in a crash. After a crash, the
 * kernel's code is known for only one moment: the start for a log, and the end for a crash dump.
 * This works out when that code was valid, and fills in the rest from the modules' files.
 */
#ifndef SPT_LIB_FORMAT_CRASH_MODULE_HISTORY_H
#define SPT_LIB_FORMAT_CRASH_MODULE_HISTORY_H

#include "lib/capture/capture.h"
#include "lib/format/crash/module-patches.h"

struct changed_module {
	/* Its name is empty if its lines are missing. An older log gives no size, and no times. */
	struct simple_pt_module facts;
	char build_id[2 * sizeof(((struct simple_pt_module *)0)->build_id) + 1]; /* or "-" */
};

struct module_paths {
	VEC(const char *) list;
};

struct module_history {
	VEC(struct changed_module) modules;
	struct host_kernel kernel;
	u64 forgotten;	 /* changes up to this time may be missing */
	bool knows_end;	 /* the known code is from the end of the trace, not the start */
	bool lacks_time; /* the trace cannot be compared with the modules' times */
	/* Receives kernel and symbol records, which last only for the call. */
	void (*add_event)(void *context, const struct sideband_event *event);
	void *context;
};

/* Call this first, for each stream. Returns whether the stream needs the clock pair @pair. */
bool module_history_note_stream(struct module_history *history, const struct stream_info *stream,
				struct clock_pair *pair);
/* The time from which this range was as it is at the end, or U64_MAX if that is unknown. */
u64 module_history_since(const struct module_history *history, u64 address, u64 size);
/* Adds the records of all changes, with code from @files. Says why it fails. */
int module_history_replay(struct module_history *history, const struct module_paths *files);
void module_history_free(struct module_history *history);

#endif
