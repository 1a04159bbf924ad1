/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Version 1 of the plugin interface cannot read a register or the program's memory. Debian's build
 * of QEMU 7.2 exports these internals.
 */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_INTERNALS_H
#define SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_INTERNALS_H

#include <stdbool.h>
#include <string.h>

#include "record/emulator/plugin/qemu.h"

/* This one is public, but later versions gave it other arguments. */
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);

#define QEMU_PAGE_READ	1
#define QEMU_PAGE_WRITE 2
#define QEMU_PAGE_EXEC	4
/* The program may write there, even if QEMU write-protects the page to detect code changes. */
#define QEMU_PAGE_WRITE_ORIGINAL 0x10

struct qemu_cpu;

typedef int qemu_read_register_fn(struct qemu_cpu *cpu, struct byte_array *value, int number);

QEMU_OPTIONAL extern __thread struct qemu_cpu *thread_cpu;
QEMU_OPTIONAL extern uintptr_t guest_base;
/* The signal return trampoline, if the architecture's kernel provides one; else 0. */
QEMU_OPTIONAL extern uint64_t default_rt_sigreturn;

QEMU_OPTIONAL struct qemu_cpu *qemu_get_cpu(int index);
QEMU_OPTIONAL void qemu_plugin_vcpu_exit_hook(struct qemu_cpu *cpu);
QEMU_OPTIONAL int page_get_flags(uint64_t address);
/* Held during translation, recursive, and safe across fork(). */
QEMU_OPTIONAL void mmap_lock(void);
QEMU_OPTIONAL void mmap_unlock(void);

/* A 64-bit register of the calling thread, by gdb's number for it. */
static inline uint64_t qemu_register(qemu_read_register_fn *read, int number)
{
	struct byte_array *bytes = g_byte_array_new();
	uint64_t value = 0;

	if (read(thread_cpu, bytes, number) == sizeof(value))
		memcpy(&value, bytes->data, sizeof(value));
	g_byte_array_free(bytes, 1);
	return value;
}

/* Sends QEMU's own calls of the library function @name to @replacement. False if it has none. */
bool import_redirect(const char *name, void *replacement);

/*
 * QEMU 7.2 starts an x86-64 signal handler with its stack eight bytes off the alignment that
 * compilers rely on. A handler then crashes at its first aligned store, as does pthread_cancel().
 */

/* From now on, each frame is moved to where Linux would put it. */
bool signal_frames_align(void);

/*
 * In the child of a fork, QEMU 7.2 keeps the parent's other threads in the table of its plugin
 * core, and aborts as soon as the child starts a thread of its own. This takes them out.
 */
void vcpus_watch(uint64_t plugin_id);
void vcpus_forget_others(void);

#endif
