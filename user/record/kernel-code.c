// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "base/message.h"
#include "record/kernel-code.h"
#include "record/kernel-elf.h"

#define NO_KERNEL_CODE "the kernel's part of the trace will not decode"

static void store_text(void *capture, const struct kernel_text *text)
{
	struct sideband_event event = {
		.kind = SIDEBAND_KERNEL,
		.address = text->symbols->address,
		.length = text->size,
		.offset = KERNEL_ELF_TEXT_OFFSET,
		.path = text->path,
	};

	if (text->bytes) {
		size_t size;
		__autofree void *file = kernel_elf_build(text, &size);

		event.code = capture_store_bytes(capture, file, size);
	} else {
		capture_warn(capture, "cannot read the code of %s: %m; it will not decode",
			     text->path);
	}
	capture_add_event(capture, &event);
}

void kernel_code_store_from(struct capture_writer *capture, const struct kernel_memory *memory,
			    const struct kernel_symbols *symbols)
{
	kernel_text_visit(memory, symbols, store_text, capture);
}

void kernel_code_store(struct capture_writer *capture)
{
	__cleanup(kernel_symbols_free) struct kernel_symbols symbols = {};
	__cleanup(kcore_close) struct kcore kcore;
	__autofree char *blocker =
		kcore_open(&kcore, KCORE_PATH) ?: kernel_symbols_read(&symbols, KALLSYMS_PATH);

	if (blocker)
		capture_warn(capture, NO_KERNEL_CODE ": %s", blocker);
	else
		kernel_code_store_from(capture, &kcore.memory, &symbols);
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
