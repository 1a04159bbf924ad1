/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /dev/simple-pt, for "spt record" and "spt dump". */
#ifndef SPT_RECORD_MODULE_DEVICE_H
#define SPT_RECORD_MODULE_DEVICE_H

#include "base/vec.h"
#include "capture/writer.h"
#include "simple-pt.h"

struct module_device {
	int fd;
	VEC(struct simple_pt_caps) cpus; /* those that can trace; never empty */
};

/* Returns NULL, or else the blocker and the next step, to be freed. Close it either way. */
char *module_open(struct module_device *device);
void module_close(struct module_device *device);

/* Sends SIMPLE_PT_CONFIGURE, _START or _STOP. On failure, passes on the module's reason. */
int module_control(const struct module_device *device, unsigned long request, const void *argument);

/* Fails in silence for a CPU without a ring. */
int module_status(const struct module_device *device, u64 cpu, struct simple_pt_status *status);

/* @command may be NULL. */
struct capture_writer *module_create_capture(const struct module_device *device, const char *path,
					     const char *command);

struct saved_rings {
	u64 bytes;
	unsigned int streams;
	unsigned int wrapped;
};

/* Adds a stream for each ring of the stopped trace that has anything in it. */
int module_save_rings(struct module_device *device, struct capture_writer *capture,
		      struct saved_rings *saved);

#endif
