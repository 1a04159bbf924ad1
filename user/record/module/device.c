// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "lib/base/message.h"
#include "record/host/processor.h"
#include "record/module/blockers.h"
#include "record/module/device.h"

void module_list_cpus(struct module_device *device)
{
	int nr_cpus = get_nprocs_conf();

	device->cpus.count = 0;
	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		struct simple_pt_caps caps = { .size = sizeof(caps), .cpu = cpu };

		if (!ioctl(device->fd, SIMPLE_PT_GET_CAPS, &caps))
			*vec_push(&device->cpus) = caps;
	}
}

char *module_open(struct module_device *device)
{
	*device = (struct module_device){ .fd = open(SIMPLE_PT_DEVICE, O_RDONLY | O_CLOEXEC) };
	if (device->fd < 0)
		return module_blocker(errno);

	module_list_cpus(device);
	if (!device->cpus.count && topology_count_components())
		return xstrdup("the module can drive no CPU's encoder; 'spt info' says why");
	if (!device->cpus.count)
		return xstrdup("the loaded module is the original simple-pt; "
			       "run 'sudo rmmod simple_pt' and load spt's");
	if (device->cpus.items[0].protocol > SIMPLE_PT_PROTOCOL_N_TRACE)
		return xstrdup(
			"the module drives hardware that this spt does not know; update spt");
	return NULL;
}

void module_close(struct module_device *device)
{
	close_indirect(&device->fd);
	vec_free(&device->cpus);
}

int module_control(const struct module_device *device, unsigned long request, const void *argument)
{
	struct simple_pt_refusal refusal = { .size = sizeof(refusal) };
	int error;

	if (!ioctl(device->fd, request, argument))
		return 0;
	error = errno;
	ioctl(device->fd, SIMPLE_PT_GET_REFUSAL, &refusal);
	return fail("the module refuses: %s (%s)%s", refusal.reason, strerror(error),
		    error == EBUSY ? "; " MODULE_BUSY_REMEDY : "");
}

bool module_is_online(const struct module_device *device, u64 cpu)
{
	return !ioctl(device->fd, SIMPLE_PT_SET_CPU, cpu);
}

int module_status(const struct module_device *device, u64 cpu, struct simple_pt_status *status)
{
	*status = (struct simple_pt_status){ .size = sizeof(*status), .cpu = cpu };
	return ioctl(device->fd, SIMPLE_PT_GET_STATUS, status);
}

struct capture_writer *module_create_capture(const struct module_device *device, const char *path,
					     const char *command)
{
	const struct simple_pt_caps *caps = device->cpus.items;
	bool shares_clock = caps->protocol == SIMPLE_PT_PROTOCOL_INTEL_PT;
	struct utsname system;

	uname(&system);
	return capture_create(path,
			      &(struct capture_header){
				      .source = "module",
				      .arch = system.machine,
				      .clock_hz = shares_clock ? caps->clock_hz : NSEC_PER_SEC,
				      .command = command,
			      });
}

void module_warn(const struct module_device *device, struct capture_writer *capture)
{
	struct simple_pt_warning warning = { .size = sizeof(warning) };

	for (; !ioctl(device->fd, SIMPLE_PT_GET_WARNING, &warning); warning.index++) {
		if (capture)
			capture_warn(capture, "%s", warning.text);
		else
			notice("warning: %s", warning.text);
	}
}

int module_state(const struct module_device *device, struct simple_pt_state *state)
{
	*state = (struct simple_pt_state){ .size = sizeof(*state) };
	if (ioctl(device->fd, SIMPLE_PT_GET_STATE, state))
		return fail("cannot get the state of the trace: %m; load the module of this spt");
	return 0;
}
