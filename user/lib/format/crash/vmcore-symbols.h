/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recovers the text of /proc/kallsyms from a crash dump, without debugging information. */
#ifndef SPT_LIB_FORMAT_CRASH_VMCORE_SYMBOLS_H
#define SPT_LIB_FORMAT_CRASH_VMCORE_SYMBOLS_H

#include "lib/base/table.h"
#include "lib/format/crash/vmcore.h"
#include "simple-pt-crash.h"

/* The kernel's own symbols, from its compressed tables. Says why it fails. */
int vmcore_list_kernel(struct vmcore *vmcore, FILE *list);
/* The symbols of the modules on the list at @head, and one for each range of code without any. */
void vmcore_list_modules(struct vmcore *vmcore, const struct simple_pt_index *index, u64 head,
			 FILE *list);
/* Fills @build_ids with those modules' build IDs in hex, by name. The caller frees the strings. */
void vmcore_find_build_ids(struct vmcore *vmcore, const struct simple_pt_index *index, u64 head,
			   struct table *build_ids);

#endif
