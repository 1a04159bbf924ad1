/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where no symbol names setjmp(), longjmp() or the unwinder, knows them by their instructions. */
#ifndef SPT_TIMELINE_LONG_JUMPS_H
#define SPT_TIMELINE_LONG_JUMPS_H
#include "timeline/names.h"

/* Whether the function that begins at @block, which has no name, saves what setjmp() saves. */
bool is_unnamed_setjmp(const struct graph *graph, u32 block);
bool examine_jump(struct names *names, u32 block);

/* Whether @block has no name, and ends as a long jump does, or an exception's way to its catch. */
static inline bool is_unnamed_long_jump(struct names *names, u32 block)
{
	return names->graph->blocks[block].kind == BRANCH_INDIRECT_JUMP &&
	       examine_jump(names, block);
}

#endif
