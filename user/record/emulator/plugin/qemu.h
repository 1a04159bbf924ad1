/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What all versions of QEMU's plugin interface have in common. Debian 12 ships no header for it. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_QEMU_H
#define SPT_RECORD_EMULATOR_PLUGIN_QEMU_H

#include <stddef.h>
#include <stdint.h>

#define QEMU_EXPORT		      __attribute__((visibility("default")))
#define QEMU_CALLBACK_NO_REGISTERS    0
#define QEMU_CALLBACK_READS_REGISTERS 1
#define QEMU_PAGE_SIZE		      4096

/* Not every QEMU has this symbol, and the plugin loads without it. */
#define QEMU_OPTIONAL __attribute__((weak))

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
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *insn);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t id, void *data),
				    void *data);

/* From GLib, which QEMU has loaded. */

struct byte_array {
	uint8_t *data;
	unsigned int length;
};

struct byte_array *g_byte_array_new(void);
uint8_t *g_byte_array_free(struct byte_array *array, int free_data);

#endif
