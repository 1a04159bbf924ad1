/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * To mitigate Indirect Target Selection, x86 Linux turns some indirect branches into direct
 * branches to thunks. It generates those thunks in pages that have no symbol.
 */
#ifndef SPT_LIB_CAPTURE_ITS_THUNKS_H
#define SPT_LIB_CAPTURE_ITS_THUNKS_H

#include "lib/capture/format.h"
#include "lib/capture/kernel-text.h"

bool running_kernel_has_its_thunks(void);
/* Visits each page of thunks that the @code at @address branches to. */
void its_thunks_visit(const struct kernel_memory *memory, u64 address, struct bytes code,
		      kernel_text_handler *handle, void *context);

#endif
