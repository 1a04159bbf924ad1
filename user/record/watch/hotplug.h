/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Tells when CPUs have come or gone. The kernel ends the perf events of a CPU that goes offline,
 * in silence and for good. A suspend takes all but one offline, and sends no uevent for it.
 */
#ifndef SPT_RECORD_WATCH_HOTPLUG_H
#define SPT_RECORD_WATCH_HOTPLUG_H

#include <sched.h>

#include "record/perf/rings.h"

struct hotplug {
	/* Call hotplug_read() when the one, or the other's poller, is readable. */
	int uevents;
	struct perf_rings resumes;
};

/* Says why it fails. Close it either way. */
int hotplug_open(struct hotplug *hotplug);
void hotplug_close(struct hotplug *hotplug);
/* The CPUs that may have gone offline or come online since the last call. */
cpu_set_t hotplug_read(struct hotplug *hotplug);

#endif
