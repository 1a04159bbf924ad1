/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Nameless files, for what must be mapped in one piece and may be larger than memory. */
#ifndef SPT_LIB_BASE_SCRATCH_H
#define SPT_LIB_BASE_SCRATCH_H

#include "lib/base/file.h"

/* In $TMPDIR, or else on the disk; in memory if @most bytes are few. Fails with errno set. */
int scratch_create(u64 most);
/* Says that making or writing one for @purpose has failed, by errno. Returns -1. */
int scratch_failed(const char *purpose);

#endif
