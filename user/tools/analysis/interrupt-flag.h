/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the instructions of a block of x86 code do to the interrupt flag. */
#ifndef SPT_TOOLS_ANALYSIS_INTERRUPT_FLAG_H
#define SPT_TOOLS_ANALYSIS_INTERRUPT_FLAG_H

#include "lib/stack/stack.h"

enum flag_effect {
	FLAG_CLEARED, /* CLI */
	FLAG_SET,     /* STI, or a return from a system call */
	FLAG_PUSHED,  /* PUSHF, unless the next instruction takes the value off the stack */
	FLAG_POPPED,
	FLAG_RESTORED, /* by the return from an interrupt */
	/* HLT, MWAIT or a VM entry. An interrupt ends these even if the flag is clear. */
	FLAG_IGNORED,
};

struct flag_instruction {
	u16 offset; /* in its block */
	u8 index;
	u8 effect;
};

struct flag_block {
	bool is_known;
	bool in_kernel; /* other code cannot change the flag, and has no instructions here */
	u8 count;
	u32 first; /* in flag_code.instructions */
};

/* All zeroes to begin with. */
struct flag_code {
	VEC(struct flag_block) by_block;
	VEC(struct flag_instruction) instructions;
};

struct flag_block flag_block_of(struct flag_code *code, struct stacks *stacks,
				const struct space *space, const struct step *step);
void flag_code_free(struct flag_code *code);

#endif
