/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The commands that spt adds to gdb, which go to a time, a call or another process. */
#ifndef SPT_TOOLS_GDB_COMMANDS_H
#define SPT_TOOLS_GDB_COMMANDS_H

#include "tools/gdb/server.h"

/*
 * Runs a "replay" command. @arguments is the hex of "NAME THREAD WORDS...", where THREAD is the one
 * that gdb has selected. The reply is "OUTCOME;THREAD;TEXT", with the text in hex. The outcome is
 * "failed", "said" (it only printed), "moved", or "switched" (to another program).
 */
void run_command(struct server *server, char *arguments);

/*
 * Rebuilds the list of symbol files for the current stop. update_files() does so only if the list
 * is out of date, and returns whether it was.
 */
void list_files(struct server *server);
bool update_files(struct server *server);

/* The caller frees the result. */
char *thread_name(const struct traced_thread *thread);

#endif
