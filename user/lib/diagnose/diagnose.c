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

struct evidence {
	const struct gap_log *log;
	const struct image *image;
	const struct gap *gap; /* the first that is suspect */
	const struct stream *stream;
	u64 nr_intervals;
	struct trial trial;
};

static char *suspect_address(struct evidence *evidence)
{
	s64 shift;
	const struct mapping *mapping = trial_find_shift(&evidence->trial, evidence->image, &shift);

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

static char *suspect_stored_copy(struct evidence *evidence)
{
	space_for_each(mapping, evidence->gap->space)
		if (mapping->file && is_named_by_content(mapping->file) &&
		    !is_as_recorded(mapping->file) &&
		    image_find(evidence->image, evidence->gap->space, mapping->start) == mapping)
			return xasprintf(
				"the capture's copy of %s is not the code that ran: " CAPTURE_CODE
				"/%s has changed since the recording; restore it, or supply the original with --elf",
				mapping->path, mapping->file->location);
	return NULL;
}

static char *suspect_named_file(struct evidence *evidence)
{
	space_for_each(named, &evidence->image->everywhere) {
		const struct mapping *recorded = space_find_other_code(evidence->gap->space, named);

		if (recorded)
			return xasprintf(
				"%s is not the code that ran: it differs from the capture's copy of %s; leave it out",
				named->path, recorded->path);
	}
	return NULL;
}

/* Checks the mapping's file offset. If that is wrong, no shift of the address may find the code. */
static char *suspect_file_offset(struct evidence *evidence)
{
	const struct mapping *mapping = evidence->gap->mapping;
	__autovec struct load_segments segments = {};

	if (!mapping || !mapping->file || !mapping->file->bytes.size)
		return NULL;
	code_file_segments(mapping->file, &segments);
	vec_for_each(segment, &segments.list) {
		u64 offset = segment->offset - segment->offset % PAGE;
		u64 pages = (segment->offset % PAGE + segment->size + PAGE - 1) / PAGE;

		if (segment->executable && mapping->offset != offset &&
		    pages * PAGE == mapping->end - mapping->start)
			return xasprintf(
				"%s is mapped from the wrong file offset: its code is at 0x%llx, not 0x%llx; correct the sideband",
				mapping->path, offset, mapping->offset);
	}
	return NULL;
}

static bool is_rare(const struct evidence *evidence)
{
	return evidence->log->nr_suspect_intervals <= max(evidence->nr_intervals / RARITY, 1ULL);
}

static char *suspect_packets(struct evidence *evidence)
{
	vec_for_each(group, &evidence->log->groups)
		if (group->first.cause == GAP_DAMAGED && group->stream == evidence->stream &&
		    group->first.sync == evidence->gap->sync && is_rare(evidence))
			return xasprintf(
				"%s is damaged, at or before offset %#llx: its packets make no sense there; " COPY_AGAIN,
				evidence->stream->name, group->first.offset);
	return NULL;
}

static bool is_intact_copy(const struct mapping *mapping)
{
	return mapping && mapping->file && is_named_by_content(mapping->file) &&
	       is_as_recorded(mapping->file);
}

/* Checks for one damaged byte of trace. Changed code that ran just once can look the same. */
static char *suspect_byte(struct evidence *evidence)
{
	const struct mapping *mapping = evidence->gap->mapping;
	size_t offset;

	if (!is_rare(evidence) || !trial_find_bad_byte(&evidence->trial, &offset))
		return NULL;
	return xasprintf(
		"%s is most likely damaged: with one other byte at offset %#zx, all around it decodes; %s" COPY_AGAIN,
		evidence->stream->name, offset,
		mapping && !is_intact_copy(mapping) ? "if the code is surely what ran, " : "");
}

static char *suspect_code(struct evidence *evidence)
{
	const struct gap *gap = evidence->gap;

	/* Code that is simply missing needs no diagnosis. */
	if (!gap->mapping)
		return NULL;
	if (is_intact_copy(gap->mapping))
		return xasprintf(
			"%s is most likely damaged, between offsets %#llx and %#llx, unless the program changed its own code: %s is as it was recorded; " COPY_AGAIN,
			evidence->stream->name, gap->sync, gap->offset, gap->mapping->path);
	return xasprintf(
		"%s is most likely not the code that ran: %llu of %llu stretches of trace disagree, and no other address for it helps; if it was rebuilt, supply the original with --elf",
		gap->mapping->path, evidence->log->nr_suspect_intervals, evidence->nr_intervals);
}

static char *(*const checks[])(struct evidence *) = {
	suspect_stored_copy, suspect_file_offset, suspect_address, suspect_named_file,
	suspect_packets,     suspect_byte,	  suspect_code,
};

char *diagnose(const struct gap_log *log, struct flow *flow, u64 nr_intervals)
{
	char *settings = guess_settings(log);

	if (settings)
		return settings;
	vec_for_each(group, &log->groups) {
		struct evidence evidence = { log,	    &log->trace->image, &group->first,
					     group->stream, nr_intervals,	{} };
		char *verdict = NULL;

		if (!gap_is_suspect(evidence.gap))
			continue;
		trial_init(&evidence.trial, flow, log->trace, group);
		for (size_t i = 0; i < ARRAY_SIZE(checks) && !verdict; i++)
			verdict = checks[i](&evidence);
		flow_worker_free(evidence.trial.worker);
		return verdict;
	}
	return NULL;
}
