/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A file that code came from, and its symbols. Locations in it are file offsets. */
#ifndef SPT_LIB_IMAGE_CODE_FILE_H
#define SPT_LIB_IMAGE_CODE_FILE_H

#include <pthread.h>

#include "lib/base/address-map.h"
#include "lib/base/file.h"

/* Longer names are truncated, which bounds the length of a line of output. */
#define MAX_SYMBOL_LENGTH 2048

/* See symbol-names.h. */
struct symbol_spellings {
	VEC(char *) list;
	size_t nr_own; /* the others are those of its aliases */
};

struct symbol {
	u64 offset;
	u64 size;	 /* often 0 in assembly code; the symbol then extends to the next */
	u64 reach;	 /* if not 0, limits a symbol that has no size */
	char *name;	 /* set by code_file_symbol(): demangled and printable */
	u16 name_length; /* 0 until then */
	u8 rank;	 /* among aliases, the lowest wins */
	/* Set by code_file_symbol(): its name as it is in the file, followed by its aliases. */
	u32 nr_linker_names;
	char **linker_names;
	struct symbol_spellings *spellings; /* NULL until they are needed */
	/* If the code has several versions: the location that represents them all. */
	struct code_file *origin;
	u64 origin_offset;
};

struct load_segment {
	u64 address;
	u64 physical_address;
	u64 offset;
	u64 size;
	bool executable;
};

struct code_file {
	char *path; /* as the traced program knew it */
	struct mapped_file bytes;
	bool borrows_bytes;
	/* Where the bytes are now, for openat(). */
	int directory;
	char *location;
	/* As in struct sideband_event. They last as long as the capture. */
	const char *debug_file;
	const char *debug_symbols;
	/* Only for a copy of the kernel's memory: which build it was, and its address. */
	struct kernel_build *kernel_build;
	struct load_segment kernel_text;
	bool symbols_loaded;
	_Atomic bool has_symbol_map; /* loading has ended */
	pthread_mutex_t naming;
	enum {
		GO_UNKNOWN,
		GO_ABSENT,
		GO_PRESENT
	} go;
	VEC(struct symbol) symbols;
	VEC(char *) linker_names; /* which the symbols point into */
	struct address_map symbol_map;
	/* A symbol for the whole file, named after it. Used where no other applies. */
	struct symbol whole;
};

struct load_segments {
	VEC(struct load_segment) list;
};

/* Fails with errno set, and prints nothing. */
struct code_file *code_file_open(int directory, const char *location, int flags, const char *path);
/* @bytes must outlast the file. It has no symbols but those that the caller adds. */
struct code_file *code_file_in_memory(const char *path, const u8 *bytes, size_t size);
void code_file_free(void *file);

/* Fails unless the file is ELF, or a copy of the kernel's code. The caller frees @segments. */
int code_file_segments(const struct code_file *file, struct load_segments *segments);

/* Whether it holds Go's runtime. For one thread only. */
bool code_file_is_go(struct code_file *file);

/*
 * The innermost symbol that covers @offset, or else &file->whole. The first call reads the symbols
 * and may give notices, so other threads than the caller's must wait for file->has_symbol_map.
 */
const struct symbol *code_file_symbol(struct code_file *file, u64 offset);

/* Adds the file's functions and PLT stubs to file->symbols, in any order. */
void elf_read_symbols(struct code_file *file);

#endif
