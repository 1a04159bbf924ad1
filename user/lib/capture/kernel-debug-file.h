/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the vmlinux or the .ko that has the DWARF of a kernel's code. */
#ifndef SPT_LIB_CAPTURE_KERNEL_DEBUG_FILE_H
#define SPT_LIB_CAPTURE_KERNEL_DEBUG_FILE_H

#include "lib/base/elf-file.h"
#include "lib/capture/capture.h"

/* One build of the kernel or of a module. Its code may be in several address ranges. */
struct kernel_build {
	const struct capture *capture;
	const char *path;     /* "[kernel]" or "[MODULE]" */
	const char *build_id; /* NULL if the capture does not say */
	/* From kernel_debug_file_find(). */
	char *debug_file;
	char *unfit; /* why a user's file with the right name could not be used */
	/* For the caller. */
	bool was_sought;
	bool was_explained;
};

/* Looks where the user has said, in the working directory, and where kernels are installed. */
void kernel_debug_file_find(struct kernel_build *build);
/* Uses the file at @path if it is from that build, and otherwise notes why not. */
void kernel_debug_file_offer(struct kernel_build *build, const char *path);
/* Opens an ELF file, which may be compressed. Returns NULL on failure. */
Elf *kernel_debug_file_open(const char *path);
void kernel_build_free(void *build);

#endif
