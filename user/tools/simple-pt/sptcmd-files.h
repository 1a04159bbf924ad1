/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files that sptcmd writes beside the trace. Each function takes their prefix. */
#ifndef SPT_TOOLS_SIMPLE_PT_SPTCMD_FILES_H
#define SPT_TOOLS_SIMPLE_PT_SPTCMD_FILES_H

#include "record/module/device.h"

/* PREFIX.maps: the mappings of all processes if @enumerate is set, else nothing. */
int write_maps(const char *prefix, bool enumerate);
int write_cpuid(const char *prefix);
/* The kernel's code as it is now. A new trace must not be decoded with an earlier one's. */
int write_kernel(const char *prefix, const struct module_device *device);
int remove_kernel(const char *prefix);
/* From PREFIX.maps and the text of ftrace's buffer. @mtc_freq is the knob's value. */
int write_sideband(const char *prefix, const char *events, const struct simple_pt_caps *caps,
		   u64 mtc_freq);

#endif
