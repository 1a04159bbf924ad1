/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lays out the code of a kernel module's file as the kernel did. module-patches.h finishes it. */
#ifndef SPT_LIB_FORMAT_CRASH_MODULE_FILE_H
#define SPT_LIB_FORMAT_CRASH_MODULE_FILE_H

#include "lib/base/elf-file.h"
#include "lib/capture/kallsyms.h"
#include "simple-pt-crash.h"

struct module_file {
	const char *path;
	int fd;
	Elf *elf;
	const char *name; /* the module's */
	char *build_id;	  /* in hex, or "-" */
};

enum {
	MODULE_CORE,
	MODULE_INIT,
	NR_MODULE_TEXTS
};

struct module_text {
	u64 address;
	size_t size;
	u8 *bytes;
};

struct relocation {
	u64 place; /* an address in the code, or an offset into a table */
	u32 type;
	s64 addend;
	u64 symbol;	  /* its address if it is in this module's code; else 0 */
	const char *name; /* of a symbol that the module does not define; else NULL */
};

struct relocations {
	VEC(struct relocation) list;
};

/* Its strings point into the module_file. */
struct loaded_module {
	const char *path;
	struct module_text texts[NR_MODULE_TEXTS];
	VEC(struct kernel_symbol) functions;
	/* Relocations that are not yet applied: of the code, and of the two patching tables. */
	struct relocations of_code, of_alternatives, of_jump_labels;
	struct byte_cursor alternatives;
};

/* Whether @path ends in ".ko", with or without a suffix for compression. */
bool is_module_path(const char *path);

/* Says why it fails. Close it either way. */
int module_file_open(struct module_file *file, const char *path);
void module_file_close(struct module_file *file);

/* Says why it fails. Free @loaded either way. */
int module_file_load(const struct module_file *file, const struct simple_pt_module *facts,
		     struct loaded_module *loaded);
void loaded_module_free(struct loaded_module *loaded);

/* Returns NULL unless the whole range is in the core text, or in the init text. */
u8 *loaded_module_bytes(const struct loaded_module *loaded, u64 address, size_t size);

#endif
