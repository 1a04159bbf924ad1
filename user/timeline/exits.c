// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "timeline/exits.h"

static enum stack_effect effect_of(const struct block *block, const struct region *region)
{
	return isa_stack_effect(block->mode, region_bytes(region) + block->offset,
				min((u32)block->size, region->size - block->offset));
}

static enum exit_kind find_exit(struct functions *functions, u32 id)
{
	const struct graph *graph = functions->names.graph;
	const struct block *block = &graph->blocks[id];
	bool calls = block->kind == BRANCH_CALL || block->kind == BRANCH_INDIRECT_CALL;
	const struct function *function;
	const struct region *region;
	enum role role;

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
	if (calls)
		return role == ROLE_GO_LEAVE && effect_of(block, region) == STACK_REPLACED ?
			       EXIT_GO_LEAVE :
			       EXIT_PLAIN;
	switch (effect_of(block, region)) {
	case STACK_REPLACED:
		return role == ROLE_GO_ENTER ? EXIT_GO_ENTER : EXIT_NONLOCAL;
	case STACK_RETURN_REPLACED:
		return EXIT_RETPOLINE;
	case STACK_RETURN_DROPPED:
		return EXIT_RETURN_THUNK;
	default:
		/* These may have set the stack pointer a few blocks earlier. */
		return role == ROLE_LONGJMP ? EXIT_NONLOCAL : EXIT_PLAIN;
	}
}

enum exit_kind examine_exit(struct functions *functions, u32 block)
{
	enum exit_kind exit = find_exit(functions, block);

	vec_slot(&functions->by_block, block)->exit = exit;
	return exit;
}
