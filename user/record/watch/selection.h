/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which tracepoints to watch. */
#ifndef SPT_RECORD_WATCH_SELECTION_H
#define SPT_RECORD_WATCH_SELECTION_H

#include "record/perf/tracepoints.h"

struct pattern {
	char *text;  /* "system:name", perhaps with wildcards */
	char *place; /* where the user wrote it */
};

struct patterns {
	VEC(struct pattern) list;
};

/* Both add to @patterns, and print any error. @list is separated by commas. */
int patterns_parse(struct patterns *patterns, const char *list, const char *place);
int patterns_read(struct patterns *patterns, const char *path);
void patterns_free(struct patterns *patterns);

/*
 * Finds the tracepoints that match @given and the file @config, which may be NULL. Without any
 * patterns, finds all tracepoints for hardware errors. Prints any error. Free @tracepoints even on
 * failure.
 */
int select_tracepoints(struct tracepoints *tracepoints, const struct patterns *given,
		       const char *config);

#endif
