// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "record/emulator/mapping.h"
#include "record/host/proc.h"

#define DELETED " (deleted)"
/* Closer changes are merged: a few bytes of a patch may equal the old ones by chance. */
#define MIN_UNCHANGED_SIZE 4

static char *map_files_entry(pid_t tid, const struct host_mapping *mapping)
{
	return xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->range.start,
			 mapping->range.end);
}

/* Leaves @target empty if there is no such link. */
static void read_link(const char *link, char target[PATH_MAX])
{
	target[max(readlink(link, target, PATH_MAX - 1), 0)] = '\0';
}

int host_mapping_find(pid_t tid, uint64_t address, struct host_mapping *mapping)
{
	__autofree char *name = xasprintf("/proc/%d/maps", tid);
	PROC_MAPS(maps, fopen(name, "re"));
	__autofree char *link = NULL;
	struct task_event found;

	if (!maps.file)
		return -1;
	if (!proc_maps_find(&maps, address, &found)) {
		errno = EFAULT;
		return -1;
	}
	mapping->range.start = found.sideband.address;
	mapping->range.end = found.sideband.address + found.sideband.length;
	mapping->offset = found.sideband.offset;
	/* The link has the path as it is; "maps" garbles line breaks. */
	link = map_files_entry(tid, mapping);
	read_link(link, mapping->path);
	/* Shared memory, where a JIT compiler writes through a second mapping. */
	if (maps.is_shared && has_suffix(mapping->path, DELETED))
		mapping->path[0] = '\0';
	return 0;
}

static int open_through_descriptor(pid_t tid, const char *path)
{
	__autofree char *pattern = xasprintf("/proc/%d/fd/*", tid);
	__cleanup(globfree) glob_t links = {};
	char target[PATH_MAX];

	glob(pattern, GLOB_NOSORT, NULL, &links);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		read_link(links.gl_pathv[i], target);
		if (!strcmp(target, path))
			return open(links.gl_pathv[i], O_RDONLY | O_CLOEXEC);
	}
	errno = ENOENT;
	return -1;
}

int host_mapping_open(pid_t tid, const struct host_mapping *mapping)
{
	__autofree char *link = map_files_entry(tid, mapping);
	/* This works even for a deleted file, but only for root. */
	int fd = open(link, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		fd = open(mapping->path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 && has_suffix(mapping->path, DELETED))
		fd = open_through_descriptor(tid, mapping->path);
	return fd;
}

static void add_change(struct changed_ranges *changes, u64 address)
{
	if (changes->list.count && address - vec_last(&changes->list)->end < MIN_UNCHANGED_SIZE)
		vec_last(&changes->list)->end = address + 1;
	else
		*vec_push(&changes->list) = (struct address_range){ address, address + 1 };
}

int host_mapping_compare(pid_t tid, const struct host_mapping *mapping, struct address_range range,
			 struct changed_ranges *changes)
{
	__autofree char *name = xasprintf("/proc/%d/mem", tid);
	__autoclose int memory = open(name, O_RDONLY | O_CLOEXEC);
	__autoclose int file = memory < 0 ? -1 : host_mapping_open(tid, mapping);
	u8 stored[16 * KIB], running[sizeof(stored)];

	for (u64 at = range.start; at < range.end; at += sizeof(stored)) {
		ssize_t size = file < 0 ?
				       -1 :
				       pread(file, stored, min(range.end - at, (u64)sizeof(stored)),
					     (off_t)(mapping->offset + at - mapping->range.start));

		if (size < 0 || pread(memory, running, size, (off_t)at) != size)
			return -1;
		if (!memcmp(stored, running, size))
			continue;
		for (ssize_t i = 0; i < size; i++)
			if (stored[i] != running[i])
				add_change(changes, at + i);
	}
	return 0;
}
