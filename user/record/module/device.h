/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /dev/simple-pt. */
#ifndef SPT_RECORD_MODULE_DEVICE_H
#define SPT_RECORD_MODULE_DEVICE_H

#include "lib/base/vec.h"
#include "lib/capture/writer.h"
#include "lib/format/crash/module-state.h"

#define MODULE_BUSY_REMEDY \
	"end that trace first: run 'spt stop' if 'spt start' began it, or see 'spt status'"

struct module_device {
	int fd;
	VEC(struct simple_pt_caps) cpus; /* those that can trace; never empty */
};

/* Returns NULL, or else the blocker and the next step, to be freed. Close it either way. */
char *module_open(struct module_device *device);
void module_close(struct module_device *device);
/* Again, because more may have come online. */
void module_list_cpus(struct module_device *device);

/* Sends a request that changes the trace. On failure, passes on the module's reason. */
int module_control(const struct module_device *device, unsigned long request, const void *argument);

static inline bool module_same_ring(const struct simple_pt_caps *one,
				    const struct simple_pt_caps *other)
{
	return one->cpu == other->cpu ||
	       (one->shared_sink && one->shared_sink == other->shared_sink);
}

bool module_is_online(const struct module_device *device, u64 cpu);

/* Fails in silence for a CPU without a ring. */
int module_status(const struct module_device *device, u64 cpu, struct simple_pt_status *status);

/* Repeats what the latest start had to do without: in @capture, or if that is NULL, only now. */
void module_warn(const struct module_device *device, struct capture_writer *capture);
int module_state(const struct module_device *device, struct simple_pt_state *state);

/* @command may be NULL. */
struct capture_writer *module_create_capture(const struct module_device *device, const char *path,
					     const char *command);

#endif
