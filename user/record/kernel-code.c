// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/message.h"
#include "record/kernel-code.h"
#include "record/kernel-elf.h"

#define KCORE	       "/proc/kcore"
#define PAGE	       4096
#define NO_KERNEL_CODE "the kernel's part of the trace will not decode"

struct kcore {
	int fd;
	Elf64_Ehdr header;
	Elf64_Phdr *segments;
};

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

/* libelf would take the file's 128 TiB at their word. */
static bool kcore_open(struct kcore *kcore)
{
	kcore->fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	if (kcore->fd < 0 || !read_at(kcore->fd, &kcore->header, sizeof(kcore->header), 0))
		return false;
	kcore->segments = xcalloc(kcore->header.e_phnum, sizeof(Elf64_Phdr));
	return read_at(kcore->fd, kcore->segments, kcore->header.e_phnum * sizeof(Elf64_Phdr),
		       kcore->header.e_phoff);
}

static void kcore_close(struct kcore *kcore)
{
	close_indirect(&kcore->fd);
	free(kcore->segments);
}

static bool kcore_read(const struct kcore *kcore, u64 address, void *bytes, size_t size)
{
	for (size_t i = 0; i < kcore->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &kcore->segments[i];
		u64 offset = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_filesz)
			return read_at(kcore->fd, bytes, size, segment->p_offset + offset);
	}
	errno = ENXIO;
	return false;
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

static bool read_text(const struct kcore *kcore, struct kernel_text *text)
{
	const struct kernel_symbol *last = &text->symbols[text->nr_symbols - 1];

	text->machine = kcore->header.e_machine;
	text->size = last->address + last->size - text->symbols->address;
	text->bytes = xcalloc(text->size, 1);
	if (!kcore_read(kcore, text->symbols->address, text->bytes, text->size))
		return false;
	cut_at_guard_page(text, last->address);
	return true;
}

static void store_text(struct capture_writer *capture, const struct kcore *kcore,
		       const struct kernel_symbol *symbols, size_t nr_symbols)
{
	__autofree char *path = xasprintf("[%s]", *symbols->owner ? symbols->owner : "kernel");
	struct kernel_text text = { .symbols = symbols, .nr_symbols = nr_symbols };
	struct sideband_event event = {
		.kind = SIDEBAND_KERNEL,
		.address = symbols->address,
		.offset = KERNEL_ELF_TEXT_OFFSET,
		.path = path,
	};

	if (read_text(kcore, &text)) {
		size_t size;
		__autofree void *file = kernel_elf_build(&text, &size);

		event.code = capture_store_bytes(capture, file, size);
	} else {
		capture_warn(capture, "cannot read %s from " KCORE ": %m; its code will not decode",
			     path);
	}
	event.length = text.size;
	capture_add_event(capture, &event);
	free(text.bytes);
}

void kernel_code_store(struct capture_writer *capture)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	__cleanup(kcore_close) struct kcore kcore = {};
	__autofree char *blocker = NULL;

	if (!kcore_open(&kcore)) {
		capture_warn(capture, NO_KERNEL_CODE
			     ": cannot read " KCORE ": %m; that takes root, and a "
			     "kernel with CONFIG_PROC_KCORE that is not in lockdown");
		return;
	}
	blocker = kernel_symbols_read(&symbols);
	if (blocker)
		capture_warn(capture, NO_KERNEL_CODE ": %s", blocker);
	for (size_t done = 0, count; done < symbols.code.count; done += count) {
		count = count_adjoining(&symbols.code.items[done], symbols.code.count - done);
		store_text(capture, &kcore, &symbols.code.items[done], count);
	}
}

/* As for modprobe, '-' and '_' in a module's name are the same. */
static bool is_module(const char *owner, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (owner[i] != (name[i] == '-' ? '_' : name[i]))
			return false;
	return length && !owner[length];
}

/* Returns the number of addresses that @name has, in the modules or else in the kernel. */
static size_t search(const struct kernel_symbols *symbols, const char *name, bool in_modules,
		     const struct kernel_symbol **found)
{
	const char *colon = strchr(name, ':');
	size_t count = 0;

	vec_for_each(symbol, &symbols->code) {
		if (in_modules != !!*symbol->owner ||
		    strcmp(symbol->name, colon ? colon + 1 : name) != 0 ||
		    (colon && !is_module(symbol->owner, name, colon - name)))
			continue;
		count += !count || symbol->address != (*found)->address;
		*found = symbol;
	}
	return count;
}

int kernel_find_function(const char *name, struct kernel_function *function)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	__autofree char *blocker = kernel_symbols_read(&symbols);
	const struct kernel_symbol *found = NULL;
	size_t count;

	if (blocker)
		return fail("cannot look for %s in the kernel: %s", name, blocker);
	count = search(&symbols, name, false, &found) ?: search(&symbols, name, true, &found);
	if (!found)
		return -ENOENT;
	if (count > 1)
		return fail("the kernel has %zu functions named %s; %sgive an address from "
			    "/proc/kallsyms",
			    count, name,
			    *found->owner && !strchr(name, ':') ? "write MODULE:FUNCTION, or " :
								  "");
	*function = (struct kernel_function){ found->address, found->size };
	return 0;
}
