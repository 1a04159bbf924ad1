// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/public/interface.h"

#include <string.h>

struct qemu_plugin_register *interface_find_register(const char *name)
{
	struct qemu_register_list *list = qemu_plugin_get_registers();
	struct qemu_plugin_register *handle = NULL;

	for (unsigned int i = 0; !handle && i < list->count; i++) {
		if (!strcmp(list->items[i].name, name))
			handle = list->items[i].handle;
	}
	g_array_free(list, 1);
	return handle;
}

bool interface_read_register(struct qemu_plugin_register *handle, uint64_t *value)
{
	struct byte_array *bytes = g_byte_array_new();
	bool is_read;

	qemu_plugin_read_register(handle, bytes);
	is_read = bytes->length == sizeof(*value);
	if (is_read)
		memcpy(value, bytes->data, sizeof(*value));
	g_byte_array_free(bytes, 1);
	return is_read;
}

bool interface_read_memory(uint64_t address, void *to, size_t size)
{
	struct byte_array *bytes = g_byte_array_new();
	bool is_read = qemu_plugin_read_memory_vaddr(address, bytes, size);

	if (is_read)
		memcpy(to, bytes->data, size);
	g_byte_array_free(bytes, 1);
	return is_read;
}
