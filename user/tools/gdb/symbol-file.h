/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Gives gdb the names of code that came from no ELF file: the kernel's, a JIT compiler's. */
#ifndef SPT_TOOLS_GDB_SYMBOL_FILE_H
#define SPT_TOOLS_GDB_SYMBOL_FILE_H

#include "lib/image/space.h"
#include "lib/isa/isa.h"

/*
 * Writes an ELF file with the symbols of some disjoint @mappings, which are in order, at the
 * addresses where they ran. Its one segment has no bytes. Fails with errno set.
 */
int write_symbol_file(int fd, const struct mapping *const *mappings, size_t count,
		      enum code_mode mode);

#endif
