/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Copies of the kernel's code that outlast a crash, to decode the trace that it logs. */
#ifndef SPT_RECORD_MODULE_KEPT_KERNEL_H
#define SPT_RECORD_MODULE_KEPT_KERNEL_H

#include "record/module/device.h"

#define KEPT_KERNEL_FOLDER "/var/lib/spt"

/* The capture for the trace with this simple_pt_state.id, to be freed. */
char *kept_kernel_path(const char *folder, u64 trace_id);
/* Makes that capture, and removes old ones. Returns when it is on the disk. */
int kept_kernel_write(const struct module_device *device, const char *folder, u64 trace_id);

#endif
