// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/calls/functions.h"
#include "lib/calls/inlined.h"
#include "lib/image/symbol-names.h"
#include "lib/calls/roles.h"
#include "lib/flow/segment.h"

#define MAX_SUGGESTIONS 5

static u64 file_offset(const struct graph *graph, u32 block)
{
	return image_region(graph->image, graph->blocks[block].region)->offset +
	       graph->blocks[block].offset;
}

const struct symbol *find_extent(struct functions *functions, u32 block)
{
	const struct graph *graph = functions->names.graph;
	struct place place = place_in_block(&functions->names, block, 0);
	const struct unwind_entry *entry = NULL;

	if (place.symbol && !place.named)
		entry = unwind_entry_at(
			&functions->tables,
			image_region(graph->image, graph->blocks[block].region)->file,
			file_offset(graph, block));
	return vec_slot(&functions->by_block, block)->extent = entry ? &entry->code : place.symbol;
}

static struct function *add_function(struct functions *functions, u32 block)
{
	const struct graph *graph = functions->names.graph;
	const struct region *region = image_region(graph->image, graph->blocks[block].region);
	struct place place = place_in_block(&functions->names, block, 0);
	struct place inside = place_in_extent(functions, block);
	struct function *function = xcalloc(1, sizeof(*function));

	place.offset -= inside.named ? inside.offset : 0;
	function->id = functions->all.count;
	function->block = block;
	function->place = place;
	function->extent = inside.symbol;
	function->file = region->file;
	function->in_kernel = region->overlay == &graph->image->kernel;
	function->name = place.offset ? xasprintf("%s+0x%llx", place.symbol->name, place.offset) :
					xstrdup(place.symbol->name);
	function->role = role_of(function, graph);
	function->wanted = selects_function(functions->selection, function->name, place.symbol);
	*vec_push(&functions->all) = function;
	return function;
}

static struct function *find_function(struct functions *functions, u32 block)
{
	struct place place = place_in_extent(functions, block);
	u64 key[] = { (size_t)place.symbol, place.named ? 0 : place.offset };
	void **slot = table_slot(&functions->by_place, key, sizeof(key));

	if (!*slot)
		*slot = add_function(functions, block);
	return *slot;
}

struct function *function_at(struct functions *functions, u32 block)
{
	struct function *function = vec_slot(&functions->by_block, block)->function;

	if (!function) {
		function = find_function(functions, block);
		functions->by_block.items[block].function = function;
	}
	return function;
}

struct function *function_around(struct functions *functions, u32 block)
{
	return place_in_extent(functions, block).named ? function_at(functions, block) : NULL;
}

struct function *guest_function(struct functions *functions, const struct function *host)
{
	struct code_file *file;

	if (functions->guest)
		return functions->guest;
	file = code_file_in_memory("[" NOTE_GUEST "]", NULL, 0);
	functions->guest = xcalloc(1, sizeof(struct function));
	*functions->guest = (struct function){
		.role = ROLE_GUEST,
		.in_kernel = host->in_kernel,
		.id = functions->all.count,
		.block = host->block,
		.place.symbol = &file->whole,
		.extent = &file->whole,
		.file = file,
		.name = xstrdup(file->path),
	};
	return *vec_push(&functions->all) = functions->guest;
}

void functions_suggest(const struct functions *functions, const char *wanted)
{
	__autofree char *list = NULL;
	int count = 0;

	vec_for_each(function, &functions->all) {
		if ((*function)->wanted && has_no_frame(*function)) {
			notice("'%s' counts as part of the function that runs it; name that one",
			       (*function)->name);
			return;
		}
		if (count < MAX_SUGGESTIONS && strcasestr((*function)->name, wanted))
			xappendf(&list, "%s'%s'", count++ ? ", " : "", (*function)->name);
	}
	/* An inlined function may be listed already, if it had a frame or has code of its own too. */
	for (size_t i = 0; functions->inlined && i < functions->inlined->functions.count; i++) {
		const struct symbol *symbol = &functions->inlined->functions.items[i]->symbol;
		const char *name = symbol->name;
		__autofree char *quoted = xasprintf("'%s'", name);

		/* The wanted function itself is here if it ran only outside the filters. */
		if (symbol_match(symbol, wanted))
			continue;
		if (count < MAX_SUGGESTIONS && strcasestr(name, wanted) &&
		    !strstr(list ?: "", quoted))
			xappendf(&list, "%s%s", count++ ? ", " : "", quoted);
	}
	if (list)
		notice("no function '%s' ran; these did: %s", wanted, list);
	else
		notice("no function '%s' ran, or it was inlined without -g; 'spt report --inline' lists those that did",
		       wanted);
}

void functions_free(struct functions *functions)
{
	if (functions->guest)
		code_file_free(functions->guest->file);
	vec_for_each(function, &functions->all) {
		free((*function)->name);
		free(*function);
	}
	vec_free(&functions->all);
	vec_free(&functions->by_block);
	table_free(&functions->by_place, NULL);
	unwind_tables_free(&functions->tables);
	names_free(&functions->names);
}
