/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What --source adds to a line: file, line and inlined functions. */
#ifndef SPT_TOOLS_VIEWS_SOURCE_H
#define SPT_TOOLS_VIEWS_SOURCE_H

#include "lib/flow/graph.h"
#include "lib/image/source-lines.h"

/* What comes before the source, on a line that has one. */
#define SOURCE_LEAD "  @ "

struct source_column {
	const struct image *image; /* NULL if the column is not wanted */
	struct source_lines lines;
	struct table texts; /* by file and offset */
	bool found_any;
};

char *source_column_put(char *at, struct source_column *column, const char *lead,
			const struct space *space, u64 address);
/* For the branch that ends @block, after SOURCE_LEAD. */
char *put_branch_source(char *at, struct source_column *column, const struct block *block);
/* Says so if no line had a source. */
void source_column_end(struct source_column *column);

/* Puts @lead and the source of @address, if it has one and that is wanted. */
static inline char *put_source(char *at, struct source_column *column, const char *lead,
			       const struct space *space, u64 address)
{
	return unlikely(column->image) ? source_column_put(at, column, lead, space, address) : at;
}

#endif
