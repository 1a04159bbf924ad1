/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where code is in the source: for summaries, and as the column that --source adds to a line. */
#ifndef SPT_TOOLS_VIEWS_SOURCE_H
#define SPT_TOOLS_VIEWS_SOURCE_H

#include "console/json.h"
#include "lib/image/source-lines.h"
#include "lib/trace/moment.h"
#include "lib/trace/names.h"

/* What comes before the source, on a line that has one. */
#define SOURCE_LEAD "  @ "

/* An instruction, as a programmer would look for it. Paths are NULL where there are no lines. */
struct spot {
	struct place place;
	struct source_line line;
	struct source_frame inner; /* that line, with its path as listings show it */
	struct source_frame outer; /* in the function itself, if the line's was inlined there */
};

struct spot find_spot(struct source_lines *lines, struct names *names, u32 id, u32 offset);
/* Of the branch that ends the block. */
struct spot find_branch_spot(struct source_lines *lines, struct names *names, u32 id);
json_t *place_json(struct place place, const char *path, int line);

struct source_column {
	const struct image *image; /* NULL if the column is not wanted */
	struct source_lines lines;
	struct table texts; /* by file and offset */
	bool found_any;
};

/* For put_source_at(), and for the code that is there at the end, with UNKNOWN_TIME. */
char *source_column_put(char *at, struct source_column *column, const char *lead,
			const struct space *space, u64 address, u64 time);
/* For the branch that ends @block, after SOURCE_LEAD. */
char *put_branch_source(char *at, struct source_column *column, const struct block *block);
/* Says so if no line had a source. */
void source_column_end(struct source_column *column);

/* Puts @lead and the source of the code that was at @address then, if there is any to show. */
static inline char *put_source_at(char *at, struct source_column *column, const char *lead,
				  const struct moment *now, u64 address)
{
	if (likely(!column->image))
		return at;
	return source_column_put(at, column, lead, now->space, address, known_time(now));
}

#endif
