/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_HOST_PATCHED_CODE_H
#define SPT_RECORD_HOST_PATCHED_CODE_H

#include "lib/capture/format.h"

/*
 * Whether a running process has other bytes in @mapping than the mapped file has. Breakpoints do
 * not count, since a uprobe or a debugger still runs the instruction that it has displaced. False
 * if the process has gone, or if its memory may not be read.
 */
bool code_is_patched(const struct sideband_event *mapping);

#endif
