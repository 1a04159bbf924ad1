/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The memory of a kernel that crashed, through libkdumpfile. */
#ifndef SPT_LIB_FORMAT_CRASH_VMCORE_H
#define SPT_LIB_FORMAT_CRASH_VMCORE_H

#include "lib/base/table.h"
#include "lib/capture/kernel-text.h"
#include "simple-pt-crash.h"

/* A read that fails gives zeroes, and is counted, so that a caller may check once. */
struct vmcore {
	struct kernel_memory memory; /* its reads fail only if none of the bytes are there */
	const char *path;
	size_t failures;

	/* Private. */
	int fd;
	struct _kdump_ctx *context;
};

/* Call vmcore_close() even if this fails. */
int vmcore_open(struct vmcore *vmcore, const char *path);
void vmcore_close(struct vmcore *vmcore);

/* Both are from the notes that a kernel adds to its dump. They give 0 or NULL if there is none. */
u64 vmcore_symbol(struct vmcore *vmcore, const char *name);
char *vmcore_note(struct vmcore *vmcore, const char *key);

bool vmcore_read(struct vmcore *vmcore, u64 address, void *bytes, size_t size);
bool vmcore_read_physical(struct vmcore *vmcore, u64 address, void *bytes, size_t size);
/* An unsigned number of up to eight bytes. */
u64 vmcore_number(struct vmcore *vmcore, u64 address, size_t size);
/* Reads a structure that begins with its size, up to the smaller of that and @known_size. */
void vmcore_structure(struct vmcore *vmcore, u64 address, void *structure, size_t known_size);

static inline u64 vmcore_word(struct vmcore *vmcore, u64 address)
{
	return vmcore_number(vmcore, address, sizeof(u64));
}

/*
 * In vmcore-symbols.c. These two recover the text of /proc/kallsyms without debugging information.
 * The first gives the kernel's own symbols, from its compressed tables, and says why it fails.
 */
int vmcore_list_kernel(struct vmcore *vmcore, FILE *list);
/*
 * The symbols of the modules on the list at @head, and one for each range of code without any.
 * Fills @build_ids with those modules' build IDs in hex, by name. The caller frees the strings.
 */
void vmcore_list_modules(struct vmcore *vmcore, const struct simple_pt_index *index, u64 head,
			 FILE *list, struct table *build_ids);

#endif
