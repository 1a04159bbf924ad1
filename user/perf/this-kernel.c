// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/build-id.h"
#include "base/text.h"
#include "perf/this-kernel.h"

#define MAX_NOTES_SIZE 4096
/* Only variables of each CPU come before the text. */
#define MAX_LINES 20000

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

u64 find_kernel_symbol(const char *kallsyms, const char *name)
{
	__autofclose FILE *file = fopen(kallsyms, "re");
	__autofree char *line = NULL;
	size_t size = 0;

	for (int i = 0; file && i < MAX_LINES && getline(&line, &size, file) > 0; i++) {
		const char *space = strrchr(trim(line), ' ');

		if (space && !strcmp(space + 1, name))
			return strtoull(line, NULL, 16);
	}
	return 0;
}
