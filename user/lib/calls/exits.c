// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/calls/exits.h"

/*
 * Instructions can be decoded reliably only from the start of their function. Functions that switch
 * stacks are short, so longer searches are not worth their cost.
 */
#define MAX_SEARCHED_SIZE 512

static enum stack_effect effect_of(const struct block *block, const struct region *region)
{
	return isa_stack_effect(block->mode, region_bytes(region) + block->offset,
				min((u32)block->size, region->size - block->offset));
}

/*
 * Whether an earlier block of the function loads the stack pointer. V8 has a conditional branch
 * between that load and its jump to an exception handler, and a sync point or an interrupt can
 * split any block.
 */
static bool follows_load(struct functions *functions, u32 id, const struct region *region)
{
	const struct block *block = &functions->names.graph->blocks[id];
	struct place place = place_in_extent(functions, id);

	return block->kind != BRANCH_RETURN && place.named &&
	       place.offset <= min(block->offset, (u32)MAX_SEARCHED_SIZE) &&
	       block->size <= region->size - block->offset &&
	       isa_stack_effect(block->mode, region_bytes(region) + block->offset - place.offset,
				place.offset + block->size) == STACK_LOADED;
}

static enum exit_kind find_exit(struct functions *functions, u32 id)
{
	const struct graph *graph = functions->names.graph;
	const struct block *block = &graph->blocks[id];
	bool calls = block->kind == BRANCH_CALL || block->kind == BRANCH_INDIRECT_CALL;
	const struct function *function;
	const struct region *region;
	enum stack_effect effect;
	enum role role;
	bool jumps_far;

	if (!calls && block->kind != BRANCH_RETURN && block->kind != BRANCH_INDIRECT_JUMP)
		return EXIT_PLAIN;
	/* The kernel switches stacks too, but always comes back to the frames that it left. */
	region = image_region(graph->image, block->region);
	if (region->overlay)
		return EXIT_PLAIN;
	function = function_around(functions, id);
	role = function ? function->role : ROLE_PLAIN;
	if ((role == ROLE_GO_LEAVE || role == ROLE_GO_ENTER) && !code_file_is_go(region->file))
		role = ROLE_PLAIN;
	if (calls && role != ROLE_GO_LEAVE)
		return EXIT_PLAIN;
	jumps_far = role == ROLE_LONGJMP || role == ROLE_CONTEXT;
	effect = follows_load(functions, id, region) ? STACK_LOADED : effect_of(block, region);
	if (calls)
		return effect != STACK_KEPT ? EXIT_GO_LEAVE : EXIT_PLAIN;
	switch (effect) {
	case STACK_LOADED:
		if (role == ROLE_GO_ENTER)
			return EXIT_GO_ENTER;
		return block->kind == BRANCH_RETURN || jumps_far ? EXIT_NONLOCAL : EXIT_LOADED_JUMP;
	case STACK_COPIED:
		return EXIT_NONLOCAL;
	case STACK_RETURN_REPLACED:
		return EXIT_RETPOLINE;
	case STACK_RETURN_DROPPED:
		return EXIT_RETURN_THUNK;
	default:
		/* longjmp() and the like may have set the stack pointer a few blocks earlier. */
		return jumps_far ? EXIT_NONLOCAL : EXIT_PLAIN;
	}
}

enum exit_kind examine_exit(struct functions *functions, u32 block)
{
	enum exit_kind exit = find_exit(functions, block);

	vec_slot(&functions->by_block, block)->exit = exit;
	return exit;
}
