/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Separate debug files: where they are, and what a capture keeps of them. */
#ifndef SPT_LIB_CAPTURE_DEBUG_FILE_H
#define SPT_LIB_CAPTURE_DEBUG_FILE_H

#include "lib/base/elf-file.h"

/* Where a distribution installs it. @build_id is in hex. The caller frees the path. */
char *debug_file_by_build_id(const char *build_id);

/*
 * Searches where gdb does for the debug file of @elf, which was at @path. Returns its path or NULL.
 * Sets *@other_build to any file of the right name but the wrong build. The caller frees both.
 */
char *debug_file_find(Elf *elf, const char *path, char **other_build);
/* The same for an open file, unless that has all its debugging information itself. */
char *debug_file_of_fd(int fd);

/* An ELF file with only the symbols of code from the debug file, to be freed; or NULL. */
void *debug_file_symbols(const char *path, size_t *size);

#endif
