// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Keeps the translations and the capture in step with the program's code.
 *
 * Code in a private mapping that cannot be written to changes only through system calls, which the
 * tracer sees. All other code is checked: each piece compares its bytes before it runs.
 */
#include "record/software/tracee.h"

/* The decoder may look past an instruction's end. */
#define PADDED_PAGE_SIZE (CODE_PAGE_SIZE + 2 * MAX_INSN_SIZE)

static void read_file_page(const struct code_page *page, u8 *bytes)
{
	const struct code_range *range = page->range;
	ssize_t size = pread(range->file->fd, bytes, CODE_PAGE_SIZE,
			     (off_t)(range->offset + page->address - range->start));

	size = max(size, 0);
	memset(bytes + size, 0, CODE_PAGE_SIZE - size);
}

static bool is_as_in_file(const struct code_page *page)
{
	u8 in_file[CODE_PAGE_SIZE];

	read_file_page(page, in_file);
	return !memcmp(page->bytes, in_file, sizeof(in_file));
}

static bool is_in_history(const struct code_page *page)
{
	return !page->range->file || page->is_patched;
}

/* From @start on, the page's code comes from the history and no longer from its file. */
static void take_from_file(struct mm *mm, const struct code_page *page, u64 start)
{
	const struct code_range *range = page->range;
	u64 end = page->address + CODE_PAGE_SIZE;

	mm_record_anonymous(mm, start, end);
	jit_history_add_patch(mm_history(mm),
			      &(struct patched_code){ start, end - start, range->file->fd,
						      range->offset + start - range->start });
}

static void drop_changed_units(struct mm *mm, struct code_page *page, const u8 *bytes)
{
	u8 changed[CODE_PAGE_SIZE];

	for (size_t i = 0; i < CODE_PAGE_SIZE; i++)
		changed[i] = page->bytes[i] != bytes[i];
	if (!cache_has_units(&mm->cache, page, changed))
		return;
	mm_stop(mm);
	cache_drop_units(&mm->cache, page, changed);
}

static void take_bytes(struct mm *mm, struct code_page *page, const u8 *bytes)
{
	if (page->bytes)
		drop_changed_units(mm, page, bytes);
	page->bytes = page->bytes ?: xcalloc(1, PADDED_PAGE_SIZE);
	memcpy(page->bytes, bytes, CODE_PAGE_SIZE);
	if (!is_in_history(page) && !is_as_in_file(page)) {
		/* The history gets only what is translated from now on. */
		mm_stop(mm);
		cache_drop_page(&mm->cache, page);
		page->is_patched = true;
		take_from_file(mm, page, page->address);
	}
	if (is_in_history(page))
		jit_history_take_page(mm_history(mm), page->address, bytes);
}

static bool describe_page(struct mm *mm, struct code_page *page)
{
	struct code_mapping *mapping = mm_find_mapping(mm, page->address);

	if (!mapping)
		return false;
	page->range = mm_record_mapping(mm, mapping, page->address);
	/* A mapped file that is not ELF may well be changed with write(). */
	page->is_checked = mm->checks_all_code || mapping->may_change ||
			   (mapping->inode && !page->range->file);
	page->is_stack = !strcmp(mapping->path, "[stack]");
	return true;
}

struct code_page *mm_load_page(struct mm *mm, u64 address)
{
	struct code_page *page = cache_page(&mm->cache, address);
	u8 bytes[CODE_PAGE_SIZE];

	if (page->bytes && !page->is_checked)
		return page;
	if ((!page->bytes && !describe_page(mm, page)) ||
	    !mm_read(mm, page->address, bytes, sizeof(bytes)))
		return NULL;
	if (!page->bytes || memcmp(page->bytes, bytes, sizeof(bytes)) != 0)
		take_bytes(mm, page, bytes);
	return page;
}

void mm_record_insn(struct mm *mm, struct code_page *page, u64 pc, const struct insn *insn)
{
	if (page_offset(pc) + insn->length > CODE_PAGE_SIZE && !is_in_history(page)) {
		/* A decoder needs all of an instruction from one place. */
		if (!page->has_recorded_tail &&
		    !is_in_history(cache_find_page(&mm->cache, pc + insn->length)))
			return;
		page->has_recorded_tail = true;
		take_from_file(mm, page, pc);
	} else if (!is_in_history(page)) {
		return;
	}
	jit_history_add(mm_history(mm), mm->epoch, pc, insn->bytes, insn->length);
}

static void drop_page(struct mm *mm, struct code_page *page, bool *is_stopped)
{
	if (!page || !page->bytes)
		return;
	if (!*is_stopped)
		mm_stop(mm);
	*is_stopped = true;
	cache_drop_page(&mm->cache, page);
	free(page->bytes);
	page->bytes = NULL;
}

void mm_invalidate(struct mm *mm, u64 start, u64 end)
{
	struct cache *cache = &mm->cache;
	bool is_stopped = false;

	start = page_start(start);
	if (end <= start)
		return;
	if ((end - start) / CODE_PAGE_SIZE < cache->pages.count / 8) {
		for (u64 address = start; address < end; address += CODE_PAGE_SIZE)
			drop_page(mm, cache_find_page(cache, address), &is_stopped);
		return;
	}
	vec_for_each(page, &cache->pages)
		if ((*page)->address >= start && (*page)->address < end)
			drop_page(mm, *page, &is_stopped);
}

/* A system call in progress may have changed the mappings. The tracer will see its result later. */
static bool is_in_watched_call(const struct mm *mm)
{
	vec_for_each(tracee, &mm->tracees)
		if ((*tracee)->call.has_entered && syscall_changes_mappings((*tracee)->call.number))
			return true;
	return false;
}

void mm_verify_pages(struct mm *mm)
{
	u8 bytes[CODE_PAGE_SIZE];
	bool is_stopped = false;

	if (!mm->segment || is_in_watched_call(mm))
		return;
	vec_for_each(item, &mm->cache.pages) {
		struct code_page *page = *item;

		if (!page->bytes || page->is_checked ||
		    !mm_read(mm, page->address, bytes, sizeof(bytes)) ||
		    !memcmp(bytes, page->bytes, sizeof(bytes)))
			continue;
		writer_warn(
			mm->tracer->writer,
			"read-only code of %s was changed from outside or through its file; for up to a second, the old code may have run in its place",
			mm->tracees.items[0]->comm);
		drop_page(mm, page, &is_stopped);
	}
}
