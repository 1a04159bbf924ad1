/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Supplies the kernel's code and symbols to a capture that lacks them. */
#ifndef SPT_LIB_CAPTURE_KERNEL_FILES_H
#define SPT_LIB_CAPTURE_KERNEL_FILES_H

#include "lib/capture/capture.h"

/* Each may be NULL. */
struct kernel_files {
	const char *vmlinux;
	const char *kallsyms;
	/* It needs @kallsyms. As it has the code that ran, it comes before @vmlinux. */
	const char *kcore;
};

/*
 * Where the kernel lay is told by a symbol record for _stext or _text; or else by the first kernel
 * record with the path KERNEL_PATH, which then starts at _stext; or else by @kallsyms.
 * The build ID that @vmlinux must have is that of that record.
 */
int kernel_files_supply(struct capture *capture, const struct kernel_files *files);

#endif
