/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads a text file line by line, however it was saved. */
#ifndef SPT_LIB_BASE_LINES_H
#define SPT_LIB_BASE_LINES_H

#include "lib/base/file.h"

/* The limit for a file that the user names. A capture's own files may be of any size. */
#define MAX_TEXT_FILE_SIZE (256 * MIB)

struct lines {
	const char *name; /* for messages */
	char *text;	  /* the whole file, which the lines point into; the caller frees it */
	char *rest;
	size_t number;	   /* of the line last returned */
	bool unterminated; /* that line ends without a newline */
};

/* Returns NULL, or else what is wrong and the remedy, to be freed. @fd may be a pipe. */
char *lines_read(struct lines *lines, const char *name, int fd, u64 limit);
/* These accept only a regular file, and report failures. The first takes map_file()'s arguments. */
int lines_open(struct lines *lines, const char *name, int directory, const char *path, int flags);
int lines_open_up_to(struct lines *lines, const char *path, u64 limit);
/* Opens a file as lines_open() does. Returns its descriptor. */
int lines_open_file(const char *name, int directory, const char *path, int flags);
/* The next line that is neither blank nor a comment, trimmed; or NULL. */
char *lines_next(struct lines *lines);

/* @line is what lines_next() would return, and lies at @offset in the file. */
typedef int line_handler(void *context, const struct lines *lines, char *line, u64 offset);
/* For a file of any size: holds only a part of it at a time. Stops when @handle fails. */
int lines_scan(const char *name, int fd, line_handler *handle, void *context);

#endif
