/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads perf.data into a capture: its sideband, its samples, and its AUX data as streams. */
#ifndef SPT_LIB_FORMAT_PERF_READER_H
#define SPT_LIB_FORMAT_PERF_READER_H

#include "lib/capture/capture.h"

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

#endif
