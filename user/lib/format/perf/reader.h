/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads perf.data into a capture: its sideband, its samples, and its AUX data as streams. */
#ifndef SPT_LIB_FORMAT_PERF_READER_H
#define SPT_LIB_FORMAT_PERF_READER_H

#include "lib/capture/capture.h"
#include "lib/format/perf/file.h"

#define PERF_DEFAULT_PATH "perf.data"
#define PERF_STDIN_PATH	  "-"

/* What the user has said about where the code is. Perf's own places come after that. */
struct perf_lookup {
	const char *symfs; /* or NULL */
	bool has_kernel;   /* the caller will supply its code and symbols */
};

/* A file, a pipe, or the folder that "perf record --kcore" makes. */
bool perf_is_input(const char *path);
int perf_read(struct capture *capture, const char *path, const struct perf_lookup *lookup);

/* perf.data holds no code. This finds it where perf would, but only with the right build ID. */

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
