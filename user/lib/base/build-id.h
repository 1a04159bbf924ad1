/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_BASE_BUILD_ID_H
#define SPT_LIB_BASE_BUILD_ID_H

#include "lib/base/util.h"

/* In hex, for the caller to free. */
char *build_id_text(const void *id, size_t size);
/* The GNU build ID of the ELF image at @bytes, in hex, for the caller to free; or NULL. */
char *build_id_of(const void *bytes, size_t size);
char *build_id_of_file(const char *path);

#define KERNEL_NOTES_PATH "/sys/kernel/notes"

/* From a file of sysfs that holds bare ELF notes. In hex, to be freed; or NULL. */
char *read_build_id_note(const char *path);
/* The same for a module of the running kernel. */
char *module_build_id(const char *name);

#endif
