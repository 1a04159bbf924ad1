/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_IMAGE_ELF_SYMBOLS_H
#define SPT_LIB_IMAGE_ELF_SYMBOLS_H

#include "lib/image/code-file.h"

/* Adds the file's functions and PLT stubs to file->symbols, in any order. */
void elf_read_symbols(struct code_file *file);

#endif
