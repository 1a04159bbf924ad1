// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/output.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/views/source.h"

/* A line of output has a bound. Past the first, a chain is cut; and each name past the second. */
#define MAX_SOURCE_TEXT 2560
#define MAX_PART	512

struct spot find_spot(struct source_lines *lines, struct names *names, u32 id, u32 offset)
{
	const struct block *block = &names->graph->blocks[id];
	struct spot spot = { .place = place_in_block(names, id, offset) };
	__autovec struct source_stack stack = {};
	const struct region *region;
	u64 in_file;

	if (id == NOWHERE)
		return spot;
	region = image_region(names->graph->image, block->region);
	in_file = region->offset + block->offset + offset;
	if (!source_line_at(lines, region->file, in_file, &spot.line))
		spot.line.path = NULL;
	source_stack_at(lines, region->file, in_file, &stack);
	if (stack.frames.count) {
		spot.inner = *stack.frames.items;
		spot.outer = *vec_last(&stack.frames);
	}
	return spot;
}

struct spot find_branch_spot(struct source_lines *lines, struct names *names, u32 id)
{
	const struct block *block = &names->graph->blocks[id];

	return find_spot(lines, names, id, branch_offset(block));
}

json_t *place_json(struct place place, const char *path, int line)
{
	if (!place.symbol)
		return json_null();
	return json_pack("{s:o, s:I, s:o, s:o}", "function", json_text(place.symbol->name),
			 "offset", place.offset, "file", json_text(path), "line",
			 path ? json_integer(line) : json_null());
}

/* "vec.h:12 in push, inlined at main.c:30", or "". */
static char *describe(struct source_lines *lines, const struct code_file *file, u64 offset)
{
	__autovec struct source_stack stack = {};
	char *text = xstrdup("");
	bool is_cut = false;

	source_stack_at(lines, file, offset, &stack);
	vec_for_each(frame, &stack.frames) {
		const char *name = frame->inlined ?: "";

		/* The outermost frame is the user's own line, so the middle gives way. */
		if (frame != vec_last(&stack.frames) && strlen(text) > MAX_SOURCE_TEXT) {
			xappendf(&text, "%s", is_cut ? "" : "..., inlined at ");
			is_cut = true;
			continue;
		}
		xappendf(&text, "%.*s:%d%s%.*s%s%s", MAX_PART, frame->path, frame->number,
			 frame->inlined ? " in " : "", MAX_PART, name,
			 strlen(name) > MAX_PART ? "..." : "",
			 frame->inlined ? ", inlined at " : "");
	}
	return make_printable(text);
}

static char *put_offset(char *at, struct source_column *column, const char *lead,
			const struct code_file *file, u64 offset)
{
	u64 key[] = { (size_t)file, offset };
	char **text = (char **)table_slot(&column->texts, key, sizeof(key));

	if (!*text)
		*text = describe(&column->lines, file, offset);
	if (!**text)
		return at;
	column->found_any = true;
	return put_text(put_text(at, lead), *text);
}

char *source_column_put(char *at, struct source_column *column, const char *lead,
			const struct space *space, u64 address, u64 time)
{
	const struct mapping *mapping = image_find_at(column->image, space, address, time);

	if (!mapping || !mapping->file)
		return at;
	return put_offset(at, column, lead, mapping->file,
			  address - mapping->start + mapping->offset);
}

char *put_branch_source(char *at, struct source_column *column, const struct block *block)
{
	const struct region *region = image_region(column->image, block->region);

	return put_offset(at, column, SOURCE_LEAD, region->file,
			  region->offset + block->offset + branch_offset(block));
}

void source_column_end(struct source_column *column)
{
	if (column->image && !column->found_any && !column->lines.has_explained)
		notice("--source found no lines; " NO_LINES_REMEDY);
	table_free(&column->texts, free);
	source_lines_free(&column->lines);
}
