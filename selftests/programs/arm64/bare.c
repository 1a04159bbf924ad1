// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Every way in which A64 code passes control on in user mode, in an order that SEED decides. */
#include "../bare.h"

void _start(void), tail_call(void), signed_call(void), long_block(void), barriers(void);
void skip_return(void), test_bits(void), system_call(long number);

asm(".pushsection .text\n"
    ".arch armv8.3-a\n"
    "leaf: ret\n"
    "tail_call: adr x16, leaf; br x16\n"
    "signed_call: paciasp; mov x9, x30; adr x10, leaf; paciza x10; blraaz x10\n"
    "mov x30, x9; retaa\n"
    "long_block: .rept 300; nop; .endr; b leaf\n"
    "barriers: dsb sy; isb; dmb ish; b 1f; 1: ret\n"
    "skip_return: mov x9, x30; bl 1f; udf 0; ret x9; 1: add x30, x30, 4; ret\n"
    "test_bits: mov x0, 5; 1: tbz x0, 0, 2f; nop; 2: sub x0, x0, 1; cbnz x0, 1b; ret\n"
    "system_call: mov x8, x0; mov x0, 0; svc 0; ret\n"
    ".popsection");

static noinline void play(unsigned int scene)
{
	static void (*const volatile steps[])(void) = { tail_call, signed_call, long_block,
							barriers,  skip_return, test_bits };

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
			if (next_random(2))
				sink = i;
		break;
	case 3:
		system_call(SYS_GETPID);
		break;
	default:
		steps[scene - 4]();
	}
}

void _start(void)
{
	for (unsigned int i = 0; i < ROUNDS; i++)
		play(i < 10 ? i : next_random(10));
	system_call(SYS_EXIT);
}
