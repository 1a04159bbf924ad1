// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The lines of the user's own source by which slow calls came to a cause, such as a sort's loop. */
#include "lib/base/text.h"
#include "lib/image/source-lines.h"
#include "tools/views/explanation.h"

/* The rest are in the JSON. */
#define MAX_SHOWN_LINES 3

struct own_line {
	struct source_frame frame;
	const char *function; /* not printable yet */
	bool is_at_cause;
};

struct own_lines {
	VEC(struct own_line) list;
};

/* Looks at the branch of @arc, and then at each call that led to it. */
static bool find_own_line(struct source_lines *lines, struct stacks *stacks, const struct arc *arc,
			  struct own_line *line)
{
	for (const struct arc *at = arc; at; at = at->context) {
		const struct block *block = &stacks->blocks[at->block];
		const struct region *region;
		int index;

		if (at->block == NOWHERE)
			continue;
		region = image_region(&stacks->timeline->trace->image, block->region);
		index = own_frame_at(lines, region->file,
				     region->offset + block->offset + branch_offset(block),
				     &line->frame);
		if (index < 0)
			continue;
		line->function =
			line->frame.inlined ?:
				place_in_block(&stacks->functions.names, at->block, 0).symbol->name;
		line->is_at_cause = at == arc && !index;
		return true;
	}
	return false;
}

static bool has_line(const struct own_lines *found, const struct source_frame *frame)
{
	vec_for_each(line, &found->list)
		if (line->frame.number == frame->number && !strcmp(line->frame.path, frame->path))
			return true;
	return false;
}

static struct own_lines find_own_lines(struct source_lines *lines, struct stacks *stacks,
				       const struct cause *cause)
{
	struct own_lines found = {};
	struct own_line line;

	vec_for_each(arc, &cause->arcs)
		if (find_own_line(lines, stacks, *arc, &line) && !has_line(&found, &line.frame))
			*vec_push(&found.list) = line;
	return found;
}

void show_own_lines(struct source_lines *lines, struct stacks *stacks, const struct cause *cause)
{
	__autovec struct own_lines found = find_own_lines(lines, stacks, cause);
	size_t shown = min(found.list.count, (size_t)MAX_SHOWN_LINES);

	for (size_t i = 0; i < shown; i++) {
		const struct own_line *line = &found.list.items[i];
		__autofree char *text = xasprintf("%s:%d in %s", line->frame.path,
						  line->frame.number, line->function);

		if (!line->is_at_cause)
			printf("   reached from %s\n", make_printable(text));
	}
	if (shown < found.list.count)
		printf("   and from %zu more\n", found.list.count - shown);
}

json_t *own_lines_json(struct source_lines *lines, struct stacks *stacks, const struct cause *cause)
{
	__autovec struct own_lines found = find_own_lines(lines, stacks, cause);
	json_t *list = json_array();

	vec_for_each(line, &found.list)
		json_array_append_new(list, json_pack("{s:o, s:o, s:i}", "function",
						      json_text(line->function), "file",
						      json_text(line->frame.path), "line",
						      line->frame.number));
	return list;
}
