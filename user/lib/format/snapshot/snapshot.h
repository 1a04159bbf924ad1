/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Arm's "trace and debug snapshot": a folder of .ini files, trace buffers and memory dumps. */
#ifndef SPT_LIB_FORMAT_SNAPSHOT_SNAPSHOT_H
#define SPT_LIB_FORMAT_SNAPSHOT_SNAPSHOT_H

#include "lib/capture/capture.h"

/* @path is the folder or a file in it. If that is one of its buffers, only that one is read. */
bool snapshot_is_input(const char *path);
int snapshot_read(struct capture *capture, const char *path);

#endif
