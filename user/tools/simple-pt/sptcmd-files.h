/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files that sptcmd writes beside the trace. Each function takes their prefix. */
#ifndef SPT_TOOLS_SIMPLE_PT_SPTCMD_FILES_H
#define SPT_TOOLS_SIMPLE_PT_SPTCMD_FILES_H

#include "record/module/device.h"

/* PREFIX.maps: the mappings of all processes if @enumerate is set, else nothing. */
int write_maps(const char *prefix, bool enumerate);
int write_cpuid(const char *prefix);
/* Save or remove the copy of the kernel's code. A new trace must not use an earlier copy. */
int write_kernel(const char *prefix, const struct module_device *device);
int remove_kernel(const char *prefix);
/* Converts PREFIX.maps and ftrace's text. @mtc_freq is the module parameter's value. */
int write_sideband(const char *prefix, const char *events, const struct simple_pt_caps *caps,
		   u64 mtc_freq);

#endif
