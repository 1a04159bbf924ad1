/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the plugin calls in qemu-user 7.2. Debian ships no header for it. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_QEMU_H
#define SPT_RECORD_EMULATOR_PLUGIN_QEMU_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The plugin interface, version 1. */

#define QEMU_EXPORT		   __attribute__((visibility("default")))
#define QEMU_CALLBACK_NO_REGISTERS 0

struct qemu_plugin_tb;
struct qemu_plugin_insn;

/* Only the first member is declared. */
struct qemu_info {
	const char *target_name;
};

typedef void qemu_translate_fn(uint64_t id, struct qemu_plugin_tb *block);
typedef void qemu_vcpu_fn(uint64_t id, unsigned int vcpu);
typedef void qemu_execute_fn(unsigned int vcpu, void *data);
typedef void qemu_syscall_fn(uint64_t id, unsigned int vcpu, int64_t number, uint64_t a1,
			     uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6,
			     uint64_t a7, uint64_t a8);
typedef void qemu_syscall_done_fn(uint64_t id, unsigned int vcpu, int64_t number, int64_t result);

QEMU_EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc,
				    char **argv);

void qemu_plugin_register_vcpu_init_cb(uint64_t id, qemu_vcpu_fn *callback);
void qemu_plugin_register_vcpu_exit_cb(uint64_t id, qemu_vcpu_fn *callback);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, qemu_translate_fn *callback);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, qemu_syscall_fn *callback);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, qemu_syscall_done_fn *callback);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn,
					    qemu_execute_fn *callback, int flags, void *data);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *block, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);

/*
 * The plugin interface cannot read a register or the program's memory. Debian's build exports these
 * internals; a build that does not refuses to load the plugin and names the missing symbol.
 */

#define QEMU_PAGE_SIZE	4096
#define QEMU_PAGE_READ	1
#define QEMU_PAGE_WRITE 2
#define QEMU_PAGE_EXEC	4
/* The program may write there, even if QEMU write-protects the page to detect code changes. */
#define QEMU_PAGE_WRITE_ORIGINAL 0x10

struct qemu_cpu;

/* GLib's GByteArray. */
struct byte_array {
	uint8_t *data;
	unsigned int length;
};

typedef int qemu_read_register_fn(struct qemu_cpu *cpu, struct byte_array *value, int number);

extern __thread struct qemu_cpu *thread_cpu;
extern uintptr_t guest_base;
extern char *exec_path;
/* The signal return trampoline, if the architecture's kernel provides one; else 0. */
extern uint64_t default_rt_sigreturn;

struct qemu_cpu *qemu_get_cpu(int index);
void qemu_plugin_vcpu_exit_hook(struct qemu_cpu *cpu);
int page_get_flags(uint64_t address);
/* Negative if the string is not all readable. */
long target_strlen(uint64_t address);
/* Held during translation, recursive, and safe across fork(). */
void mmap_lock(void);
void mmap_unlock(void);
struct byte_array *g_byte_array_new(void);
uint8_t *g_byte_array_free(struct byte_array *array, int free_data);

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

#endif
