// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>

#include "base/alloc.h"
#include "base/build-id.h"

#define MAX_BUILD_ID_SIZE 64

char *build_id_text(const void *id, size_t size)
{
	char *hex = xcalloc(2 * size + 1, 1);

	for (size_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", ((const u8 *)id)[i]);
	return hex;
}

char *build_id_of(const void *bytes, size_t size)
{
	const void *id;
	char *hex = NULL;
	ssize_t length;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_memory((char *)bytes, size);
	length = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
	if (length > 0 && length <= MAX_BUILD_ID_SIZE)
		hex = build_id_text(id, length);
	elf_end(elf);
	return hex;
}
