// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The questions that an image answers. */
#include <string.h>

#include "image/history.h"
#include "image/image.h"

struct scene image_scene(const struct image *image, const struct stream_info *stream,
			 u64 page_table, u64 time)
{
	struct scene scene = { .until = U64_MAX };
	const struct thread *thread = NULL;

	if (stream->tid)
		thread = history_get(&image->threads_by_tid, stream->tid, time, true, &scene.until);
	else if (stream->cpu >= 0)
		thread =
			history_get(&image->threads_by_cpu, stream->cpu, time, false, &scene.until);
	if (page_table && (!thread || !thread->tid)) {
		u64 key = page_table_key(page_table);

		thread = history_get(&image->threads_by_page_table, key, time, true, &scene.until);
		scene.space =
			history_get(&image->spaces_by_page_table, key, time, true, &scene.until);
	}
	scene.thread = thread ?: &image->unknown_thread;
	if (!scene.space)
		scene.space = history_get(&image->spaces_by_pid, stream->pid ?: scene.thread->pid,
					  time, true, &scene.until);
	if (!scene.space)
		scene.space = &image->nothing;
	return scene;
}

const struct mapping *image_find(const struct image *image, const struct space *space, u64 address)
{
	return space_find(&image->everywhere, address) ?:
		       space_find(space, address)      ?:
							 space_find(&image->kernel, address);
}

static bool locate(const struct space *space, u32 region, u64 *start)
{
	vec_for_each(mapping, &space->mappings) {
		if (mapping->region && mapping->region->id == region) {
			*start = mapping->start;
			return true;
		}
	}
	return false;
}

bool image_locate(const struct image *image, const struct space *space, u32 region, u64 *start)
{
	return locate(space, region, start) || locate(&image->everywhere, region, start) ||
	       locate(&image->kernel, region, start);
}

size_t image_read(const struct image *image, const struct space *space, u64 address, u8 *bytes,
		  size_t size)
{
	size_t done = 0;

	while (done < size) {
		const struct mapping *mapping = image_find(image, space, address + done);
		size_t offset, part;

		if (!mapping || !mapping->region)
			break;
		offset = address + done - mapping->start;
		if (offset >= mapping->region->size)
			break;
		part = min(size - done, mapping->region->size - offset);
		memcpy(bytes + done, region_bytes(mapping->region) + offset, part);
		done += part;
	}
	return done;
}
