/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Names captures DIR.1, DIR.2 and so on. None is replaced, since its event may never recur. */
#ifndef SPT_RECORD_RECORDER_NUMBERED_H
#define SPT_RECORD_RECORDER_NUMBERED_H

#include "lib/base/util.h"

/* The first free name above *@number, which is set to its number. To be freed. */
char *numbered_path(const char *output, u64 *number);
/* Copies @capture to @path with hard links. Prints nothing if it fails. */
int numbered_link(const char *capture, const char *path);

#endif
