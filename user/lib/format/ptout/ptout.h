/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the files that simple-pt's sptcmd writes: PREFIX.N for each CPU, and PREFIX.sideband. */
#ifndef SPT_LIB_FORMAT_PTOUT_PTOUT_H
#define SPT_LIB_FORMAT_PTOUT_PTOUT_H

#include "lib/capture/capture.h"

#define PTOUT_DEFAULT_PREFIX "ptout"

/* Whether @path is the prefix of such files, or one of them. */
bool ptout_exists(const char *path);
/* Adds the streams. Sets @sideband to the name of theirs, or to NULL if there is none. */
int ptout_read_streams(struct capture *capture, const char *path, const char **sideband);
/* For when @capture has all its streams. @symfs may be NULL. */
int ptout_read_sidebands(struct capture *capture, const char *const *paths, size_t count,
			 const char *symfs);
/* Adds the kernel's code, if sptcmd has left it beside @sideband. Returns 1 if so, 0 or -1. */
int ptout_read_kernel(struct capture *capture, const char *sideband);

#endif
