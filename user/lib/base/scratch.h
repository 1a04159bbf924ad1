/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Nameless files, for what must be mapped in one piece and may be larger than memory. */
#ifndef SPT_LIB_BASE_SCRATCH_H
#define SPT_LIB_BASE_SCRATCH_H

#include "lib/base/file.h"

/* Creates one in $TMPDIR or /var/tmp, or in memory if the size @most is small. Sets errno. */
int scratch_create(u64 most);
/* Reports errno as a failure to create or write a scratch file for @purpose. Returns -1. */
int scratch_failed(const char *purpose);

#endif
