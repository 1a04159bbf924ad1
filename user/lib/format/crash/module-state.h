/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Converts the module's state, from the device, a log or a crash dump, into a capture's records. */
#ifndef SPT_LIB_FORMAT_CRASH_MODULE_STATE_H
#define SPT_LIB_FORMAT_CRASH_MODULE_STATE_H

#include "lib/capture/capture.h"
#include "simple-pt.h"

/* These make a capture's records from a CPU's capabilities, and from struct simple_pt_state. */
struct stream_info module_stream(const struct simple_pt_caps *caps, u64 control, const char *file);
struct capture_crash module_crash(u64 event, u64 cpu, u64 address);

#define CPU_HAD_NOT_STOPPED "CPU %llu had not stopped tracing, so its newest trace is missing"

/* Where "spt start" keeps a copy of the kernel's code, to decode the trace that a crash logs. */
#define KEPT_KERNEL_FOLDER "/var/lib/spt"

/* The copy for the trace with this simple_pt_state.id, to be freed. */
char *kept_kernel_path(const char *folder, u64 trace_id);

#endif
