// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/build-id.h"
#include "lib/base/elf-file.h"

#define MAX_NOTES_SIZE	  4096
#define MAX_BUILD_ID_SIZE 64

char *build_id_text(const void *id, size_t size)
{
	char *hex = xcalloc(2 * size + 1, 1);

	for (size_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", ((const u8 *)id)[i]);
	return hex;
}

char *elf_build_id(Elf *elf)
{
	const void *id;
	ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;

	return length > 0 && length <= MAX_BUILD_ID_SIZE ? build_id_text(id, length) : NULL;
}

char *build_id_of(const void *bytes, size_t size)
{
	__autoelf Elf *elf = elf_from_memory(&(struct mapped_file){ bytes, size });

	return elf_build_id(elf);
}

char *build_id_of_file(const char *path)
{
	__cleanup(unmap_file) struct mapped_file file = {};

	return map_file(AT_FDCWD, path, 0, &file) ? NULL : build_id_of(file.data, file.size);
}

static size_t note_words(u32 size)
{
	return ((size_t)size + sizeof(u32) - 1) / sizeof(u32);
}

char *read_build_id_note(const char *path)
{
	__autofclose FILE *file = fopen(path, "re");
	u32 words[MAX_NOTES_SIZE / sizeof(u32)];
	size_t count = file ? fread(words, sizeof(u32), ARRAY_SIZE(words), file) : 0;

	for (size_t at = 0, name; (name = at + note_words(sizeof(Elf32_Nhdr))) < count;) {
		const Elf32_Nhdr *note = (const void *)(words + at);
		size_t value = name + note_words(note->n_namesz);

		at = value + note_words(note->n_descsz);
		if (at <= count && note->n_type == NT_GNU_BUILD_ID &&
		    !memcmp(words + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)))
			return build_id_text(words + value, note->n_descsz);
	}
	return NULL;
}

char *module_build_id(const char *name)
{
	__autofree char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);

	return read_build_id_note(path);
}
