/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Opens the ELF files that describe a file of code. For one thread only. */
#ifndef SPT_LIB_IMAGE_DEBUG_INFO_H
#define SPT_LIB_IMAGE_DEBUG_INFO_H

#include <elfutils/libdwfl.h>

#include "lib/base/elf-file.h"
#include "lib/base/vec.h"
#include "lib/image/code-file.h"
#include "lib/isa/isa.h"

/* The file itself, or the one that the user named for its symbols. */
struct elf_module {
	Dwfl *dwfl;
	Dwfl_Module *module;
	Elf *elf;
	GElf_Addr bias; /* what libdwfl adds to the file's addresses */
	struct load_segments segments;
};

/* Fails if the file is not ELF. @module is zeroed, and must be closed in any case. */
bool elf_module_open(struct elf_module *module, const struct code_file *file);
void elf_module_close(struct elf_module *module);
/* For Dwfl_Callbacks: keeps libdwfl from searching for a debug file. */
int find_no_debuginfo(Dwfl_Module *module, void **state, const char *name, Dwarf_Addr base,
		      const char *path, const char *link, GElf_Word checksum, char **found);

struct debug_file {
	Elf *elf; /* NULL if it was not found */
	char *path;
	char *other_build; /* a file with the right name but from another build */
};

/* The separate debug file. With @may_download, it tries debuginfod too. */
struct debug_file debug_file_open(struct elf_module *module, const struct code_file *file,
				  bool may_download);
void debug_file_close(struct debug_file *debug);
/* Opens the file of shared DWARF (from dwz) that the debug file at @from names; or NULL. */
Elf *shared_debug_file_open(const char *from, const char *name, const void *build_id, size_t size);

/* Fetches debug files and sources from the servers in $DEBUGINFOD_URLS. For one thread only. */

/* Until this is called, no server is asked: recording and libspt never use the network. */
void debuginfod_allow(void);
bool debuginfod_has_servers(void);

/*
 * Both return the file's path in libdebuginfod's cache, for the caller to free, or NULL. @build_id
 * is in hex. @name is that of the program, for messages.
 */
char *debuginfod_debug_file(const char *name, const char *build_id);
char *debuginfod_source(const char *name, const char *build_id, const char *path);

/* Fails unless @elf is for an instruction set that spt knows. */
bool elf_code_mode(Elf *elf, enum code_mode *mode);

/* Names the stubs of the procedure linkage table, by the slots that they jump through. */
struct plt_stub {
	u64 address;
	u64 size;
	/* "resolve" for the way to the dynamic linker, or "retpoline" for a thunk. */
	const char *function;
	u64 resolver; /* in place of @function, for an indirect function without a name */
};

struct plt_stubs {
	VEC(struct plt_stub) list;
};

bool is_plt_section(Elf *elf, const GElf_Shdr *header);
/* The names point into @elf. The caller frees the list. */
struct plt_stubs plt_read(Elf *elf);

#endif
