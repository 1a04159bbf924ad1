/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Allocation that ends the program when memory runs out, and cleanup at the end of a scope. Where
 * a small input can ask for a large block, call malloc() instead, and return the failure.
 */
#ifndef SPT_LIB_BASE_ALLOC_H
#define SPT_LIB_BASE_ALLOC_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/util.h"

#define MORE_MEMORY "raise 'ulimit -v', or use a machine with more"

#define __never_null __attribute__((returns_nonnull))

/* From libiberty, whose own header clashes with glibc's and with ours. */
char *xstrdup(const char *text) __never_null;
void *xmemdup(const void *bytes, size_t size, size_t allocated_size) __never_null;

char *xvasprintf(const char *format, va_list arguments) __printf(1, 0) __never_null;
char *xasprintf(const char *format, ...) __printf(1, 2) __never_null;
/* Appends to *@text, which may be NULL. Meant for short lists in messages. */
void xappendf(char **text, const char *format, ...) __printf(2, 3);
void *xcalloc(size_t count, size_t size) __never_null;
void *xreallocarray(void *old, size_t count, size_t size) __never_null;
/* Zeroed memory that never moves. Pages are allocated only when they are first touched. */
void *xreserve(size_t size) __never_null;
/* Whether xreserve() would succeed now. */
bool can_reserve(size_t size);
void unreserve(void *memory, size_t size);

static inline void free_indirect(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_indirect(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void fclose_indirect(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define __autofree   __cleanup(free_indirect)
#define __autoclose  __cleanup(close_indirect)
#define __autofclose __cleanup(fclose_indirect)

#endif
