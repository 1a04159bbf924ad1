// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "record/host/proc.h"

/* Of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT BIT(63)
#define PAGE_SWAPPED BIT(62)
#define PAGE_OF_FILE BIT(61)

#define ENTRIES_PER_READ 512

static int open_in_proc(const struct sideband_event *mapping, const char *name)
{
	__autofree char *path = xasprintf("/proc/%llu/%s", mapping->tid, name);

	return open(path, O_RDONLY | O_CLOEXEC);
}

/* The size of the breakpoint at @bytes, or 0. */
static size_t breakpoint_size(const u8 *bytes, size_t size)
{
#ifdef __riscv
	if (size >= 4 && !memcmp(bytes, "\x73\x00\x10\x00", 4))
		return 4;
	return size >= 2 && !memcmp(bytes, "\x02\x90", 2) ? 2 : 0;
#else
	return *bytes == 0xcc;
#endif
}

static bool page_differs(const struct sideband_event *mapping, u64 offset)
{
	const size_t page_size = getpagesize();
	__autofree char *as_mapped = proc_mapped_file(mapping);
	__autofree u8 *stored = xcalloc(2, page_size);
	__autoclose int memory = open_in_proc(mapping, "mem");
	__autoclose int file = open_regular(as_mapped, 0);
	u8 *running = stored + page_size;
	ssize_t size;

	if (file < 0)
		file = open_regular(mapping->path, 0);
	size = pread(file, stored, page_size, (off_t)(mapping->offset + offset));
	if (size <= 0 || pread(memory, running, size, (off_t)(mapping->address + offset)) != size)
		return false;
	for (size_t at = 0, skipped; at < (size_t)size; at += skipped ?: 1) {
		skipped = breakpoint_size(running + at, size - at);
		if (!skipped && running[at] != stored[at])
			return true;
	}
	return false;
}

/* The first write to a page of a file makes a private copy, so only those need be compared. */
bool code_is_patched(const struct sideband_event *mapping)
{
	__autoclose int pagemap = open_in_proc(mapping, "pagemap");
	const u64 page_size = getpagesize(), nr_pages = mapping->length / page_size;
	u64 entries[ENTRIES_PER_READ];

	for (u64 page = 0; page < nr_pages; page++) {
		u64 *entry = &entries[page % ENTRIES_PER_READ];
		size_t size = min(nr_pages - page, (u64)ENTRIES_PER_READ) * sizeof(u64);
		off_t offset = (off_t)((mapping->address / page_size + page) * sizeof(u64));

		if (entry == entries && pread(pagemap, entries, size, offset) != (ssize_t)size)
			return false;
		if (*entry & (PAGE_PRESENT | PAGE_SWAPPED) && !(*entry & PAGE_OF_FILE) &&
		    page_differs(mapping, page * page_size))
			return true;
	}
	return false;
}
