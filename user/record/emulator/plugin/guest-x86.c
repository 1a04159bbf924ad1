// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/guest.h"
#include "record/emulator/x86-branch.h"

static struct guest_instruction classify(const uint8_t *bytes, size_t size, uint64_t address,
					 const uint8_t *before)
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

const struct guest guest_x86_64 = {
	.qemu_target = "x86_64",
	.pc_name = "rip",
	.sp_name = "rsp",
	.signal_frame = { .context = 8, .pc = 168, .sp = 160 },
	.register_reader = "x86_cpu_gdb_read_register",
	.pc_register = 16,
	.max_instruction_bytes = 15,
	.classify = classify,
	.syscalls = { .mmap = 9,
		      .mremap = 25,
		      .clone = 56,
		      .fork = 57,
		      .vfork = 58,
		      .execve = 59,
		      .prctl = 157,
		      .wait4 = 61,
		      .exit_group = 231,
		      .mprotect = 10,
		      .munmap = 11,
		      .execveat = 322,
		      .rt_sigaction = 13,
		      .rt_sigreturn = 15 },
};
