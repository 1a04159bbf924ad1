// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * kallsyms says where the kernel has code, and kcore has the bytes. They are copied into one
 * sparse file, whose offsets count from TEXT_BASE.
 */
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/message.h"
#include "base/text.h"
#include "image/running-kernel.h"

#define KALLSYMS_PATH "/proc/kallsyms"
#define KERNEL_NAME   "[kernel]"
/* x86-64 keeps all kernel code in the top 2 GiB. */
#define TEXT_BASE (-2 * GIB)
/* kallsyms has no sizes. No function is longer than this. */
#define MAX_FUNCTION_SIZE (64 * KIB)

struct kernel {
	int core;
	int copy;
	struct load_segments segments;
	VEC(struct symbol) symbols;
	struct space text;
};

static void kernel_free(struct kernel *kernel)
{
	close_indirect(&kernel->core);
	close_indirect(&kernel->copy);
	vec_for_each(symbol, &kernel->symbols)
		free(symbol->name);
	vec_free(&kernel->symbols);
	vec_free(&kernel->segments.list);
	vec_free(&kernel->text.mappings);
}

static void read_segments(struct kernel *kernel)
{
	GElf_Phdr header;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(kernel->core, ELF_C_READ, NULL);
	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD)
			*vec_push(&kernel->segments.list) =
				(struct load_segment){ header.p_vaddr, header.p_offset,
						       header.p_filesz, true };
	elf_end(elf);
}

static void read_symbols(struct kernel *kernel)
{
	__autofclose FILE *file = fopen(KALLSYMS_PATH, "re");
	__autofree char *line = NULL;
	size_t size;

	while (file && getline(&line, &size, file) > 0) {
		char *rest = line;
		const char *hex = strsep(&rest, " "), *type = strsep(&rest, " ");
		const char *name = strsep(&rest, "\t\n");
		u64 address;

		if (!name || !strchr("tTwW", *type) || !parse_u64(hex, 16, &address) ||
		    address < TEXT_BASE || address > U64_MAX - MAX_FUNCTION_SIZE)
			continue;
		*vec_push(&kernel->symbols) = (struct symbol){
			.offset = address - TEXT_BASE,
			.name = xstrdup(name),
			.rank = strspn(name, "_"),
		};
		space_map(&kernel->text,
			  (struct mapping){ address, address + MAX_FUNCTION_SIZE,
					    address - TEXT_BASE, KERNEL_NAME, NULL, NULL });
	}
}

static int copy_text(const struct kernel *kernel, const struct mapping *text)
{
	vec_for_each(segment, &kernel->segments.list) {
		u64 start = max(text->start, segment->address);
		u64 end = min(text->end, segment->address + segment->size);
		__autofree u8 *bytes = start < end ? xcalloc(end - start, 1) : NULL;

		if (bytes &&
		    (pread(kernel->core, bytes, end - start,
			   (off_t)(segment->offset + start - segment->address)) < 0 ||
		     pwrite(kernel->copy, bytes, end - start, (off_t)(start - TEXT_BASE)) < 0))
			return fail("cannot copy the kernel's code from " KCORE_PATH ": %m");
	}
	return 0;
}

bool image_can_read_running_kernel(void)
{
	__autoclose int core = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);

	return core >= 0;
}

int image_add_running_kernel(struct image *image)
{
	__cleanup(kernel_free) struct kernel kernel = {
		.copy = memfd_create(KERNEL_NAME, MFD_CLOEXEC),
	};
	__autofree char *copy = xasprintf("/proc/self/fd/%d", kernel.copy);
	void **file = table_slot(&image->files, KCORE_PATH, strlen(KCORE_PATH));
	struct code_file *code;

	kernel.core = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);
	if (kernel.core < 0)
		return fail(KCORE_PATH ": %m; it takes root, and a kernel that is not locked down");
	if (*file)
		return 0;
	read_segments(&kernel);
	read_symbols(&kernel);
	if (!kernel.symbols.count)
		return fail(KALLSYMS_PATH " shows no addresses; set kernel.kptr_restrict below 2");
	vec_for_each(text, &kernel.text.mappings)
		if (copy_text(&kernel, text))
			return -1;
	*file = code = code_file_open(AT_FDCWD, copy, 0, KERNEL_NAME);
	if (!code)
		return fail("cannot map a copy of the kernel's code: %m");
	/* The descriptor's number is about to mean something else. */
	code->location[0] = '\0';
	vec_for_each(symbol, &kernel.symbols)
		*vec_push(&code->symbols) = *symbol;
	kernel.symbols.count = 0;
	vec_for_each(text, &kernel.text.mappings) {
		text->file = code;
		space_map(&image->everywhere, *text);
	}
	return 0;
}
