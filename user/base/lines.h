/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads a text file line by line, however it was saved. */
#ifndef SPT_BASE_LINES_H
#define SPT_BASE_LINES_H

#include "base/file.h"

struct lines {
	const char *name; /* for messages */
	char *text;	  /* the whole file, which the lines point into; the caller frees it */
	char *rest;
	size_t number;	   /* of the line last returned */
	bool unterminated; /* that line ends without a newline */
};

/* Takes map_file()'s arguments. Says why it fails. */
int lines_open(struct lines *lines, const char *name, int directory, const char *path, int flags);
/* The next line that is neither blank nor a comment, trimmed; or NULL. */
char *lines_next(struct lines *lines);

#endif
