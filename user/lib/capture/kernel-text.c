// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/capture/kernel-text.h"

#define PAGE 4096

static bool read_at(int fd, void *bytes, size_t size, u64 offset)
{
	while (size) {
		ssize_t done = pread(fd, bytes, size, (off_t)offset);

		if (!done)
			errno = ENODATA;
		if (done <= 0)
			return false;
		bytes += done;
		offset += done;
		size -= done;
	}
	return true;
}

/* Reads stop at the segment's end: in a copy of kcore, a function's guessed size may overrun it. */
static bool kcore_read(const struct kernel_memory *memory, u64 address, void *bytes, size_t size)
{
	const struct kcore *kcore = (const struct kcore *)memory;

	vec_for_each(segment, &kcore->segments) {
		u64 offset = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
			return read_at(kcore->fd, bytes, min((u64)size, segment->p_filesz - offset),
				       segment->p_offset + offset);
	}
	errno = ENXIO;
	return false;
}

bool kcore_is_readable(void)
{
	__autoclose int fd = open(KCORE_PATH, O_RDONLY | O_CLOEXEC);

	return fd >= 0;
}

/* libelf is not used, because it would believe the file's apparent size of 128 TiB. */
static bool read_headers(struct kcore *kcore)
{
	Elf64_Ehdr header;

	if (!read_at(kcore->fd, &header, sizeof(header), 0))
		return false;
	errno = ENOEXEC;
	if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
		return false;
	kcore->memory.machine = header.e_machine;
	vec_reserve(&kcore->segments, header.e_phnum);
	kcore->segments.count = header.e_phnum;
	return read_at(kcore->fd, kcore->segments.items, header.e_phnum * sizeof(Elf64_Phdr),
		       header.e_phoff);
}

char *kcore_open(struct kcore *kcore, const char *path)
{
	*kcore = (struct kcore){ .memory.read = kcore_read,
				 .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	kcore->memory.has_its_thunks = !strcmp(path, KCORE_PATH) && running_kernel_has_its_thunks();
	if (kcore->fd >= 0 && read_headers(kcore))
		return NULL;
	if (strcmp(path, KCORE_PATH) != 0)
		return xasprintf("cannot read %s: %m; it should be a copy of " KCORE_PATH, path);
	return xasprintf("cannot read " KCORE_PATH ": %m; that takes root, and a kernel with "
			 "CONFIG_PROC_KCORE that is not in lockdown");
}

void kcore_close(struct kcore *kcore)
{
	close_indirect(&kcore->fd);
	vec_free(&kcore->segments);
}

/* The symbols from @first on that make one stretch of text. */
static size_t count_adjoining(const struct kernel_symbol *first, size_t limit)
{
	size_t count = 1;

	for (; count < limit; count++) {
		const struct kernel_symbol *last = &first[count - 1], *next = &first[count];

		if (strcmp(next->owner, first->owner) != 0 ||
		    next->address - last->address > last->size)
			break;
	}
	return count;
}

/* An unmapped page ends each of the kernel's allocations, and reads as zeroes. */
static void cut_at_guard_page(struct kernel_text *text, u64 last_function)
{
	static const u8 zeroes[PAGE];
	u64 start = text->symbols->address;

	for (size_t at = (last_function | (PAGE - 1)) + 1 - start; at < text->size; at += PAGE)
		if (!memcmp(text->bytes + at, zeroes, min(text->size - at, sizeof(zeroes))))
			text->size = at;
}

static void visit(const struct kernel_memory *memory, struct kernel_text text,
		  kernel_text_handler *handle, void *context)
{
	const struct kernel_symbol *first = text.symbols, *last = first + text.nr_symbols - 1;
	__autofree char *path = xasprintf("[%s]", *first->owner ? first->owner : "kernel");
	__autofree u8 *bytes = NULL;

	text.path = path;
	text.size = last->address + last->size - first->address;
	if (memory) {
		text.machine = memory->machine;
		bytes = xcalloc(text.size, 1);
		if (memory->read(memory, first->address, bytes, text.size)) {
			text.bytes = bytes;
			cut_at_guard_page(&text, last->address);
		}
	}
	handle(context, &text);
	if (memory && text.bytes && memory->has_its_thunks)
		its_thunks_visit(memory, first->address, (struct bytes){ bytes, text.size }, handle,
				 context);
}

void kernel_text_visit(const struct kernel_memory *memory, const struct kernel_symbols *symbols,
		       kernel_text_handler *handle, void *context)
{
	struct kernel_text text = {};

	for (size_t done = 0; done < symbols->code.count; done += text.nr_symbols) {
		text.symbols = &symbols->code.items[done];
		text.nr_symbols = count_adjoining(text.symbols, symbols->code.count - done);
		visit(memory, text, handle, context);
	}
}
