/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the plugin must know of the emulated architecture. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_GUEST_H
#define SPT_RECORD_EMULATOR_PLUGIN_GUEST_H

#include "record/emulator/channel.h"

/* The system calls that the plugin acts on. */
enum guest_syscall {
	SYSCALL_OTHER,
	/* Any call that makes a process, but not one that makes a thread. */
	SYSCALL_FORK,
	SYSCALL_EXECVE,
	SYSCALL_MMAP,
	SYSCALL_MREMAP,
	SYSCALL_MPROTECT,
	SYSCALL_SET_NAME,
	SYSCALL_WAIT4,
	SYSCALL_EXIT_GROUP,
};

struct guest_instruction {
	enum run_end end;
	/* Of a direct branch. */
	uint64_t target;
};

struct guest {
	const char *qemu_target;
	/* QEMU's function that reads a register for gdb, and gdb's number for the program counter. */
	const char *register_reader;
	int pc_register;
	unsigned int max_instruction_bytes;
	/* @before is the instruction that runs just before, or NULL if that is not known. */
	struct guest_instruction (*classify)(const uint8_t *bytes, size_t size, uint64_t address,
					     const uint8_t *before);
	/* Not the C library's numbers: the host may be of another architecture. -1 for none. */
	struct {
		int mmap, mremap, clone, fork, vfork, execve, prctl, wait4, exit_group, mprotect;
	} syscalls;
};

/* The numbers that Linux's newer architectures share. */
#define GENERIC_SYSCALLS                                                                          \
	{                                                                                         \
		.mmap = 222, .mremap = 216, .clone = 220, .fork = -1, .vfork = -1, .execve = 221, \
		.prctl = 167, .wait4 = 260, .exit_group = 94, .mprotect = 226                     \
	}

extern const struct guest guest_x86_64, guest_riscv64, guest_aarch64;

#endif
