/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Trace hardware does not see a program write to its own code. Where the sideband shows that it may
 * have, the capture's copy is "unverified": it is used, and a decode that uses it says so.
 */
#ifndef SPT_LIB_IMAGE_UNVERIFIED_H
#define SPT_LIB_IMAGE_UNVERIFIED_H

#include "lib/capture/capture.h"
#include "lib/image/image.h"

enum unverified_cause {
	UNVERIFIED_WRITABLE,
	UNVERIFIED_REMAPPED,
	UNVERIFIED_JITDUMP,
	NR_UNVERIFIED_CAUSES,
};

/* For each mmap and jit event, before its @mapping joins @space, which may be NULL. */
void unverified_note(struct image *image, const struct capture *capture,
		     const struct sideband_event *event, const struct space *space,
		     const struct mapping *mapping);
void unverified_free(struct image *image);

/* The causes that apply to @size bytes at @offset of @file, as a set of bits. */
u32 unverified_causes(const struct image *image, const struct code_file *file, u64 offset,
		      u64 size);

/* Warnings for formats that name their code, but may not say exactly which ran, or when. */

/* Warns of files without a build ID that are at their original path and newer than @recording. */
void warn_of_rebuilt_code(const struct capture *capture, const char *recording);
/*
 * Warns if one file's mapping replaces another's in a process, for a trace that must be decoded
 * with the last mapping throughout. With @by_time, mappings made at different times are taken to
 * belong to different processes.
 */
void warn_of_replaced_code(const struct capture *capture, bool by_time, const char *remedy);

#endif
