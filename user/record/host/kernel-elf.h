/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Wraps a stretch of the kernel's text and its symbols in an ELF file, which any tool can read. */
#ifndef SPT_RECORD_HOST_KERNEL_ELF_H
#define SPT_RECORD_HOST_KERNEL_ELF_H

#include "lib/capture/kernel-text.h"

/* Where the text begins in the file. */
#define KERNEL_ELF_TEXT_OFFSET 4096

/* Returns the file's bytes, to be freed. */
void *kernel_elf_build(const struct kernel_text *text, size_t *size);

#endif
