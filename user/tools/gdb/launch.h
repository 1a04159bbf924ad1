/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs gdb on a trace. */
#ifndef SPT_TOOLS_GDB_LAUNCH_H
#define SPT_TOOLS_GDB_LAUNCH_H

#include "tools/gdb/server.h"

/*
 * Serves gdb until it exits, and returns its exit status. With a NULL @program, it takes a gdb that
 * knows the trace's instruction set. @arguments end with NULL.
 */
int launch_gdb(struct server *server, const char *program, char *const *arguments);

#endif
