/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_SIMPLE_PT_SPTDUMP_H
#define SPT_TOOLS_SIMPLE_PT_SPTDUMP_H

#include "record/module/device.h"

/* Refuses a @prefix if a file that dump_rings() would replace or remove is not a trace. */
int check_ring_files(const char *prefix);
/* Writes PREFIX.N for each CPU that has trace, and removes the files of the other CPUs. */
int dump_rings(const struct module_device *device, const char *prefix);

#endif
