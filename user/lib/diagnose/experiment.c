// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <string.h>

#include "lib/diagnose/experiment.h"

#define PAGE	       4096
#define MAX_BYTE_SHIFT 256
/* The bits and trace events that must decode before success is more than luck. */
#define MIN_EVIDENCE 24
/* Bytes to decode in each search: about a second's worth, and less for a tiny trace. */
#define BUDGET		(128 * MIB)
#define BUDGET_PER_BYTE (512 * KIB)
/* More than any trace has without repeats. */
#define USUAL_INSTRUCTIONS_PER_BYTE 256
#define MIN_EXPERIMENT_COST	    KIB
/* Extra bytes for the status packets of the sync point that ends the interval. */
#define SYNC_ALLOWANCE 256
/* The range to search around a gap, which may be reported after or just before the bad byte. */
#define LOOK_AHEAD    24
#define LOOK_BACK     32
#define LOOK_FAR_BACK 256

void trial_init(struct trial *trial, struct flow *flow, const struct trace *trace,
		const struct gap_group *group)
{
	const struct stream *stream = group->stream;
	struct chunk chunk = { .protocol = protocol_of(trace, stream) };
	size_t earlier =
		vec_partition_point(&stream->breaks, item, item->offset <= group->first.sync);
	struct piece piece;

	trace_piece(trace, stream, earlier, &piece);
	chunk.span = (struct span){ stream, group->first.sync + 1, piece.span.end };
	chunk.until = chunk.protocol->find_sync(chunk.span);
	chunk.span.start--;
	*trial = (struct trial){ flow_trial_worker_new(flow), &group->first, chunk, 0 };
}

static bool decodes(struct trial *trial, const struct chunk *chunk, const struct mapping *mapping,
		    s64 shift)
{
	u64 size = chunk->until - chunk->span.start, instructions = 0;
	bool fits = trial->budget > 0 && flow_try_shift(trial->worker, chunk, mapping, shift,
							&instructions) >= MIN_EVIDENCE;

	trial->budget -= (s64)max(size, MIN_EXPERIMENT_COST);
	/* Repeat messages let a few bytes stand for any amount of code, so charge for that too. */
	if (instructions > size * USUAL_INSTRUCTIONS_PER_BYTE)
		trial->budget -= (s64)instructions;
	return fits;
}

static void refill_budget(struct trial *trial)
{
	u64 size = trial->interval.until - trial->interval.span.start;

	trial->budget = (s64)min(BUDGET, size * BUDGET_PER_BYTE);
}

/* A loader moves ELF by whole pages. Code that has moved by less was rebuilt. */
static bool may_shift_by(const struct mapping *mapping, s64 shift)
{
	const struct mapped_file *bytes = &mapping->file->bytes;

	return bytes->size < SELFMAG || memcmp(bytes->data, ELFMAG, SELFMAG) != 0 ||
	       (mapping->start + shift - mapping->offset) % PAGE == 0;
}

static bool fits(struct trial *trial, const struct mapping *mapping, s64 shift)
{
	return shift && may_shift_by(mapping, shift) &&
	       decodes(trial, &trial->interval, mapping, shift);
}

/* The address that failed may be in any page of the mapping, once that is moved by @nudge. */
static s64 find_page(struct trial *trial, const struct mapping *mapping, s64 nudge)
{
	u64 page = trial->gap->address - (trial->gap->address - mapping->start - nudge) % PAGE;

	for (u64 offset = 0; offset < mapping->region->size && trial->budget > 0; offset += PAGE)
		if (fits(trial, mapping, (s64)(page - mapping->start - offset)))
			return (s64)(page - mapping->start - offset);
	return 0;
}

static s64 find_shift(struct trial *trial, const struct mapping *mapping)
{
	s64 misalignment = (s64)((mapping->start - mapping->offset) % PAGE), shift;

	if (!mapping->region)
		return 0;
	shift = find_page(trial, mapping, 0);
	if (!shift && misalignment)
		shift = find_page(trial, mapping, -misalignment);
	/* Misplaced code may decode as a jump to anywhere, so the gap need not be near it. */
	if (!shift && misalignment && fits(trial, mapping, -misalignment))
		shift = -misalignment;
	if (shift || trial->gap->address - mapping->start + MAX_BYTE_SHIFT >
			     mapping->region->size + 2ULL * MAX_BYTE_SHIFT)
		return shift;
	for (shift = 1; shift <= MAX_BYTE_SHIFT; shift = shift > 0 ? -shift : 1 - shift)
		if (fits(trial, mapping, shift))
			return shift;
	return 0;
}

const struct mapping *trial_find_shift(struct trial *trial, const struct image *image, s64 *shift)
{
	const struct space *spaces[] = { &image->everywhere, trial->gap->space };
	const struct mapping *nearest = trial->gap->mapping;

	refill_budget(trial);
	*shift = nearest ? find_shift(trial, nearest) : 0;
	if (*shift)
		return nearest;
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		space_for_each(mapping, spaces[i]) {
			/* An address in the wrong segment of a file still points to that file. */
			if (nearest && (mapping == nearest || mapping->file != nearest->file))
				continue;
			*shift = find_shift(trial, mapping);
			if (*shift)
				return mapping;
		}
	}
	return NULL;
}

/*
 * Tries other values for one @byte of @chunk. With @likeliest, it flips one bit or all eight;
 * otherwise it tries the remaining values.
 */
static bool mends(struct trial *trial, const struct chunk *chunk, u8 *byte, bool likeliest)
{
	const u8 original = *byte;
	bool mended = false;

	for (unsigned int mask = 1; mask <= 0xff && !mended; mask++) {
		if ((mask == 0xff || !(mask & (mask - 1))) != likeliest)
			continue;
		*byte = original ^ mask;
		mended = decodes(trial, chunk, &(struct mapping){}, 0);
	}
	*byte = original;
	return mended;
}

bool trial_find_bad_byte(struct trial *trial, size_t *offset)
{
	static const struct {
		s64 latest, earliest; /* from the gap */
		bool likeliest;
	} sweeps[] = {
		{ 0, -LOOK_FAR_BACK, true },
		{ LOOK_AHEAD, 1, true },
		{ 0, -LOOK_BACK, false },
		{ LOOK_AHEAD, 1, false },
	};
	struct span span = trial->interval.span;
	size_t size = min(trial->interval.until + SYNC_ALLOWANCE, span.end) - span.start;
	__autofree u8 *bytes = memcpy(xcalloc(size, 1), span.stream->bytes.data + span.start, size);
	struct stream copy = *span.stream;
	struct chunk chunk = {
		.protocol = trial->interval.protocol,
		.span = { &copy, 0, size },
		.until = trial->interval.until - span.start,
	};
	bool is_found = false;

	copy.bytes = (struct mapped_file){ bytes, size };
	refill_budget(trial);
	for (size_t i = 0; i < ARRAY_SIZE(sweeps) && !is_found; i++) {
		for (s64 distance = sweeps[i].latest; distance >= sweeps[i].earliest; distance--) {
			size_t at = trial->gap->offset + distance - span.start;

			is_found =
				at < size && mends(trial, &chunk, &bytes[at], sweeps[i].likeliest);
			if (is_found) {
				*offset = span.start + at;
				break;
			}
		}
	}
	/* A changed byte may look like a guest's packet, so the copy may have its own survey. */
	if (copy.survey != span.stream->survey)
		free(copy.survey);
	return is_found;
}
