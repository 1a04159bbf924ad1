// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lookups in an image that has been built. */
#include <elf.h>
#include <string.h>

#include "lib/image/history.h"
#include "lib/image/image.h"

/* A branch without a common target is looked up in all of them each time it runs. */
#define MAX_COMPARED_SPACES 64

static const struct thread *thread_on_cpu(const struct image *image, u64 cpu, u64 time, u64 *until)
{
	u64 next = U64_MAX;
	const struct sideband_event *last = image_last_switch(image, cpu, time, &next);

	if (last && last->vacant && next == U64_MAX)
		return history_get(&image->threads_by_cpu, cpu, last->time - 1, false, &next);
	return history_get(&image->threads_by_cpu, cpu, last && last->vacant ? next : time, false,
			   until);
}

struct context image_context(const struct image *image, const struct stream_info *stream,
			     u64 page_table, u64 time)
{
	struct context context = { .until = U64_MAX };
	const struct thread *thread = NULL;

	if (stream->tid)
		thread = history_get(&image->threads_by_tid, stream->tid, time, true,
				     &context.until);
	else if (stream->cpu >= 0)
		thread = thread_on_cpu(image, stream->cpu, time, &context.until);
	if (page_table && (!thread || !thread->tid)) {
		u64 key = page_table_key(page_table);

		thread =
			history_get(&image->threads_by_page_table, key, time, true, &context.until);
		context.space =
			history_get(&image->spaces_by_page_table, key, time, true, &context.until);
	}
	context.thread = thread ?: &image->unknown_thread;
	if (!context.space)
		context.space =
			history_get(&image->spaces_by_pid, stream->pid ?: context.thread->pid, time,
				    true, &context.until);
	if (!context.space)
		context.space = &image->nothing;
	return context;
}

const struct sideband_event *image_last_switch(const struct image *image, u64 cpu, u64 time,
					       u64 *until)
{
	return history_get(&image->switches_by_cpu, cpu, time, false, until);
}

static bool is_elf(const struct mapping *mapping)
{
	const struct code_file *file = mapping ? mapping->file : NULL;

	return file && file->bytes.size >= SELFMAG && !memcmp(file->bytes.data, ELFMAG, SELFMAG);
}

const struct mapping *image_find_at(const struct image *image, const struct space *space,
				    u64 address, u64 time)
{
	const struct mapping *found = space_find(&image->everywhere, address);

	if (found)
		return found;
	found = space_find(space, address);
	/*
	 * JIT code overrides a mapping, which may be its backing file, unless
	 * that is an ELF file.
	 */
	if (space->compiled && !is_elf(found))
		found = overlay_find(space->compiled, address, time, NULL) ?: found;
	found = found ?: overlay_find(&image->kernel, address, time, NULL);
	return found ?: space_find(&image->firmware, address);
}

const struct mapping *image_find_code(const struct image *image, const struct space *space,
				      u64 address)
{
	const struct mapping *latest = image_find(image, space, address);

	if (!latest || (latest->region && address - latest->start < latest->region->size))
		return latest;
	return overlay_find_code(&image->kernel, address) ?:
		       space->compiled ? overlay_find_code(space->compiled, address) :
					 NULL;
}

/* A file may be mapped twice, and only its own pieces are sure to lie alike around both copies. */
static bool has_fixed_distance(const struct region *region, u64 start, const struct mapping *target)
{
	return region->overlay || (target->file == region->file &&
				   target->start - start == target->offset - region->offset);
}

const struct space *image_common_target(const struct image *image, const struct region *region,
					u64 offset, u64 *address)
{
	const struct overlay *overlay = region->overlay;
	struct space **spaces = overlay ? overlay->spaces.items : image->spaces.items;
	size_t nr_spaces = overlay ? overlay->spaces.count : image->spaces.count;
	const struct space *found = overlay == &image->kernel ? &image->nothing : NULL;
	const struct region *common = NULL;
	u64 distance = 0;

	*address = region->address + offset;
	if (nr_spaces > MAX_COMPARED_SPACES)
		return NULL;
	for (size_t i = 0; i < nr_spaces; i++) {
		const struct mapping *target;
		u64 start = region->address;

		if (!overlay && !space_locate(spaces[i], region->id, &start))
			continue;
		*address = start + offset;
		target = image_find_code(image, spaces[i], *address);
		if (!target || !has_fixed_distance(region, start, target) ||
		    (found && (target->region != common || target->start - start != distance)))
			return NULL;
		found = spaces[i];
		common = target->region;
		distance = target->start - start;
	}
	return found;
}

bool image_locate(const struct image *image, const struct space *space, u32 region, u64 *start)
{
	const struct region *sought = image_region(image, region);

	*start = sought->address;
	return sought->overlay || space_locate(space, region, start) ||
	       space_locate(&image->everywhere, region, start) ||
	       space_locate(&image->firmware, region, start);
}

static void read_part(const struct mapping *mapping, u64 address, u64 time, u8 *bytes, size_t size)
{
	const struct overlay *overlay = mapping->region->overlay;
	struct period period;

	memcpy(bytes, region_bytes(mapping->region) + (address - mapping->start), size);
	if (!overlay || overlay_unpatched_size(overlay, address) >= size)
		return;
	overlay_find(overlay, address, time, &period);
	overlay_apply_patches(overlay, address, bytes, size, time, &period);
}

size_t image_read_at(const struct image *image, const struct space *space, u64 address, u64 time,
		     u8 *bytes, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const struct mapping *mapping = image_find_at(image, space, address + done, time);
		size_t offset, part;

		if (!mapping || !mapping->region)
			break;
		offset = address + done - mapping->start;
		if (offset >= mapping->region->size)
			break;
		part = min(size - done, mapping->region->size - offset);
		read_part(mapping, address + done, time, bytes + done, part);
		done += part;
	}
	return done;
}
