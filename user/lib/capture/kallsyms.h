/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's functions, from /proc/kallsyms, a copy of it, or System.map. */
#ifndef SPT_LIB_CAPTURE_KALLSYMS_H
#define SPT_LIB_CAPTURE_KALLSYMS_H

#include "lib/base/vec.h"

#define KALLSYMS_PATH "/proc/kallsyms"

struct kernel_symbol {
	u64 address;
	u64 size; /* up to the next higher symbol, within reason */
	const char *name;
	const char *owner; /* a module, "bpf", "__builtin__ftrace" and so on; "" for the kernel */
	bool global;
};

struct kernel_symbols {
	VEC(struct kernel_symbol) code; /* by address */
	u64 text_start;			/* of _text, which may lie before all of @code */
	u64 bpf_packs; /* address of the list of BPF program packs, if data symbols are known */
	char *text;    /* what the names point into */
};

/* Returns NULL, or an error message with a remedy, to be freed. Free @symbols either way. */
char *kernel_symbols_read(struct kernel_symbols *symbols, const char *path);
/* The same for @text, which @symbols takes over. It finds none if the addresses are hidden. */
void kernel_symbols_parse(struct kernel_symbols *symbols, char *text);
void kernel_symbols_free(struct kernel_symbols *symbols);

/*
 * The address of "_text" or "_stext" in the list at @path, or 0. They are among its first lines,
 * and reading all would take much time and memory.
 */
u64 find_kernel_symbol(const char *path, const char *name);

#endif
