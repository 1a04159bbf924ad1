// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/perf/target.h"
#include "record/perf/tracepoints.h"
#include "record/watch/watch.h"

#define KERNEL_UEVENTS 1
#define CPU_DEVICE     "@/devices/system/cpu/cpu"

/*
 * Detects a resume through power:suspend_resume. The CPU that stayed online fires it for each CPU
 * that it brings back, while processes are still frozen.
 */
static int await_resumes(struct perf_rings *rings)
{
	__cleanup(tracepoints_free) struct tracepoints found = {};
	__cleanup(perf_target_free) struct perf_target cpus = {};
	struct perf_event event = {
		.name = "power:suspend_resume",
		.attr = { .type = PERF_TYPE_TRACEPOINT,
			  .sample_period = 1,
			  .sample_type = PERF_SAMPLE_TIME,
			  .sample_id_all = 1,
			  .wakeup_events = 1 },
	};
	int error = tracepoints_add(&found, event.name);

	if (error <= 0)
		return error ?: fail("cannot follow suspends: the kernel has no %s", event.name);
	event.attr.config = found.list.items[0].id;
	rings->ring_size = getpagesize();
	error = perf_target_init(&cpus, PERF_ANY, NULL) ?:
							  perf_target_open(&cpus, &event, 0, rings);
	vec_free(&event.ids);
	vec_for_each(descriptor, &rings->descriptors)
		if (ioctl(descriptor->fd, PERF_EVENT_IOC_SET_FILTER, "action == \"CPU_ON\""))
			return fail("cannot follow suspends: %m");
	return error;
}

int hotplug_open(struct hotplug *hotplug)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };

	hotplug->uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				  NETLINK_KOBJECT_UEVENT);
	if (hotplug->uevents < 0 ||
	    bind(hotplug->uevents, (const struct sockaddr *)&address, sizeof(address)))
		return fail("cannot follow CPU hotplug: %m");
	return await_resumes(&hotplug->resumes);
}

void hotplug_close(struct hotplug *hotplug)
{
	close_indirect(&hotplug->uevents);
	perf_rings_close(&hotplug->resumes);
}

static void note_resume(void *changed, const struct perf_source *source,
			const struct perf_event_header *record)
{
	memset(changed, 0xff, sizeof(cpu_set_t));
}

/* A message begins with "ACTION@DEVICE". Returns false if some were lost. */
static bool read_uevents(int socket, cpu_set_t *changed)
{
	char message[128] = {};
	u64 cpu;

	while (recv(socket, message, sizeof(message) - 1, 0) >= 0)
		if ((has_prefix(message, "online" CPU_DEVICE) ||
		     has_prefix(message, "offline" CPU_DEVICE)) &&
		    parse_u64(strchr(message, '@') + strlen(CPU_DEVICE), 10, &cpu))
			CPU_SET(cpu, changed);
	return errno != ENOBUFS;
}

cpu_set_t hotplug_read(struct hotplug *hotplug)
{
	cpu_set_t changed = {};

	perf_rings_drain(&hotplug->resumes, note_resume, &changed);
	if (!read_uevents(hotplug->uevents, &changed))
		memset(&changed, 0xff, sizeof(changed));
	return changed;
}
