// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/mman.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"

static void *checked(void *memory)
{
	if (!memory)
		die("out of memory; " MORE_MEMORY);
	return memory;
}

/* These take the place of libiberty's, also for its own functions. */
void *xmalloc(size_t size);
void *xrealloc(void *old, size_t size);

void *xmalloc(size_t size)
{
	return xreallocarray(NULL, size, 1);
}

void *xrealloc(void *old, size_t size)
{
	return xreallocarray(old, size, 1);
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ?: 1, size ?: 1));
}

void xappendf(char **text, const char *format, ...)
{
	__autofree char *head = *text;
	__autofree char *tail = NULL;
	va_list arguments;

	va_start(arguments, format);
	tail = xvasprintf(format, arguments);
	va_end(arguments);
	*text = xasprintf("%s%s", head ?: "", tail);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ?: 1, size));
}

/* libiberty's own two misread the arguments that follow a %zu. */
char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	return text;
}

static void *map_zeroes(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		    -1, 0);
}

bool can_reserve(size_t size)
{
	void *memory = map_zeroes(size);

	return memory != MAP_FAILED && !munmap(memory, size);
}

void *xreserve(size_t size)
{
	void *memory = map_zeroes(size);

	checked(memory == MAP_FAILED ? NULL : memory);
	/* These are big tables that are read at random, where TLB misses would dominate. */
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void unreserve(void *memory, size_t size)
{
	munmap(memory, size);
}
