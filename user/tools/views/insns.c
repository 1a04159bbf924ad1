// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each instruction, disassembled. */
#include "tools/views/listing.h"

#define ADDRESS_WIDTH	16
#define PLACE_WIDTH	32
#define TEXT_CACHE_BITS 14

/* Disassembly costs fifty times what copying it does. */
struct cached_text {
	u64 address;
	u32 block;
	char text[116];
};

struct insns {
	struct listing listing;
	struct cached_text cache[BIT(TEXT_CACHE_BITS)];
};

static void begin(struct view *view, const struct timeline *timeline)
{
	listing_begin(to_listing(view), timeline);
	listing_heading(to_listing(view),
			"         ADDRESS FUNCTION                         INSTRUCTION");
}

static const char *disassemble(struct insns *insns, const struct moment *now,
			       const struct step *step, u64 address)
{
	struct cached_text *cached =
		&insns->cache[address * GOLDEN_RATIO_64 >> (64 - TEXT_CACHE_BITS)];
	const struct graph *graph = insns->listing.names.graph;
	u8 bytes[MAX_INSTRUCTION_SIZE];
	u32 block = step->block;

	if (cached->address != address || cached->block != block) {
		cached->address = address;
		cached->block = block;
		isa_disassemble(graph->blocks[block].mode, bytes,
				graph_read(graph, now->space, block, step->address, address, bytes,
					   sizeof(bytes)),
				address, cached->text, sizeof(cached->text));
	}
	return cached->text;
}

static void show_block(struct insns *insns, const struct moment *now, const struct step *step)
{
	struct listing *listing = &insns->listing;
	const struct graph *graph = listing->names.graph;
	const struct block *block = &graph->blocks[step->block];
	u32 offset = 0;

	for (u32 i = 0; i < block->nr_instructions;
	     offset += graph->lengths[block->lengths + i++]) {
		char *at = put_prefix(line_begin(), listing, now), *place;

		place = put_text(put_hex_field(at, step->address + offset, ADDRESS_WIDTH), " ");
		at = put_place(place, place_in_block(&listing->names, step->block, offset));
		at = put_text(put_padding(at, place, PLACE_WIDTH), " ");
		at = put_text(at, disassemble(insns, now, step, step->address + offset));
		line_end(put_source_at(at, &listing->source, SOURCE_LEAD, now,
				       step->address + offset));
	}
}

static void show_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	const struct block *blocks = to_listing(view)->names.graph->blocks;
	struct moment after = *now;

	/* The merge and --time take a block whole, by the time at which it ends. */
	for (size_t i = 0; i < count; i++) {
		moment_run(&after, blocks[steps[i].block].nr_instructions);
		show_block((struct insns *)view, &after, &steps[i]);
	}
}

static void show_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct note note = { .label = "interrupt" };

	if (event->kind == FLOW_NOTE)
		note = event->note;
	else if (event->kind == FLOW_ENABLE)
		note.label = "trace on";
	else if (event->transfer.system_call)
		note.label = event->kind == FLOW_DISABLE ? "ecall; trace off" : "ecall";
	else if (event->kind == FLOW_DISABLE)
		note.label = event->transfer.asynchronous ? "interrupt; trace off" : "trace off";
	listing_note(view, now, &note);
}

struct view *insns_view(const struct view_options *options)
{
	struct view *view = listing_view(sizeof(struct insns), options);

	view->begin = begin;
	view->steps = show_steps;
	view->event = show_event;
	return view;
}
