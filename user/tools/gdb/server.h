/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Answers gdb's requests from a trace. Those that begin with "qspt." come from spt.py. */
#ifndef SPT_TOOLS_GDB_SERVER_H
#define SPT_TOOLS_GDB_SERVER_H

#include "tools/gdb/connection.h"
#include "tools/gdb/files.h"
#include "tools/gdb/playback.h"

struct server {
	struct connection connection;
	struct playback playback;
	struct shown_files files;
	bool was_reached;

	struct stop subject;		 /* the stop of the thread that gdb last asked about */
	struct traced_thread *to_resume; /* NULL for all */
	/* These two describe the user's last command that ran the program. */
	struct traced_thread *selected;
	bool steps_lines;
	size_t nr_listed; /* how far the current listing of threads has got */
	char *document;	  /* the qXfer reply that gdb is reading in parts */
	size_t document_size;
};

/* Answers requests until gdb disconnects. */
void server_run(struct server *server);
void server_free(struct server *server);

/* Returns the thread with this ID, or NULL. If the ID was reused, prefers the one that is alive. */
struct traced_thread *server_find_thread(const struct server *server, u64 id);

/*
 * Serves gdb until it exits, and returns its exit status. With a NULL @program, it takes a gdb that
 * knows the trace's instruction set. @arguments end with NULL.
 */
int launch_gdb(struct server *server, const char *program, char *const *arguments);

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

/* As gdb lists it. The caller frees the result. */
char *thread_name(const struct traced_thread *thread);

#endif
