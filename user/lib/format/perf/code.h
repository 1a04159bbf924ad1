/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* perf.data holds no code. This finds it where perf would, but only with the right build ID. */
#ifndef SPT_LIB_FORMAT_PERF_CODE_H
#define SPT_LIB_FORMAT_PERF_CODE_H

#include "lib/capture/capture.h"
#include "lib/format/perf/file.h"

/* Gives the mappings their build IDs, and the kernel's the names that they have in a capture. */
void perf_identify_code(struct capture *capture, const struct perf_file *file);
/* From @symfs, then perf's build-ID cache; and, without @symfs, from where they ran. */
void perf_supply_programs(struct capture *capture, const struct perf_file *file, const char *symfs);
/*
 * From the folder at @path if that is one, the cache, or the running kernel. Samples need only
 * symbols. It fails only if what it has found is damaged.
 */
int perf_supply_kernel(struct capture *capture, const struct perf_file *file, const char *path,
		       bool needs_code);

#endif
