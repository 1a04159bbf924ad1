/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Distinguishes the user's own source from that of language and system libraries. */
#ifndef SPT_LIB_IMAGE_OWN_SOURCE_H
#define SPT_LIB_IMAGE_OWN_SOURCE_H

#include "lib/image/source-lines.h"

/*
 * Of the frames that source_stack_at() gives, finds the innermost one that is the user's own. Sets
 * *@frame to it and returns its index, or returns -1 if there is none.
 */
int own_frame_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		 struct source_frame *frame);

#endif
