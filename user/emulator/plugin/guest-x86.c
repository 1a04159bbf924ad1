// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>
#include <sys/prctl.h>

#include "emulator/plugin/guest.h"
#include "emulator/x86-branch.h"

/* Not the C library's numbers: the host may be of another architecture. */
enum {
	X86_64_MMAP = 9,
	X86_64_MREMAP = 25,
	X86_64_CLONE = 56,
	X86_64_FORK = 57,
	X86_64_VFORK = 58,
	X86_64_EXECVE = 59,
	X86_64_PRCTL = 157,
};

static struct guest_instruction classify(const uint8_t *bytes, size_t size, uint64_t address)
{
	static const enum run_end ends[] = {
		[X86_NOT_BRANCH] = RUN_FALLS_THROUGH,
		[X86_CONDITIONAL] = RUN_CONDITIONAL,
		[X86_JUMP] = RUN_JUMP,
		[X86_CALL] = RUN_CALL,
		[X86_INDIRECT_JUMP] = RUN_INDIRECT_JUMP,
		[X86_INDIRECT_CALL] = RUN_INDIRECT_CALL,
		[X86_RETURN] = RUN_RETURN,
		[X86_SYSCALL] = RUN_FAR,
		[X86_FAR] = RUN_FAR,
		[X86_SOFTWARE_INTERRUPT] = RUN_TRAP,
		[X86_REPEATED_STRING] = RUN_REPEAT,
	};
	struct x86_branch branch = x86_classify(bytes, size);

	return (struct guest_instruction){ ends[branch.kind],
					   address + size + branch.displacement };
}

static enum guest_syscall identify_syscall(int64_t number, uint64_t first_argument)
{
	switch (number) {
	case X86_64_MMAP:
		return SYSCALL_MMAP;
	case X86_64_MREMAP:
		return SYSCALL_MREMAP;
	case X86_64_CLONE:
		return first_argument & CLONE_THREAD ? SYSCALL_OTHER : SYSCALL_FORK;
	case X86_64_FORK:
	case X86_64_VFORK:
		return SYSCALL_FORK;
	case X86_64_EXECVE:
		return SYSCALL_EXECVE;
	case X86_64_PRCTL:
		return first_argument == PR_SET_NAME ? SYSCALL_SET_NAME : SYSCALL_OTHER;
	default:
		return SYSCALL_OTHER;
	}
}

const struct guest guest_x86_64 = {
	.qemu_target = "x86_64",
	.register_reader = "x86_cpu_gdb_read_register",
	.pc_register = 16,
	.max_instruction_bytes = 15,
	.classify = classify,
	.identify_syscall = identify_syscall,
};
