// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include "base/alloc.h"
#include "base/message.h"
#include "base/text.h"
#include "watch/hotplug.h"

#define KERNEL_UEVENTS 1
#define CPU_DEVICE     "@/devices/system/cpu/cpu"

/* A timer that never expires, but is cancelled when the wall clock jumps, as at a resume. */
static int await_clock_change(int timer)
{
	struct itimerspec never = { .it_value.tv_sec = (time_t)(U64_MAX / 2 / NSEC_PER_SEC) };

	return timerfd_settime(timer, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
}

int hotplug_open(struct hotplug *hotplug)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_UEVENTS };

	hotplug->clock_changes = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
	hotplug->uevents = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				  NETLINK_KOBJECT_UEVENT);
	if (hotplug->uevents < 0 ||
	    bind(hotplug->uevents, (const struct sockaddr *)&address, sizeof(address)) ||
	    await_clock_change(hotplug->clock_changes))
		return fail("cannot follow CPU hotplug: %m");
	return 0;
}

void hotplug_close(struct hotplug *hotplug)
{
	close_indirect(&hotplug->uevents);
	close_indirect(&hotplug->clock_changes);
}

/* The clocks need not show a short sleep, so any jump counts. */
static bool may_have_resumed(struct hotplug *hotplug)
{
	u64 expiries;

	if (read(hotplug->clock_changes, &expiries, sizeof(expiries)) >= 0 || errno != ECANCELED)
		return false;
	await_clock_change(hotplug->clock_changes);
	return true;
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
	bool resumed = may_have_resumed(hotplug);

	if (!read_uevents(hotplug->uevents, &changed) || resumed)
		memset(&changed, 0xff, sizeof(changed));
	return changed;
}
