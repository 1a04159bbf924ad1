/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds files that are no longer where the traced process had them. */
#ifndef SPT_CAPTURE_SYMFS_H
#define SPT_CAPTURE_SYMFS_H

#include "capture/capture.h"

/* The file under @symfs, by @path or else by its base name; or NULL. The caller frees it. */
char *symfs_find(const char *symfs, const char *path, char *(*probe)(const char *path));
/* The plain @probe: the absolute name of @path if that is a regular file, or NULL. */
char *probe_file(const char *path);

/* Gives code to the mappings of files for which @capture has none. */
void symfs_supply(struct capture *capture, const char *symfs);

#endif
