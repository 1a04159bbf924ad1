/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Reports when CPUs go offline or come online. The kernel silently and permanently stops the perf
 * events of a CPU that goes offline. A suspend takes all CPUs but one offline, and sends no uevent.
 */
#ifndef SPT_RECORD_WATCH_HOTPLUG_H
#define SPT_RECORD_WATCH_HOTPLUG_H

#include <sched.h>

#include "record/perf/rings.h"

struct hotplug {
	/* Call hotplug_read() when uevents or resumes.poller is readable. */
	int uevents;
	struct perf_rings resumes;
};

/* Prints the reason if it fails. Close @hotplug even then. */
int hotplug_open(struct hotplug *hotplug);
void hotplug_close(struct hotplug *hotplug);
/* The CPUs that may have gone offline or come online since the last call. */
cpu_set_t hotplug_read(struct hotplug *hotplug);

#endif
