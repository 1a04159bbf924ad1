// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Every way in which RISC-V code passes control on, in an order that SEED decides. It needs no C
 * library, so it also builds for RV32. ntrace-encode finds its way to the SRET by itself.
 */
#include "../bare.h"

void _start(void), far_call(void), absolute_call(void), long_block(void), swap(void);
void skip_return(void), through_other_link(void), system_call(long number);

asm(".pushsection .text\n"
    ".option push; .option norelax\n"
    "leaf: ret\n"
    "far_call: mv t2, ra; call leaf; mv ra, t2; tail leaf\n"
    "absolute_call: mv t2, ra; lui ra, %hi(leaf); jalr ra, %lo(leaf)(ra); mv ra, t2\n"
    "lui t1, %hi(leaf); jr %lo(leaf)(t1)\n"
    /* A decoder's block ends between the two halves of this jump. */
    "long_block: .rept 254; nop; .endr; tail leaf\n"
    "swap: mv t2, ra; jal ra, 1f; jalr ra, t0; jr t2; 1: jalr t0, ra; ret\n"
    "skip_return: jal t0, 1f; c.unimp; ret; 1: addi t0, t0, 2; jr t0\n"
    "through_other_link: jal t1, 1f; ret; 1: jalr t3, t1\n"
    "system_call: mv a7, a0; li a0, 0; ecall; ret\n"
    "sret\n"
    ".option pop; .popsection");

static noinline void nothing(void)
{
	sink = 0;
}

static noinline void play(unsigned int scene)
{
	static void (*const volatile steps[])(void) = { far_call,    absolute_call,	 swap,
							skip_return, through_other_link, nothing };

	switch (scene) {
	case 0:
		descend(next_random(40));
		break;
	case 1:
		for (unsigned int i = next_random(150); i; i--)
			sink = i;
		break;
	case 2:
		for (unsigned int i = next_random(40); i; i--)
			if (i % 2)
				sink = i;
		break;
	case 3:
		/* The same message again and again, if returns are implicit. */
		for (unsigned int i = next_random(12); i; i--)
			steps[5]();
		break;
	case 4:
		system_call(SYS_GETPID);
		break;
	case 5:
		long_block();
		break;
	default:
		steps[scene - 6]();
	}
}

void _start(void)
{
	for (unsigned int i = 0; i < ROUNDS; i++)
		play(i < 12 ? i : next_random(12));
	system_call(SYS_EXIT);
}
