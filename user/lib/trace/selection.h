/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of a trace that the user asks about. */
#ifndef SPT_LIB_TRACE_SELECTION_H
#define SPT_LIB_TRACE_SELECTION_H

#include "lib/image/image.h"

struct range {
	u64 first;
	u64 last;
};

struct ranges {
	VEC(struct range) list;
};

/* An empty list selects everything. Names may be shell patterns. */
struct selection {
	const struct stream *stream; /* NULL for all */
	u64 from;
	u64 to; /* excluded; U64_MAX for no end */
	struct ranges cpus;
	struct ranges pids;
	struct ranges tids;
	VEC(const char *) comms;
	/* These two need call stacks. */
	VEC(const char *) functions; /* their calls, and all below them */
	u64 depth;		     /* how many frames, from such a function on; 0 for all */
	/* If not 0, so many bytes at the end of each stream come as steps, whatever the view takes. */
	u64 tail_size;
	bool skips_to_tail; /* and those before them are not decoded */
	bool page_tables;   /* the notes of CR3 too, of which KPTI makes two at each system call */
};

/* Whether a stream may hold any of it. */
bool selects_stream(const struct selection *selection, const struct stream *stream);
bool selects_cpu(const struct selection *selection, s64 cpu);
bool selects_thread(const struct selection *selection, const struct thread *thread);
/* Whether one of the functions has the shown @name, or any name of @symbol, which may be NULL. */
bool names_function(const struct selection *selection, const char *name,
		    const struct symbol *symbol);
/* The same, once for each function: it tells the user who asked for an alias. */
bool selects_function(const struct selection *selection, const char *name,
		      const struct symbol *symbol);
void selection_free(struct selection *selection);

static inline bool selects_some_threads(const struct selection *selection)
{
	return selection->pids.list.count || selection->tids.list.count || selection->comms.count;
}

static inline bool selects_some_calls(const struct selection *selection)
{
	return selection->functions.count || selection->depth;
}

#endif
