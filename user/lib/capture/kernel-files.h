/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Supplies the kernel's code and symbols to a capture that lacks them. */
#ifndef SPT_LIB_CAPTURE_KERNEL_FILES_H
#define SPT_LIB_CAPTURE_KERNEL_FILES_H

#include "lib/capture/capture.h"

/* Each may be NULL. */
struct kernel_files {
	const char *vmlinux;
	const char *kallsyms;
	/* Needs @kallsyms. Takes precedence over @vmlinux, because it has the code as it ran. */
	const char *kcore;
};

/*
 * The kernel's load address comes from a symbol record for _stext or _text. Failing that, it comes
 * from the first kernel record with the path KERNEL_PATH, which starts at _stext, or else from
 * @kallsyms. @vmlinux must have the build ID of that kernel record.
 */
int kernel_files_supply(struct capture *capture, const struct kernel_files *files);

#endif
