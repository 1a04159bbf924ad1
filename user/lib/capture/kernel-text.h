/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's code as it is in memory: its symbols say where, and a core file has the bytes. */
#ifndef SPT_LIB_CAPTURE_KERNEL_TEXT_H
#define SPT_LIB_CAPTURE_KERNEL_TEXT_H

#include <elf.h>

#include "lib/capture/format.h"
#include "lib/capture/kallsyms.h"

#define KCORE_PATH "/proc/kcore"

struct kernel_memory {
	/* Fails with errno set. */
	bool (*read)(const struct kernel_memory *memory, u64 address, void *bytes, size_t size);
	u16 machine;	     /* as in an ELF header */
	bool has_its_thunks; /* they are visited with the text that leads to them */
};

/* /proc/kcore, or a copy of parts of it such as perf makes. */
struct kcore {
	struct kernel_memory memory;
	int fd;
	VEC(Elf64_Phdr) segments;
};

bool kcore_is_readable(void);
/* Returns NULL, or an error message with a remedy, to be freed. Close @kcore either way. */
char *kcore_open(struct kcore *kcore, const char *path);
void kcore_close(struct kcore *kcore);

/* Adjoining functions of one owner. */
struct kernel_text {
	const char *path;		     /* "[kernel]", "[MODULE]", "[bpf]" and so on */
	const struct kernel_symbol *symbols; /* the first is at the start of @bytes */
	size_t nr_symbols;
	u16 machine;
	u8 *bytes; /* NULL, with errno set, if they cannot be read */
	size_t size;
};

/* @text lasts only for the call. */
typedef void kernel_text_handler(void *context, const struct kernel_text *text);

/* Without @memory, there are no bytes. */
void kernel_text_visit(const struct kernel_memory *memory, const struct kernel_symbols *symbols,
		       kernel_text_handler *handle, void *context);

/*
 * To mitigate Indirect Target Selection, x86 Linux turns some indirect branches into direct
 * branches to thunks. It generates those thunks in pages that have no symbol.
 */
bool running_kernel_has_its_thunks(void);
/* Visits each page of thunks that the @code at @address branches to. */
void its_thunks_visit(const struct kernel_memory *memory, u64 address, struct bytes code,
		      kernel_text_handler *handle, void *context);

#endif
