// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads the executable mappings of an address space, and records them in the capture. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/capture/jitdump.h"
#include "record/emulator/mapping.h"
#include "record/host/clock.h"
#include "record/host/proc.h"
#include "record/software/tracee.h"

/* The four bytes before the abort handler of each restartable sequence. */
#define RSEQ_SIGNATURE "\x53\x30\x05\x53"

void mm_forget_mappings(struct mm *mm)
{
	vec_for_each(mapping, &mm->mappings)
		free(mapping->path);
	mm->mappings.count = 0;
	mm->knows_mappings = false;
}

struct jit_history *mm_history(struct mm *mm)
{
	if (!mm->history)
		mm->history =
			writer_add_history(mm->tracer->writer, mm->pid, mm->tracees.items[0]->comm);
	return mm->history;
}

void mm_read_mappings(struct mm *mm)
{
	struct proc_maps maps = { .file = mm->maps };
	struct task_event found;

	if (mm->knows_mappings || !mm->maps)
		return;
	mm->knows_mappings = true;
	/* Without the flush, stdio would serve the old text from its buffer. */
	fflush(mm->maps);
	rewind(mm->maps);
	while (proc_maps_next(&maps, &found)) {
		const struct sideband_event *event = &found.sideband;

		if (!maps.is_executable || (mm->base && event->address - mm->base < SEGMENT_SIZE))
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items, no capacity */
		*vec_push(&mm->mappings) = (struct code_mapping){
			.start = event->address,
			.end = event->address + event->length,
			.offset = event->offset,
			.inode = found.file.inode,
			.path = xstrdup(event->path),
			.may_change = maps.is_shared || strchr(maps.line, ' ')[2] == 'w',
		};
		if (is_jitdump_path(event->path))
			jit_history_note_dump(mm_history(mm), event->path);
	}
	free(maps.line);
}

static struct code_mapping *first_mapping_after(struct mm *mm, u64 address)
{
	size_t index;

	mm_read_mappings(mm);
	index = vec_partition_point(&mm->mappings, item, item->end <= address);
	return index < mm->mappings.count ? &mm->mappings.items[index] : NULL;
}

struct code_mapping *mm_find_mapping(struct mm *mm, u64 address)
{
	struct code_mapping *mapping = first_mapping_after(mm, address);

	if (mapping && mapping->start <= address)
		return mapping;
	/* A stack grows without any system call. */
	mm_forget_mappings(mm);
	mapping = first_mapping_after(mm, address);
	return mapping && mapping->start <= address ? mapping : NULL;
}

bool mm_has_code_in(struct mm *mm, u64 start, u64 end)
{
	const struct code_mapping *mapping = first_mapping_after(mm, start);

	return mapping && mapping->start < end;
}

void mapped_code_free(void *file)
{
	close(((struct mapped_code *)file)->fd);
	free(file);
}

static struct mapped_code *find_vdso(struct mm *mm, const struct code_mapping *mapping)
{
	size_t size = mapping->end - mapping->start;
	void **known = table_slot(&mm->tracer->files, &size, sizeof(size));
	__autofree u8 *bytes = NULL;
	struct mapped_code file = { .is_vdso = true };

	if (*known)
		return *known;
	bytes = xcalloc(1, size);
	if (!mm_read(mm, mapping->start, bytes, size))
		return NULL;
	file.fd = memfd_create("vdso", MFD_CLOEXEC);
	if (write_all(file.fd, bytes, size))
		close_indirect(&file.fd);
	else
		*known = xmemdup(&file, sizeof(file), sizeof(file));
	return *known;
}

/* NULL unless it maps an ELF file that can be read. */
static struct mapped_code *find_file(struct mm *mm, const struct code_mapping *mapping,
				     struct host_mapping *host)
{
	pid_t tid = mm->tracees.items[0]->tid;
	__autofree char *link =
		xasprintf("/proc/%d/map_files/%llx-%llx", tid, mapping->start, mapping->end);
	ssize_t length = readlink(link, host->path, PATH_MAX - 1);
	__autoclose int fd = -1;
	char magic[SELFMAG];
	struct stat status;
	void **known;

	/* The link has the path as it is; "maps" garbles line breaks. */
	if (length > 0)
		host->path[length] = '\0';
	else
		snprintf(host->path, PATH_MAX, "%s", mapping->path);
	if (!strcmp(mapping->path, "[vdso]"))
		return find_vdso(mm, mapping);
	if (!mapping->inode || (!stat(link, &status) && !S_ISREG(status.st_mode)))
		return NULL;
	fd = host_mapping_open(tid, host);
	if (fd < 0 || fstat(fd, &status) || pread(fd, magic, SELFMAG, 0) != SELFMAG ||
	    memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;

	u64 identity[] = { status.st_dev, status.st_ino, status.st_size,
			   timespec_ns(status.st_mtim) };

	known = table_slot(&mm->tracer->files, identity, sizeof(identity));
	if (!*known) {
		struct mapped_code file = { fd, status.st_dev, .inode = status.st_ino };

		*known = xmemdup(&file, sizeof(file), sizeof(file));
		fd = -1;
	}
	return *known;
}

/* The C library has the signature too, as the constant that it registers. */
static bool has_critical_sections(const struct mm *mm, const struct code_mapping *mapping)
{
	const size_t overlap = strlen(RSEQ_SIGNATURE);
	u8 bytes[64 * KIB];

	for (u64 at = mapping->start; at + overlap < mapping->end; at += sizeof(bytes) - overlap) {
		size_t size = min(mapping->end - at, (u64)sizeof(bytes));
		const u8 *found = bytes;

		if (!mm_read(mm, at, bytes, size))
			break;
		while ((found = memmem(found + 1, bytes + size - found - 1, RSEQ_SIGNATURE,
				       overlap)))
			if ((found[-1] & 0xf8) != 0xb8)
				return true;
	}
	return false;
}

static void forget_recorded_bytes(struct mm *mm, const struct code_range *range)
{
	vec_for_each(item, &mm->cache.pages) {
		struct code_page *page = *item;

		if (page->address < range->start || page->address >= range->end || !page->range ||
		    (!page->range->file && !range->file))
			continue;
		mm_invalidate(mm, page->address, page->address + CODE_PAGE_SIZE);
		page->is_patched = page->has_recorded_tail = false;
		page->range = NULL;
	}
}

/*
 * A capture has mappings by process, so each process that shares this address space gets an event.
 */
static void add_mmap_events(struct mm *mm, const struct code_range *range, const char *path)
{
	struct sideband_event event = {
		.kind = SIDEBAND_MMAP,
		.time = mm->epoch,
		.address = range->start,
		.length = range->end - range->start,
		.offset = range->file ? range->offset : 0,
		.path = range->file ? path : "[anon]",
	};
	bool has_owner = false;

	vec_for_each(item, &mm->tracees) {
		const struct tracee *tracee = *item;

		if (tracee->pid == mm->pid ? has_owner : tracee->pid != tracee->tid)
			continue;
		has_owner |= tracee->pid == mm->pid;
		event.pid = tracee->pid;
		event.tid = tracee->tid;
		writer_add_mapping(mm->tracer->writer, &event, range->file ? range->file->fd : -1,
				   range->file && range->file->is_vdso);
	}
}

void mm_record_anonymous(struct mm *mm, u64 start, u64 end)
{
	add_mmap_events(mm, &(struct code_range){ .start = start, .end = end }, NULL);
}

static const struct code_range *latest_range(const struct mm *mm, u64 address)
{
	for (size_t i = mm->ranges.count; i--;)
		if (mm->ranges.items[i]->start <= address && address < mm->ranges.items[i]->end)
			return mm->ranges.items[i];
	return NULL;
}

const struct code_range *mm_record_mapping(struct mm *mm, struct code_mapping *mapping, u64 address)
{
	struct code_range range = { mapping->start, mapping->end, mapping->offset, NULL };
	const struct code_range *known = latest_range(mm, address);
	struct host_mapping host;

	if (known && known == mapping->range)
		return known;
	host.range = (struct address_range){ mapping->start, mapping->end };
	range.file = find_file(mm, mapping, &host);
	if (known && known->file == range.file &&
	    (!range.file || known->start - known->offset == range.start - range.offset))
		return mapping->range = known;
	if (mm->has_rseq && range.file && has_critical_sections(mm, mapping))
		mm_leave(mm, "has restartable sequences");
	forget_recorded_bytes(mm, &range);
	add_mmap_events(mm, &range, host.path);
	*vec_push(&mm->ranges) = xmemdup(&range, sizeof(range), sizeof(range));
	return mapping->range = *vec_last(&mm->ranges);
}
