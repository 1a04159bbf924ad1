/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* simple-pt's sideband as it stands in the file. Documentation/simple-pt.md gives its syntax. */
#ifndef SPT_LIB_FORMAT_PTOUT_SIDEBAND_H
#define SPT_LIB_FORMAT_PTOUT_SIDEBAND_H

#include "lib/capture/capture.h"

#define PTOUT_SIDEBAND_SUFFIX ".sideband"
#define PTOUT_CPUID_SUFFIX    ".cpuid"
#define PTOUT_MAPS_SUFFIX     ".maps"
/* A copy of the vDSO. The sideband names it like any other library. */
#define PTOUT_VDSO_SUFFIX ".vdso.so"
#define PTOUT_VDSO_NAME	  "[vdso]"
/* Not ".kernel": it is a folder, and would make "rm ptout.*" and the like fail. */
#define PTOUT_KERNEL_SUFFIX "-kernel"

#define PTOUT_PAGE_SIZE 4096ULL

struct ptout_sideband {
	const char *name; /* for messages */
	struct pt_settings settings;
	/*
	 * One mmap for each line. Times are ftrace's, in nanoseconds, and 0 for what was mapped
	 * before the trace began. A length of 0 is unknown. The pid is really a thread's.
	 */
	VEC(struct sideband_event) mappings;
	size_t unknown_keys;
};

static inline void ptout_sideband_free(struct ptout_sideband *sideband)
{
	vec_free(&sideband->mappings);
}

/* Adds what @line says, and then points into it. Returns NULL, or what is wrong with it. */
const char *ptout_parse_line(struct ptout_sideband *sideband, char *line);

/* Where the copy of the vDSO is for the sideband @path, or NULL if none is there; to be freed. */
char *ptout_vdso_beside(const char *path);
/* As probe_file(), for a path from a sideband. */
char *ptout_probe_file(const char *path);
/* Finds the files and the lengths that the mappings lack. @symfs may be NULL. */
void ptout_find_code(struct ptout_sideband *sideband, struct capture *capture, const char *symfs);

#endif
