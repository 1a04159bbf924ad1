// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each instruction's address and nothing else, for scripts. */
#include "console/output.h"
#include "tools/views/source.h"
#include "tools/views/views.h"

struct ips {
	struct view view;
	const struct graph *graph;
	struct source_column source;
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

static void show_steps_with_source(struct view *view, const struct moment *now,
				   const struct step *steps, size_t count)
{
	struct ips *ips = (struct ips *)view;

	ips->source.image = ips->graph->image;
	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &ips->graph->blocks[step->block];
		const u8 *length = &ips->graph->lengths[block->lengths];

		for (u64 at = step->address; at < step->address + block->size; at += *length++)
			line_end(put_source_at(put_hex(line_begin(), at), &ips->source, SOURCE_LEAD,
					       now, at));
	}
}

static void end(struct view *view)
{
	source_column_end(&((struct ips *)view)->source);
}

struct view *ips_view(const struct view_options *options)
{
	struct ips *ips = xcalloc(1, sizeof(*ips));

	ips->view = (struct view){
		.begin = begin,
		.steps = options->source ? show_steps_with_source : show_steps,
		.end = end,
		.packet_times = options->raw_ticks,
	};
	return &ips->view;
}
