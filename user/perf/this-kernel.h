/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What identifies the running kernel and its boot in a perf.data. These print nothing. */
#ifndef SPT_PERF_THIS_KERNEL_H
#define SPT_PERF_THIS_KERNEL_H

#include "base/build-id.h"

/*
 * The address of "_text" or "_stext" in the list at @kallsyms, or 0. They are among its first
 * lines, and reading all would take much time and memory.
 */
u64 find_kernel_symbol(const char *kallsyms, const char *name);

#endif
