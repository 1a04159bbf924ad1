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
	/* Takes a time as the user writes it. */
	bool (*parse_nanoseconds)(const char *text, u64 *nanoseconds);
	bool was_reached;

	struct stop subject;		 /* where the thread stands that gdb last asked about */
	struct traced_thread *to_resume; /* NULL for all */
	/* Of the user's latest command that ran the program. */
	struct traced_thread *selected;
	bool steps_lines;
	size_t nr_listed; /* threads that the present listing has passed */
	char *document;	  /* that gdb is reading in parts */
	size_t document_size;
};

/* Until gdb has gone. */
void server_run(struct server *server);
void server_free(struct server *server);

/* For commands.c. NULL unless there is such a thread. One that lives comes before others. */
struct traced_thread *server_find_thread(const struct server *server, u64 id);
/* After the playback has been moved. */
void server_note_stop(struct server *server);

#endif
