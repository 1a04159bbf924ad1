/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The running kernel's code and symbols, from /proc/kcore and /proc/kallsyms. */
#ifndef SPT_RECORD_HOST_KERNEL_CODE_H
#define SPT_RECORD_HOST_KERNEL_CODE_H

#include "lib/capture/kernel-text.h"
#include "lib/capture/writer.h"

/*
 * Stores the text of the kernel, its modules and its trampolines as it is now. Probes patch that
 * text, so call this while those of the trace are armed, once for each capture. What cannot be
 * read becomes a warning in the capture.
 */
void kernel_code_store(struct capture_writer *capture);
/* The same for the module or program at @part, if still loaded. Valid from @part's time on. */
void kernel_code_store_part(struct capture_writer *capture, const struct sideband_event *part);
/* Likewise for the thunks that the kernel has generated for @code, a new module with its bytes. */
void kernel_code_store_thunks(struct capture_writer *capture, const struct sideband_event *code);

struct kernel_function {
	u64 address;
	u64 size; /* up to the next symbol */
};

/*
 * Looks up FUNCTION, in the kernel and then in its modules, or MODULE:FUNCTION. Returns 0, or
 * -ENOENT without a message if there is none, or -1 after printing why the symbols cannot be read
 * or that the name is ambiguous.
 */
int kernel_find_function(const char *name, struct kernel_function *function);

/* Stores @text with its symbols as an ELF file, which any tool can read. Returns the copy's name. */
const char *kernel_elf_store(struct capture_writer *capture, const struct kernel_text *text);
/* Where the text begins in that file. */
#define KERNEL_ELF_TEXT_OFFSET 4096

#endif
