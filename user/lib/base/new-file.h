/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An output file that gets its name only when it is complete. Until then it has no name at all, so
 * nothing is left of it however the program ends, and two writers of one name cannot mix.
 *
 * A symbolic link is followed and stays. A device, a FIFO or an open descriptor such as /dev/stdout
 * is written directly. These functions print nothing: they fail with errno set.
 */
#ifndef SPT_LIB_BASE_NEW_FILE_H
#define SPT_LIB_BASE_NEW_FILE_H

#include <stdio.h>
#include <sys/types.h>

struct new_file {
	FILE *out;
	char *target; /* the name that it will get; NULL if it is written directly */
};

/* The file never gets more permissions than @mode, nor than the file that it replaces. */
int new_file_open(struct new_file *file, const char *path, mode_t mode);
/* Both close @file. If the commit fails, as after any failed write, the old file is intact. */
int new_file_commit(struct new_file *file);
void new_file_discard(struct new_file *file);

/*
 * The name that the symbolic links at the end of @path lead to, which need not exist. It stops at a
 * link to an open descriptor. The caller frees the result.
 */
char *follow_links(const char *path);

#endif
