// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>
#include <string.h>

#include "base/message.h"
#include "base/text.h"
#include "timeline/functions.h"
#include "timeline/long-jumps.h"

#define MAX_SUGGESTIONS 5
#define TRACER_PATH	"[simple_pt]"

/* The first that matches holds. */
static const struct {
	const char *pattern;
	enum role role;
} roles[] = {
	{ "*setjmp", ROLE_SETJMP },
	{ "*setjmp@plt", ROLE_SETJMP },
	{ "getcontext*", ROLE_SETJMP },
	{ "*@plt", ROLE_STUB },
	{ "_dl_runtime_resolve*", ROLE_STUB },
	{ "*.cold*", ROLE_FRAGMENT },
	{ "__x86_indirect_*thunk*", ROLE_THUNK },
	{ "*_return_thunk", ROLE_THUNK },
	{ "srso_*safe_ret", ROLE_THUNK },
	{ "__llvm_retpoline_*", ROLE_THUNK },
	{ "__SCT__*", ROLE_THUNK },
	{ "_Unwind_*", ROLE_UNWINDER },
	{ "*longjmp*", ROLE_LONGJMP },
};

static enum role role_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (!fnmatch(roles[i].pattern, name, 0))
			return roles[i].role;
	return ROLE_PLAIN;
}

static struct function *add_function(struct functions *functions, struct place place, u32 block)
{
	const struct graph *graph = functions->names.graph;
	const struct region *region = image_region(graph->image, graph->blocks[block].region);
	struct function *function = xcalloc(1, sizeof(*function));

	function->id = functions->all.count;
	function->block = block;
	function->place = place;
	function->file = region->file;
	function->in_kernel = region->overlay == &graph->image->kernel;
	function->name = place.offset ? xasprintf("%s+0x%llx", place.symbol->name, place.offset) :
					xstrdup(place.symbol->name);
	if (place.named)
		function->role = role_of(function->name);
	else if (is_unnamed_setjmp(graph, block))
		function->role = ROLE_SETJMP;
	if (!strcmp(region->file->path, TRACER_PATH))
		function->role = ROLE_TRACER;
	function->wanted = selects_function(functions->selection, function->name, place.symbol);
	*vec_push(&functions->all) = function;
	return function;
}

static struct function *find_function(struct functions *functions, u32 block)
{
	struct place place = place_in_block(&functions->names, block, 0);
	u64 key[2];
	void **slot;

	if (place.named)
		place.offset = 0;
	key[0] = (size_t)place.symbol;
	key[1] = place.offset;
	slot = table_slot(&functions->by_place, key, sizeof(key));
	if (!*slot)
		*slot = add_function(functions, place, block);
	return *slot;
}

struct function *function_at(struct functions *functions, u32 block)
{
	struct function **known = vec_slot(&functions->by_block, block);

	if (!*known)
		*known = find_function(functions, block);
	return *known;
}

bool is_fragment_of(const struct function *fragment, const struct function *function)
{
	const char *rest;

	if (fragment->role != ROLE_FRAGMENT || !has_prefix(fragment->name, function->name))
		return false;
	rest = fragment->name + strlen(function->name);
	return has_prefix(rest, ".cold") || has_prefix(rest, " [clone .cold");
}

void functions_suggest(const struct functions *functions, const char *wanted)
{
	__autofree char *list = NULL;
	int count = 0;

	vec_for_each(function, &functions->all) {
		if ((*function)->wanted &&
		    ((*function)->role == ROLE_THUNK || (*function)->role == ROLE_FRAGMENT)) {
			notice("'%s' counts as part of the function that runs it; name that one",
			       (*function)->name);
			return;
		}
		if (count < MAX_SUGGESTIONS && strcasestr((*function)->name, wanted))
			xappendf(&list, "%s'%s'", count++ ? ", " : "", (*function)->name);
	}
	if (list)
		notice("no function '%s' ran; these did: %s", wanted, list);
	else
		notice("no function '%s' ran, or it was inlined; 'spt report' lists those that did",
		       wanted);
}

void functions_free(struct functions *functions)
{
	vec_for_each(function, &functions->all) {
		free((*function)->name);
		free(*function);
	}
	vec_free(&functions->all);
	vec_free(&functions->by_block);
	table_free(&functions->by_place, NULL);
	names_free(&functions->names);
}
