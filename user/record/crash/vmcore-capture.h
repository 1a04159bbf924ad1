/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes a capture of the trace in a crash dump. */
#ifndef SPT_RECORD_CRASH_VMCORE_CAPTURE_H
#define SPT_RECORD_CRASH_VMCORE_CAPTURE_H

#include "lib/format/crash/module-history.h"

/* @modules are the files of those whose code had been freed by the time of the crash. */
int vmcore_dump(const char *path, const char *output, const struct module_paths *modules);

#endif
