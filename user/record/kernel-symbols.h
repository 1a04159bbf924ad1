/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* /proc/kallsyms. */
#ifndef SPT_RECORD_KERNEL_SYMBOLS_H
#define SPT_RECORD_KERNEL_SYMBOLS_H

#include "base/vec.h"

struct kernel_symbol {
	u64 address;
	u64 size; /* up to the next higher symbol, within reason */
	const char *name;
	const char *owner; /* a module, "bpf", "__builtin__ftrace" and so on; "" for the kernel */
	bool global;
};

struct kernel_symbols {
	VEC(struct kernel_symbol) code; /* by address */
	char *text;			/* what the names point into */
};

/* Returns NULL, or else the blocker and the next step, to be freed. Free @symbols either way. */
char *kernel_symbols_read(struct kernel_symbols *symbols);
void kernel_symbols_free(struct kernel_symbols *symbols);

#endif
