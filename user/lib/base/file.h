/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Whole files. These print nothing: they fail with errno set, and the caller knows the remedy. */
#ifndef SPT_LIB_BASE_FILE_H
#define SPT_LIB_BASE_FILE_H

#include <sys/stat.h>

#include "lib/base/util.h"

struct mapped_file {
	const u8 *data;
	size_t size;
};

/* Regular files only: anything else is EISDIR or EINVAL. */
int map_fd(int fd, struct mapped_file *file);
/* Takes openat()'s arguments; @flags come on top of O_RDONLY. */
int map_file(int directory, const char *path, int flags, struct mapped_file *file);
/* The remedy if errno says that there was no room for the mapping, or else @otherwise. */
const char *map_remedy(const char *otherwise);
/*
 * Opens a regular file for reading. Refuses others, as opening a device or FIFO
 * has side effects.
 */
int open_regular(const char *path, int flags);
void unmap_file(struct mapped_file *file);
/* A reader has moved from @from to @to. Releases the pages well behind it, to save memory. */
void release_behind(const struct mapped_file *file, size_t from, size_t to);
/* The same for a reader that does not read in order, and has finished with these bytes. */
void release_range(const struct mapped_file *file, size_t from, size_t to);

/* For the small files of /proc and /sys. Without its newline, and to be freed; or NULL. */
char *read_first_line(const char *path);

int write_all(int fd, const void *bytes, size_t size);

/* @name in the folder that @path is in. The caller frees it. */
char *path_beside(const char *path, const char *name);

static inline bool is_same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/*
 * Tells whether a command's output is also one of its inputs, under any name. Name the output
 * before the inputs are opened. Whatever maps a file or reads its lines calls note_input().
 */
void watch_output(const struct stat *status);
void note_input(const struct stat *status);
bool output_was_read(void);

/* Under sudo, makes the user who ran it the owner, where the file system has owners. */
void give_to_sudo_user(int fd);

/* Follows symbolic links. */
bool is_directory(const char *path);

/* Nameless files, for what must be mapped in one piece and may be larger than memory. */

/* Creates one in $TMPDIR or /var/tmp, or in memory if the size @most is small. Sets errno. */
int scratch_create(u64 most);
/* Reports errno as a failure to create or write a scratch file for @purpose. Returns -1. */
int scratch_failed(const char *purpose);

#endif
