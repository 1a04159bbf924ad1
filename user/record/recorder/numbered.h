/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* DIR.1, DIR.2 and so on: the captures of events that may never recur, which nothing replaces. */
#ifndef SPT_RECORD_RECORDER_NUMBERED_H
#define SPT_RECORD_RECORDER_NUMBERED_H

#include "lib/base/util.h"

/* The first free name above *@number, which is set to its number. To be freed. */
char *numbered_path(const char *output, u64 *number);
/* Gives @capture the second name @path, through hard links. Fails in silence. */
int numbered_link(const char *capture, const char *path);

#endif
