// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Where code and trace disagree, the gap itself does not show which is wrong. Each suspect_*()
 * function tests one possible cause, and returns a diagnosis if the evidence supports it. They are
 * tried in order, the most reliable first.
 */
#include <string.h>

#include "lib/diagnose/diagnose.h"
#include "lib/diagnose/experiment.h"

#define PAGE 4096
/* Damage to a trace is assumed only if gaps are rare: in one interval, or one in this many. */
#define RARITY 8

#define COPY_AGAIN "copy the trace again, or record again"

struct inquiry {
	const struct gap_log *log;
	const struct image *image;
	const struct gap *gap; /* the first that is suspect */
	const struct stream *stream;
	u64 nr_intervals;
	struct lab lab;
};

static char *suspect_address(struct inquiry *inquiry)
{
	s64 shift;
	const struct mapping *mapping = lab_find_shift(&inquiry->lab, inquiry->image, &shift);

	if (!mapping)
		return NULL;
	return xasprintf(
		"%s is mapped at the wrong address: the trace fits it %#llx bytes %s; %s that %s its @BIAS, its @ADDRESS or its place in the sideband",
		mapping->path, shift < 0 ? -(u64)shift : (u64)shift, shift > 0 ? "higher" : "lower",
		shift > 0 ? "add" : "subtract", shift > 0 ? "to" : "from");
}

/* A capture names its copies of code after their content. */
static bool is_named_by_content(const struct code_file *file)
{
	const char *size = strrchr(file->location, '-');

	return size && size[1] &&
	       strspn(file->location, "0123456789abcdefsh-") == strlen(file->location);
}

static bool is_as_recorded(const struct code_file *file)
{
	__autofree char *name = capture_code_name(file->bytes.data, file->bytes.size);

	return !strcmp(name, file->location);
}

static char *suspect_stored_copy(struct inquiry *inquiry)
{
	space_for_each(mapping, inquiry->gap->space)
		if (mapping->file && is_named_by_content(mapping->file) &&
		    !is_as_recorded(mapping->file) &&
		    image_find(inquiry->image, inquiry->gap->space, mapping->start) == mapping)
			return xasprintf(
				"the capture's copy of %s is not the code that ran: " CAPTURE_CODE
				"/%s has changed since the recording; restore it, or supply the original with --elf",
				mapping->path, mapping->file->location);
	return NULL;
}

static char *suspect_named_file(struct inquiry *inquiry)
{
	space_for_each(named, &inquiry->image->everywhere) {
		const struct mapping *recorded = space_find_other_code(inquiry->gap->space, named);

		if (recorded)
			return xasprintf(
				"%s is not the code that ran: it differs from the capture's copy of %s; leave it out",
				named->path, recorded->path);
	}
	return NULL;
}

/* Checks the mapping's file offset. If that is wrong, no shift of the address may find the code. */
static char *suspect_file_offset(struct inquiry *inquiry)
{
	const struct mapping *mapping = inquiry->gap->mapping;
	struct load_segments segments = {};
	char *verdict = NULL;

	if (!mapping || !mapping->file || !mapping->file->bytes.size)
		return NULL;
	code_file_segments(mapping->file, &segments);
	vec_for_each(segment, &segments.list) {
		u64 offset = segment->offset - segment->offset % PAGE;
		u64 pages = (segment->offset % PAGE + segment->size + PAGE - 1) / PAGE;

		if (!verdict && segment->executable && mapping->offset != offset &&
		    pages * PAGE == mapping->end - mapping->start)
			verdict = xasprintf(
				"%s is mapped from the wrong file offset: its code is at 0x%llx, not 0x%llx; correct the sideband",
				mapping->path, offset, mapping->offset);
	}
	vec_free(&segments.list);
	return verdict;
}

static bool is_rare(const struct inquiry *inquiry)
{
	return inquiry->log->nr_suspect_intervals <= max(inquiry->nr_intervals / RARITY, 1ULL);
}

static char *suspect_packets(struct inquiry *inquiry)
{
	vec_for_each(group, &inquiry->log->groups)
		if (group->first.cause == GAP_DAMAGED && group->stream == inquiry->stream &&
		    group->first.sync == inquiry->gap->sync && is_rare(inquiry))
			return xasprintf(
				"%s is damaged, at or before offset %#llx: its packets make no sense there; " COPY_AGAIN,
				inquiry->stream->name, group->first.offset);
	return NULL;
}

static bool is_vouched_for(const struct mapping *mapping)
{
	return mapping && mapping->file && is_named_by_content(mapping->file) &&
	       is_as_recorded(mapping->file);
}

/* Checks for one damaged byte of trace. Changed code that ran just once can look the same. */
static char *suspect_byte(struct inquiry *inquiry)
{
	const struct mapping *mapping = inquiry->gap->mapping;
	size_t offset;

	if (!is_rare(inquiry) || !lab_find_bad_byte(&inquiry->lab, &offset))
		return NULL;
	return xasprintf(
		"%s is most likely damaged: with one other byte at offset %#zx, all around it decodes; %s" COPY_AGAIN,
		inquiry->stream->name, offset,
		mapping && !is_vouched_for(mapping) ? "if the code is surely what ran, " : "");
}

static char *suspect_code(struct inquiry *inquiry)
{
	const struct gap *gap = inquiry->gap;

	/* Code that is simply missing needs no diagnosis. */
	if (!gap->mapping)
		return NULL;
	if (is_vouched_for(gap->mapping))
		return xasprintf(
			"%s is most likely damaged, between offsets %#llx and %#llx, unless the program changed its own code: %s is as it was recorded; " COPY_AGAIN,
			inquiry->stream->name, gap->sync, gap->offset, gap->mapping->path);
	return xasprintf(
		"%s is most likely not the code that ran: %llu of %llu stretches of trace disagree, and no other address for it helps; if it was rebuilt, supply the original with --elf",
		gap->mapping->path, inquiry->log->nr_suspect_intervals, inquiry->nr_intervals);
}

static char *(*const suspicions[])(struct inquiry *) = {
	suspect_stored_copy, suspect_file_offset, suspect_address, suspect_named_file,
	suspect_packets,     suspect_byte,	  suspect_code,
};

char *diagnose(const struct gap_log *log, struct flow *flow, u64 nr_intervals)
{
	char *settings = guess_settings(log);

	if (settings)
		return settings;
	vec_for_each(group, &log->groups) {
		struct inquiry inquiry = { log,		  &log->trace->image, &group->first,
					   group->stream, nr_intervals,	      {} };
		char *verdict = NULL;

		if (!gap_is_suspect(inquiry.gap))
			continue;
		lab_init(&inquiry.lab, flow, log->trace, group);
		for (size_t i = 0; i < ARRAY_SIZE(suspicions) && !verdict; i++)
			verdict = suspicions[i](&inquiry);
		lab_free(&inquiry.lab);
		return verdict;
	}
	return NULL;
}
