/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A progress line on standard error, shown only on a terminal and only for work that is slow. */
#ifndef SPT_LIB_BASE_PROGRESS_H
#define SPT_LIB_BASE_PROGRESS_H

#include "lib/base/util.h"

void progress_show(const char *activity, u64 done, u64 total);
void progress_clear(void);
/* Clears it for good. */
void progress_end(void);

#endif
