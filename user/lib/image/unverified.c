// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "lib/image/unverified.h"

/* Each space serves as a set of offsets in the file. */
struct unverified_parts {
	struct space by_cause[NR_UNVERIFIED_CAUSES];
};

static void add_part(struct image *image, const struct code_file *file, enum unverified_cause cause,
		     u64 offset, u64 size)
{
	struct unverified_parts *parts =
		table_record(&image->unverified, &file, sizeof(void *), sizeof(*parts));

	space_map(&parts->by_cause[cause],
		  (struct mapping){ .start = offset, .end = offset + size, .path = "" });
}

/*
 * perf reports only executable mappings. So all that it shows of code that was made writable,
 * patched and made executable again is a second record for the same pages. On AArch64 that means
 * nothing, because glibc maps all code a second time to turn on BTI.
 */
static bool is_remapped(const struct capture *capture, const struct sideband_event *event,
			const struct space *space, const struct mapping *mapping)
{
	const struct capture_header *header = &capture->header;
	const struct mapping *old = space ? space_find(space, mapping->start) : NULL;

	return event->time && old && old->file == mapping->file &&
	       old->start - old->offset == mapping->start - mapping->offset &&
	       has_prefix(header->source ?: "", "perf") &&
	       strcmp(header->arch ?: "", "aarch64") != 0;
}

void unverified_note(struct image *image, const struct capture *capture,
		     const struct sideband_event *event, const struct space *space,
		     const struct mapping *mapping)
{
	const struct code_file *file = mapping->file;
	u64 size = mapping_known_size(mapping);

	if (!size)
		return;
	if (event->kind == SIDEBAND_JIT && !event->verified && !capture->header.translated)
		add_part(image, file, UNVERIFIED_JITDUMP, mapping->offset, size);
	else if (event->writable)
		add_part(image, file, UNVERIFIED_WRITABLE, mapping->offset, size);
	else if (is_remapped(capture, event, space, mapping))
		add_part(image, file, UNVERIFIED_REMAPPED, mapping->offset, size);
}

static void free_parts(void *pointer)
{
	struct unverified_parts *parts = pointer;

	for (size_t i = 0; i < NR_UNVERIFIED_CAUSES; i++)
		space_free(&parts->by_cause[i]);
	free(parts);
}

void unverified_free(struct image *image)
{
	table_free(&image->unverified, free_parts);
}

u32 unverified_causes(const struct image *image, const struct code_file *file, u64 offset, u64 size)
{
	const struct unverified_parts *parts = table_get(&image->unverified, &file, sizeof(void *));
	u32 causes = 0;

	for (size_t i = 0; parts && i < NR_UNVERIFIED_CAUSES; i++) {
		const struct mapping *part = space_from(&parts->by_cause[i], offset);

		if (part && part->start < offset + size)
			causes |= BIT(i);
	}
	return causes;
}
