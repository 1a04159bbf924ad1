// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include "lib/base/elf-file.h"
#include "lib/base/message.h"
#include "lib/capture/kernel-files.h"
#include "lib/capture/kernel-text.h"
#include "lib/capture/symfs.h"

/* A symbol at the start of the kernel, with its address while the trace ran. */
struct anchor {
	const char *name; /* NULL if there is none */
	u64 address;
};

struct supplier {
	struct capture *capture;
	struct anchor anchor;
	u64 slide; /* to be added to the symbols' addresses */
};

static struct anchor find_anchor(const struct capture *capture)
{
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_SYMBOL &&
		    (!strcmp(event->name, "_stext") || !strcmp(event->name, "_text")))
			return (struct anchor){ event->name, event->address };
	/* The kernel records that spt writes begin at _stext. */
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_KERNEL && !strcmp(event->path ?: "", KERNEL_PATH))
			return (struct anchor){ "_stext", event->address };
	return (struct anchor){};
}

static u64 address_in_list(const struct kernel_symbols *symbols, const char *name)
{
	vec_for_each(symbol, &symbols->code)
		if (!*symbol->owner && !strcmp(symbol->name, name))
			return symbol->address;
	return strcmp(name, "_text") ? 0 : symbols->text_start;
}

static void add_text(void *context, const struct kernel_text *text)
{
	struct supplier *supplier = context;
	struct capture *capture = supplier->capture;
	u64 start = text->symbols->address;
	struct sideband_event place = {
		.kind = SIDEBAND_KERNEL,
		.address = start + supplier->slide,
		.length = text->size,
		.path = capture_own(capture, xstrdup(text->path)),
	};

	/* Symbols from another boot can be relocated for the kernel itself, but not for modules. */
	if (supplier->slide && *text->symbols->owner)
		return;
	if (text->bytes)
		place.new_bytes = (struct bytes){
			capture_own(capture, xmemdup(text->bytes, text->size, text->size)),
			text->size,
		};
	*vec_push(&capture->events) = place;
	for (size_t i = 0; i < text->nr_symbols; i++) {
		const struct kernel_symbol *symbol = &text->symbols[i];

		*vec_push(&capture->events) = (struct sideband_event){
			.kind = SIDEBAND_SYMBOL,
			.address = symbol->address + supplier->slide,
			.length = min(symbol->size, start + text->size - symbol->address),
			.name = symbol->name,
		};
	}
}

static int add_symbols_and_core(struct supplier *supplier, const struct kernel_files *files)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	__cleanup(kcore_close) struct kcore kcore = { .fd = -1 };
	__autofree char *blocker = files->kcore ? kcore_open(&kcore, files->kcore) : NULL;
	u64 listed;

	blocker = blocker ?: kernel_symbols_read(&symbols, files->kallsyms);
	if (blocker)
		return fail("%s", blocker);
	if (!supplier->anchor.name)
		supplier->anchor = (struct anchor){ "_stext", address_in_list(&symbols, "_stext") };
	listed = address_in_list(&symbols, supplier->anchor.name);
	supplier->slide = listed ? supplier->anchor.address - listed : 0;
	if (files->kcore && supplier->slide)
		return fail(
			"%s is not of the boot that was traced: it has %s at %#llx, not %#llx; give --vmlinux instead",
			files->kcore, supplier->anchor.name, listed, supplier->anchor.address);
	kernel_text_visit(files->kcore ? &kcore.memory : NULL, &symbols, add_text, supplier);
	capture_own(supplier->capture, symbols.text);
	symbols.text = NULL;
	return 0;
}

static u64 address_in_elf(Elf *elf, const char *name)
{
	const char *found;
	GElf_Shdr header;
	GElf_Sym symbol;

	elf_for_each_section(section, &header, elf)
		for (int i = 0;
		     header.sh_type == SHT_SYMTAB && (found = elf_symbol(elf, section, i, &symbol));
		     i++)
			if (!strcmp(found, name))
				return symbol.st_value;
	return 0;
}

/* The first executable segment is the text; others are freed after the boot. */
static bool place_text(Elf *elf, struct anchor anchor, struct sideband_event *text)
{
	GElf_Phdr segment;

	for (int i = 0; !text->length && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		text->address = segment.p_vaddr;
		text->offset = segment.p_offset;
		text->length = segment.p_filesz;
	}
	/* Without symbols, as when it was unpacked from vmlinuz, the text begins at the anchor. */
	if (anchor.name)
		text->address +=
			anchor.address - (address_in_elf(elf, anchor.name) ?: text->address);
	return text->length;
}

static int add_vmlinux(struct supplier *supplier, const char *path)
{
	struct sideband_event text = { .kind = SIDEBAND_KERNEL, .path = KERNEL_PATH };
	__cleanup(unmap_file) struct mapped_file file = {};
	struct capture *capture = supplier->capture;
	__autofree char *build_id = NULL;
	__autoelf Elf *elf = NULL;
	bool has_code = false;

	if (map_file(AT_FDCWD, path, 0, &file))
		return fail("cannot read %s: %m; give --vmlinux the kernel's ELF file", path);
	elf = elf_from_memory(&file);
	if (!place_text(elf, supplier->anchor, &text))
		return fail(
			"%s is not an ELF file with code; give --vmlinux the kernel as it is before compression",
			path);
	build_id = elf_build_id(elf);
	vec_for_each(event, &capture->events) {
		if (event->kind != SIDEBAND_KERNEL || strcmp(event->path ?: "", KERNEL_PATH) != 0)
			continue;
		if (event->build_id && !build_id_matches(event->build_id, build_id))
			return refuse_build(path, build_id, event);
		has_code |= event->code || event->new_bytes.size;
	}
	if (has_code) {
		if (!elf_has_dwarf(elf))
			notice("%s is not needed: the kernel's code is known as it ran, and this file has no lines",
			       path);
		return 0;
	}
	notice("warning: %s lacks the changes that a kernel makes to itself at boot; expect gaps or a wrong flow where it has made them",
	       path);
	text.code = capture_own(capture, probe_file(path));
	*vec_push(&capture->events) = text;
	return 0;
}

int kernel_files_supply(struct capture *capture, const struct kernel_files *files)
{
	struct supplier supplier = { .capture = capture, .anchor = find_anchor(capture) };

	capture->vmlinux = files->vmlinux ?: capture->vmlinux;
	if (files->kallsyms && add_symbols_and_core(&supplier, files))
		return -1;
	return files->vmlinux ? add_vmlinux(&supplier, files->vmlinux) : 0;
}
