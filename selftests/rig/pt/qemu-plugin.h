/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The part of QEMU's plugin interface, version 1, that the model uses. */
#ifndef RIG_PT_QEMU_PLUGIN_H
#define RIG_PT_QEMU_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#define QEMU_EXPORT		   __attribute__((visibility("default")))
#define QEMU_CALLBACK_NO_REGISTERS 0

struct qemu_info;
struct qemu_plugin_tb;
struct qemu_plugin_insn;

typedef void qemu_translate_fn(uint64_t id, struct qemu_plugin_tb *block);
typedef void qemu_execute_fn(unsigned int vcpu, void *data);

QEMU_EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc,
				    char **argv);

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, qemu_translate_fn *callback);
void qemu_plugin_register_vcpu_insn_exec_cb(struct qemu_plugin_insn *insn,
					    qemu_execute_fn *callback, int flags, void *data);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *block, size_t index);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *insn);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);

void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, qemu_execute_fn *callback,
					  int flags, void *data);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*callback)(uint64_t id, void *data),
				    void *data);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *block);

#endif
