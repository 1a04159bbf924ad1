/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Trace hardware does not see a program write to its own code. Where the sideband shows that it may
 * have, the capture's copy is "unverified": it is used, and a decode that uses it says so.
 */
#ifndef SPT_LIB_IMAGE_UNVERIFIED_H
#define SPT_LIB_IMAGE_UNVERIFIED_H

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

#endif
