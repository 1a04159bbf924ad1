/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Names the stubs of the procedure linkage table, by the slots that they jump through. */
#ifndef SPT_LIB_IMAGE_PLT_H
#define SPT_LIB_IMAGE_PLT_H

#include "lib/base/elf-file.h"

struct plt_visitor {
	/* The name of the indirect function with this resolver and this stub, or NULL. */
	const char *(*name_ifunc)(struct plt_visitor *visitor, u64 resolver, u64 stub);
	/* @function is "resolve" for the way to the dynamic linker, or "retpoline" for a thunk. */
	void (*stub)(struct plt_visitor *visitor, u64 address, u64 size, const char *function);
};

bool is_plt_section(Elf *elf, const GElf_Shdr *header);
void plt_read(Elf *elf, struct plt_visitor *visitor);

#endif
