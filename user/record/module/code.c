// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "lib/base/build-id.h"
#include "lib/base/file.h"
#include "lib/capture/jitdump.h"
#include "record/host/clock.h"
#include "record/module/code.h"
#include "record/host/proc.h"

static char not_found;

/* The path in @found is no longer valid when this returns. */
static bool find_own_mapping(u64 address, struct task_event *found)
{
	PROC_MAPS(maps, fopen("/proc/self/maps", "re"));

	return proc_maps_find(&maps, address, found);
}

/*
 * On btrfs and overlayfs, stat() gives another device than the one the kernel reports for a
 * mapping. So map the file, and take its identity from our own mapping. The modification time
 * detects a file that was rewritten, or whose inode number was reused.
 */
static bool identify(int fd, struct file_identity *identity)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	struct task_event mapping = {};
	struct stat status;
	bool found;

	if (page == MAP_FAILED)
		return false;
	found = find_own_mapping((u64)page, &mapping);
	munmap(page, 1);
	if (!found || fstat(fd, &status))
		return false;
	*identity = mapping.file;
	identity->mtime_ns = timespec_ns(status.st_mtim);
	return true;
}

static bool is_build(int fd, const char *build_id)
{
	__cleanup(unmap_file) struct mapped_file file = {};
	__autofree char *found = map_fd(fd, &file) ? NULL : build_id_of(file.data, file.size);

	return found && !strcmp(found, build_id);
}

static bool is_same_file(int fd, const struct file_identity *wanted)
{
	struct file_identity found;

	if (!identify(fd, &found))
		return false;
	if (!wanted->mtime_ns)
		found.mtime_ns = 0;
	return !memcmp(&found, wanted, sizeof(found));
}

/* perf's records have a build ID in place of the @identity, if the file has one. */
static const char *store_if_same(struct capture_writer *capture, const char *path,
				 const struct file_identity *identity, const char *build_id)
{
	__autoclose int fd = open_regular(path, 0);

	if (fd < 0 || !(build_id ? is_build(fd, build_id) : is_same_file(fd, identity)))
		return NULL;
	return capture_store_file(capture, fd);
}

static bool is_jitdump(int fd)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", fd);
	__autofree char *path = realpath(link, NULL);

	return path && is_jitdump_path(path);
}

void collect_held_files(struct code_collector *collector)
{
	while (collector->holder) {
		__autoclose int fd = ioctl(collector->holder->fd, SIMPLE_PT_TAKE_FILE, 0);
		struct file_identity identity;
		void **code;

		if (fd < 0)
			return;
		if (is_jitdump(fd) || !identify(fd, &identity))
			continue;
		code = table_slot(&collector->files, &identity, sizeof(identity));
		if (!*code)
			*code = (void *)capture_store_file(collector->capture, fd);
	}
}

/* While the process lives, /proc also reaches files in its container, and deleted ones. */
static const char *store_file(struct capture_writer *capture, const struct sideband_event *mapping,
			      const struct file_identity *identity)
{
	__autofree char *in_its_root = xasprintf("/proc/%llu/root%s", mapping->pid, mapping->path);
	__autofree char *as_mapped = proc_mapped_file(mapping);
	const char *paths[] = { mapping->path, as_mapped, in_its_root };
	const char *code = NULL;

	for (size_t i = 0; !code && i < ARRAY_SIZE(paths); i++)
		code = store_if_same(capture, paths[i], identity, mapping->build_id);
	return code;
}

/* All 64-bit processes have the same vDSO. A 32-bit process has another, below 4 GiB. */
static const char *store_vdso(struct capture_writer *capture, const struct sideband_event *mapping)
{
	u64 address = getauxval(AT_SYSINFO_EHDR);
	struct task_event own;

	if (!find_own_mapping(address, &own) || own.sideband.length != mapping->length)
		return NULL;
	return capture_store_bytes(capture, (const void *)address, mapping->length);
}

const char *collect_code(struct code_collector *collector, const struct task_event *event)
{
	const struct sideband_event *mapping = &event->sideband;
	const struct file_identity *identity = &event->file;
	bool is_vdso = !identity->inode && !strcmp(mapping->path, "[vdso]");
	__autofree char *build =
		mapping->build_id ? xasprintf("%s %s", mapping->build_id, mapping->path) : NULL;
	void **code;

	if (!identity->inode && !build && !(is_vdso && mapping->address > U32_MAX))
		return NULL;

	if (!table_get(&collector->files, identity, sizeof(*identity)))
		collect_held_files(collector);
	/* The vDSO's key is the all-zero identity. */
	code = build ? table_slot(&collector->files, build, strlen(build)) :
		       table_slot(&collector->files, identity, sizeof(*identity));
	if (!*code)
		*code = (void *)(is_vdso ? store_vdso(collector->capture, mapping) :
					   store_file(collector->capture, mapping, identity));
	if (!*code) {
		*code = &not_found;
		/* If the capture itself has failed, that error has already been reported. */
		if (!capture_flush(collector->capture))
			capture_warn(collector->capture,
				     "%s was deleted, changed or unreadable before it could be "
				     "saved; to decode it, name a copy with --elf",
				     mapping->path);
	}
	return *code == &not_found ? NULL : *code;
}

void code_collector_free(struct code_collector *collector)
{
	table_free(&collector->files, NULL);
}
