/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Names the stubs of the procedure linkage table, by the slots that they jump through. */
#ifndef SPT_LIB_IMAGE_PLT_H
#define SPT_LIB_IMAGE_PLT_H

#include "lib/base/elf-file.h"
#include "lib/base/vec.h"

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
