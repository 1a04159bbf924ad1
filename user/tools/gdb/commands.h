/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The commands that spt adds to gdb, which go to a time, a call or another process. */
#ifndef SPT_TOOLS_GDB_COMMANDS_H
#define SPT_TOOLS_GDB_COMMANDS_H

#include "tools/gdb/server.h"

/*
 * Takes the command's name, the selected thread and the user's words, in hex. The reply is
 * "OUTCOME;THREAD;TEXT", with the text in hex. The outcomes are "failed", "said", "moved", and
 * "switched" to another program.
 */
void run_command(struct server *server, char *arguments);

/* Lists the files for the present stop. The second does so only if they change, and says whether. */
void list_files(struct server *server);
bool update_files(struct server *server);

/* For the caller to free. */
char *thread_name(const struct traced_thread *thread);

#endif
