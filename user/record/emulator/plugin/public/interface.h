/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What version 4 of the plugin interface, that of QEMU 9.2 and 10.0, has beyond qemu.h. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_PUBLIC_INTERFACE_H
#define SPT_RECORD_EMULATOR_PLUGIN_PUBLIC_INTERFACE_H

#include <stdbool.h>

#include "record/emulator/plugin/qemu.h"

struct qemu_plugin_register;

/* A GArray. */
struct qemu_register_list {
	struct {
		struct qemu_plugin_register *handle;
		const char *name, *feature;
	} * items;
	unsigned int count;
};

QEMU_OPTIONAL struct qemu_register_list *qemu_plugin_get_registers(void);
QEMU_OPTIONAL int qemu_plugin_read_register(struct qemu_plugin_register *handle,
					    struct byte_array *to);
QEMU_OPTIONAL bool qemu_plugin_read_memory_vaddr(uint64_t address, struct byte_array *to,
						 size_t size);
/* It has this name here because version 1 has a function of the same name and other arguments. */
size_t qemu_copy_instruction(const struct qemu_plugin_insn *insn, void *to,
			     size_t size) __asm__("qemu_plugin_insn_data");
char *g_array_free(struct qemu_register_list *array, int free_data);

static inline bool qemu_reads_memory(void)
{
	return qemu_plugin_read_memory_vaddr;
}

static inline int qemu_interface_version(void)
{
	return qemu_reads_memory() ? 4 : 1;
}

/* These need a callback that runs on behalf of one of the program's threads. */

/* NULL if there is none of that @name, which is gdb's. */
struct qemu_plugin_register *interface_find_register(const char *name);
/* False if this callback may not read registers. */
bool interface_read_register(struct qemu_plugin_register *handle, uint64_t *value);
/* As a debugger does: it fails only where nothing is mapped. */
bool interface_read_memory(uint64_t address, void *to, size_t size);

#endif
