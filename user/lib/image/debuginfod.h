/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Fetches debug files and sources from the servers in $DEBUGINFOD_URLS. For one thread only. */
#ifndef SPT_LIB_IMAGE_DEBUGINFOD_H
#define SPT_LIB_IMAGE_DEBUGINFOD_H

#include "lib/base/util.h"

/* Until this is called, no server is asked: recording and libspt never use the network. */
void debuginfod_allow(void);
bool debuginfod_has_servers(void);

/*
 * Both return the file's path in libdebuginfod's cache, for the caller to free, or NULL. @build_id
 * is in hex. @name is that of the program, for messages.
 */
char *debuginfod_debug_file(const char *name, const char *build_id);
char *debuginfod_source(const char *name, const char *build_id, const char *path);

#endif
