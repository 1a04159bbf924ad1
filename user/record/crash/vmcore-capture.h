/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes a capture of the trace in a crash dump. */
#ifndef SPT_RECORD_CRASH_VMCORE_CAPTURE_H
#define SPT_RECORD_CRASH_VMCORE_CAPTURE_H

int vmcore_dump(const char *path, const char *output);

#endif
