/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Copies of the kernel's code that survive a crash, for decoding the trace in the crash's log. */
#ifndef SPT_RECORD_MODULE_KEPT_KERNEL_H
#define SPT_RECORD_MODULE_KEPT_KERNEL_H

#include "record/module/device.h"

/* Makes the capture at kept_kernel_path(), and removes old ones. Returns when it is on the disk. */
int kept_kernel_write(const struct module_device *device, const char *folder, u64 trace_id);

#endif
