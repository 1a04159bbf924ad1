/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What an x86 instruction means to a trace encoder. The decoder asks Zydis instead, so that a
 * mistake here cannot cancel out.
 */
#ifndef SPT_RECORD_EMULATOR_X86_BRANCH_H
#define SPT_RECORD_EMULATOR_X86_BRANCH_H

#include "lib/base/util.h"

enum x86_branch_kind {
	X86_NOT_BRANCH,
	X86_CONDITIONAL,
	X86_JUMP,
	X86_CALL,
	X86_INDIRECT_JUMP,
	X86_INDIRECT_CALL,
	X86_RETURN,
	X86_SYSCALL, /* SYSCALL and SYSENTER */
	X86_FAR,     /* the other far jumps, calls and returns */
	X86_SOFTWARE_INTERRUPT,
	X86_REPEATED_STRING, /* no branch, but QEMU runs it as a jump to itself */
};

/* Other things that trace hardware takes note of. */
enum x86_effect {
	X86_NO_EFFECT,
	X86_WRITES_CR3,
	X86_HALTS,
	X86_FENCES, /* SFENCE and MFENCE */
};

struct x86_branch {
	enum x86_branch_kind kind;
	s32 displacement; /* of a conditional, jump or call, from the next instruction */
	enum x86_effect effect;
};

/* @bytes holds exactly one instruction. */
struct x86_branch x86_classify(const u8 *bytes, size_t length);

#endif
