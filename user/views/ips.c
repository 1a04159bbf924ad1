// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each instruction's address and nothing else, for scripts. */
#include "base/output.h"
#include "views/views.h"

struct ips {
	struct view view;
	const struct graph *graph;
};

static void begin(struct view *view, const struct timeline *timeline)
{
	((struct ips *)view)->graph = &timeline->flow.graph;
}

static void show_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	const struct graph *graph = ((struct ips *)view)->graph;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &graph->blocks[step->block];
		const u8 *lengths = &graph->lengths[block->lengths];
		unsigned int nr_instructions = block->nr_instructions;
		u64 address = step->address;
		char *at = line_begin();

		/* A whole block is far shorter than the longest line. */
		for (unsigned int i = 0; i < nr_instructions; address += lengths[i++]) {
			at = put_hex(at, address);
			*at++ = '\n';
		}
		line_end(at - 1);
	}
}

struct view *ips_view(const struct view_options *options)
{
	struct ips *ips = xcalloc(1, sizeof(*ips));

	ips->view = (struct view){ .begin = begin, .steps = show_steps };
	return &ips->view;
}
