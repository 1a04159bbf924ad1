// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/capture/kernel-text.h"
#include "record/host/kernel-code.h"

#define NO_KERNEL_CODE "the kernel's part of the trace will not decode"
#define PAGE	       4096
/* The list of packs may change while it is read. */
#define MAX_PACKS     256
#define MAX_PACK_SIZE (64 * MIB)

struct copier {
	struct capture_writer *capture;
	const char *build_id;		   /* of the kernel, or NULL */
	const struct sideband_event *only; /* NULL for all */
};

static void store_text(void *context, const struct kernel_text *text)
{
	const struct copier *copier = context;
	struct capture_writer *capture = copier->capture;
	const char *owner = text->symbols->owner;
	__autofree char *build_id = *owner ? module_build_id(owner) : NULL;
	struct sideband_event event = {
		.kind = SIDEBAND_KERNEL,
		.time = copier->only ? copier->only->time : 0,
		.address = text->symbols->address,
		.length = text->size,
		.offset = KERNEL_ELF_TEXT_OFFSET,
		.path = text->path,
		.build_id = *owner ? build_id : copier->build_id,
	};

	if (text->bytes)
		event.code = kernel_elf_store(capture, text);
	else if (!capture_omits_files(capture))
		capture_warn(capture, "cannot read the code of %s: %m; it will not decode",
			     text->path);
	capture_add_event(capture, &event);
}

static bool is_uniform(const u8 *bytes, size_t size)
{
	return !memcmp(bytes, bytes + 1, size - 1);
}

/* A pack is filled with traps, and the unmapped page after it reads as zeroes. */
static void store_pack(struct capture_writer *capture, const struct kernel_memory *memory,
		       u64 start)
{
	struct sideband_event event = { .kind = SIDEBAND_KERNEL,
					.address = start,
					.path = "[bpf]" };
	__autovec VEC(u8) bytes = {};

	while (bytes.count < MAX_PACK_SIZE) {
		u8 *page;

		vec_reserve(&bytes, bytes.count + PAGE);
		page = bytes.items + bytes.count;
		if (!memory->read(memory, start + bytes.count, page, PAGE) ||
		    (!*page && is_uniform(page, PAGE)))
			break;
		bytes.count += PAGE;
		if (!is_uniform(page, PAGE))
			event.length = bytes.count;
	}
	if (event.length) {
		event.code = capture_store_bytes(capture, bytes.items, event.length);
		capture_add_event(capture, &event);
	}
}

/* Classic BPF programs, such as seccomp's, have no symbols. They lie in the packs of all programs. */
static void store_packs(struct capture_writer *capture, const struct kernel_memory *memory,
			u64 list)
{
	/* The beginning of the kernel's struct bpf_prog_pack. */
	struct {
		u64 next, previous, start;
	} pack = { .next = list };

	for (int i = 0;
	     list && i < MAX_PACKS && memory->read(memory, pack.next, &pack, sizeof(pack)); i++) {
		if (i)
			store_pack(capture, memory, pack.start);
		if (pack.next == list)
			break;
	}
}

void kernel_code_store(struct capture_writer *capture)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	__cleanup(kcore_close) struct kcore kcore = { .fd = -1 };
	bool copies = !capture_omits_files(capture);
	__autofree char *blocker = copies ? kcore_open(&kcore, KCORE_PATH) : NULL;
	__autofree char *build_id = read_build_id_note(KERNEL_NOTES_PATH);

	blocker = blocker ?: kernel_symbols_read(&symbols, KALLSYMS_PATH);
	if (blocker) {
		capture_warn(capture, NO_KERNEL_CODE ": %s", blocker);
		return;
	}
#ifdef __riscv
	capture_warn(
		capture,
		"a RISC-V kernel does not report patches to its code; one during the trace gives gaps or a wrong flow");
#endif
	if (copies)
		store_packs(capture, &kcore.memory, symbols.bpf_packs);
	kernel_text_visit(copies ? &kcore.memory : NULL, &symbols, store_text,
			  &(struct copier){ capture, build_id, NULL });
}

void kernel_code_store_part(struct capture_writer *capture, const struct sideband_event *part)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	__cleanup(kcore_close) struct kcore kcore;
	__autofree char *blocker =
		kcore_open(&kcore, KCORE_PATH) ?: kernel_symbols_read(&symbols, KALLSYMS_PATH);
	size_t kept = 0;

	/* By now, something else may have taken its place. */
	vec_for_each(symbol, &symbols.code) {
		u64 offset = symbol->address - part->address;
		size_t length = strlen(symbol->owner);

		if (offset >= part->length || strncmp(part->path + 1, symbol->owner, length) != 0 ||
		    strcmp(part->path + 1 + length, "]") != 0)
			continue;
		symbol->size = min(symbol->size, part->length - offset);
		symbols.code.items[kept++] = *symbol;
	}
	symbols.code.count = kept;
	if (!blocker && !capture_omits_files(capture))
		kernel_text_visit(&kcore.memory, &symbols, store_text,
				  &(struct copier){ capture, .only = part });
}

void kernel_code_store_thunks(struct capture_writer *capture, const struct sideband_event *code)
{
	__cleanup(kcore_close) struct kcore kcore = { .fd = -1 };
	__autofree char *blocker = NULL;

	if (capture_omits_files(capture) || !running_kernel_has_its_thunks())
		return;
	blocker = kcore_open(&kcore, KCORE_PATH);
	if (!blocker)
		its_thunks_visit(&kcore.memory, code->address, code->new_bytes, store_text,
				 &(struct copier){ .capture = capture, .only = code });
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
	__autofree char *blocker = kernel_symbols_read(&symbols, KALLSYMS_PATH);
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
