// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>

#include "lib/base/text.h"
#include "tools/analysis/interrupt-flag.h"

#define NO_EFFECT (-1)

static const struct {
	const char *pattern;
	enum flag_effect effect;
} effects[] = {
	{ "cli", FLAG_CLEARED },      { "sti", FLAG_SET },	  { "sysret*", FLAG_SET },
	{ "sysexit*", FLAG_SET },     { "eretu*", FLAG_SET },	  { "pushf*", FLAG_PUSHED },
	{ "popf*", FLAG_POPPED },     { "iret*", FLAG_RESTORED }, { "erets*", FLAG_RESTORED },
	{ "hlt", FLAG_IGNORED },      { "mwait*", FLAG_IGNORED }, { "vmlaunch", FLAG_IGNORED },
	{ "vmresume", FLAG_IGNORED },
};

/* ACPI's idle states are entered by reading a port. */
static bool idles_by_port(const char *function)
{
	return !strcmp(function, "io_idle") || !strcmp(function, "acpi_idle_do_entry");
}

static int effect_of(const char *text, const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(effects); i++)
		if (*text == *effects[i].pattern && !fnmatch(effects[i].pattern, text, 0))
			return effects[i].effect;
	return has_prefix(text, "in ") && idles_by_port(function) ? FLAG_IGNORED : NO_EFFECT;
}

/* The bytes are those that ran, with the kernel's paravirtual calls and alternatives patched. */
static void read_block(struct flag_code *code, struct stacks *stacks, const struct space *space,
		       const struct step *step)
{
	const struct graph *graph = &stacks->timeline->flow.graph;
	const struct block *block = &graph->blocks[step->block];
	const char *function =
		place_in_block(&stacks->functions.names, step->block, 0).symbol->name;
	int last = NO_EFFECT;
	u32 offset = 0;

	for (u32 i = 0; i < block->nr_instructions;
	     offset += graph->lengths[block->lengths + i++]) {
		u64 address = step->address + offset;
		u8 bytes[MAX_INSTRUCTION_SIZE];
		char text[128] = "";

		isa_disassemble(block->mode, bytes,
				graph_read(graph, space, step->block, step->address, address, bytes,
					   sizeof(bytes)),
				address, text, sizeof(text));
		if (last == FLAG_PUSHED && has_prefix(text, "pop") && !has_prefix(text, "popf"))
			code->instructions.count--;
		last = effect_of(text, function);
		if (last != NO_EFFECT)
			*vec_push(&code->instructions) =
				(struct flag_instruction){ offset, i, last };
	}
}

struct flag_block flag_block_of(struct flag_code *code, struct stacks *stacks,
				const struct space *space, const struct step *step)
{
	const struct image *image = &stacks->timeline->trace->image;
	struct flag_block *known = vec_slot(&code->by_block, step->block);

	if (known->is_known)
		return *known;
	known->is_known = true;
	known->in_kernel =
		(s64)step->address < 0 ||
		image_region(image, stacks->blocks[step->block].region)->overlay == &image->kernel;
	known->first = code->instructions.count;
	if (known->in_kernel)
		read_block(code, stacks, space, step);
	known->count = code->instructions.count - known->first;
	return *known;
}

void flag_code_free(struct flag_code *code)
{
	vec_free(&code->by_block);
	vec_free(&code->instructions);
}
