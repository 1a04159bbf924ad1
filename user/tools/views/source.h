/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What --source adds to a line: file, line and inlined functions. */
#ifndef SPT_TOOLS_VIEWS_SOURCE_H
#define SPT_TOOLS_VIEWS_SOURCE_H

#include "lib/flow/graph.h"
#include "lib/image/source-lines.h"
#include "lib/trace/moment.h"

/* What comes before the source, on a line that has one. */
#define SOURCE_LEAD "  @ "

struct source_column {
	const struct image *image; /* NULL if the column is not wanted */
	struct source_lines lines;
	struct table texts; /* by file and offset */
	bool found_any;
};

char *source_column_put(char *at, struct source_column *column, const char *lead,
			const struct space *space, u64 address, u64 time);
/* For the branch that ends @block, after SOURCE_LEAD. */
char *put_branch_source(char *at, struct source_column *column, const struct block *block);
/* Says so if no line had a source. */
void source_column_end(struct source_column *column);

/* Puts @lead and the source of @address, if it has one and that is wanted. */
static inline char *put_source(char *at, struct source_column *column, const char *lead,
			       const struct space *space, u64 address)
{
	return unlikely(column->image) ?
		       source_column_put(at, column, lead, space, address, UNKNOWN_TIME) :
		       at;
}

/* The same for code that may be gone by the end of the trace, as a module's is. */
static inline char *put_source_at(char *at, struct source_column *column, const char *lead,
				  const struct moment *now, u64 address)
{
	if (likely(!column->image))
		return at;
	return source_column_put(at, column, lead, now->space, address, known_time(now));
}

#endif
