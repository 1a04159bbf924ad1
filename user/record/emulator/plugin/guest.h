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
	SYSCALL_EXECVEAT,
	SYSCALL_MMAP,
	SYSCALL_MUNMAP,
	SYSCALL_MREMAP,
	SYSCALL_MPROTECT,
	SYSCALL_SET_NAME,
	SYSCALL_SIGACTION,
	SYSCALL_SIGRETURN,
	SYSCALL_WAIT4,
	SYSCALL_EXIT_GROUP,
};

struct guest_call {
	enum guest_syscall kind;
	uint64_t arguments[5];
};

/* Linux's frame for a signal, which lies at the stack pointer when the handler begins. */
struct guest_signal_frame {
	/* Where the ucontext is in the frame. */
	unsigned int context;
	/* Where the interrupted registers are in the ucontext. */
	unsigned int pc, sp, link;
};

struct guest_instruction {
	enum run_end end;
	/* Of a direct branch. */
	uint64_t target;
};

struct guest {
	const char *qemu_target;
	/* As gdb names them. @link_name is NULL where a call pushes its return address. */
	const char *pc_name, *sp_name, *link_name;
	struct guest_signal_frame signal_frame;
	/* QEMU 7.2's function that reads a register for gdb, and gdb's number for the program counter. */
	const char *register_reader;
	int pc_register;
	unsigned int max_instruction_bytes;
	/* @before is the instruction that runs just before, or NULL if that is not known. */
	struct guest_instruction (*classify)(const uint8_t *bytes, size_t size, uint64_t address,
					     const uint8_t *before);
	/* Not the C library's numbers: the host may be of another architecture. -1 for none. */
	struct {
		int mmap, mremap, clone, fork, vfork, execve, prctl, wait4, exit_group, mprotect;
		int munmap, execveat, rt_sigaction, rt_sigreturn;
	} syscalls;
};

/* The numbers that Linux's newer architectures share. */
#define GENERIC_SYSCALLS                                                                          \
	{                                                                                         \
		.mmap = 222, .mremap = 216, .clone = 220, .fork = -1, .vfork = -1, .execve = 221, \
		.prctl = 167, .wait4 = 260, .exit_group = 94, .mprotect = 226, .munmap = 215,     \
		.execveat = 281, .rt_sigaction = 134, .rt_sigreturn = 139                         \
	}

extern const struct guest guest_x86_64, guest_riscv64, guest_aarch64;

/*
 * Carries out the program's execve() or execveat() by starting a new emulator. Returns if the exec
 * must fail or cannot be traced; QEMU then passes it to the kernel.
 */
void exec_under_emulator(const struct channel *channel, const struct guest_call *call);

/* Trees whose items begin with a struct address_range, of which no two overlap. NULL is empty. */

/* NULL if no item holds @address. */
void *ranges_find(void *const *tree, uint64_t address);
/* Adds a copy of @item, and returns it. */
void *ranges_add(void **tree, const void *item, size_t size);
/* Frees each item that overlaps @range. */
void ranges_remove(void **tree, struct address_range range);

#endif
