// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Where code and trace disagree, the gap itself cannot say which is wrong. Experiments on the
 * first interval that failed can: does it decode with a mapping moved, or with one byte mended?
 */
#include <string.h>

#include "timeline/diagnose.h"

#define PAGE			4096
#define MAX_BYTE_SHIFT		256
#define MAX_ADDRESS_PACKET_SIZE 9
/* The bits and cues that must decode before success is more than luck. */
#define MIN_EVIDENCE 24
/* The bytes of trace that the experiments may parse: a few tenths of a second. */
#define BUDGET		    (128 * MIB)
#define MIN_EXPERIMENT_COST KIB
/* Room for the status that closes an interval. */
#define SYNC_ALLOWANCE 256
/* With fewer, one bad interval is not an exception. */
#define MIN_INTERVALS 3

struct lab {
	struct flow_worker *worker;
	const struct gap *gap;
	struct chunk interval;
	s64 budget;
};

static bool decodes(struct lab *lab, const struct chunk *chunk, const struct mapping *mapping,
		    s64 shift)
{
	lab->budget -= (s64)max((u64)(chunk->until - chunk->span.start), MIN_EXPERIMENT_COST);
	return lab->budget > 0 &&
	       flow_try_shift(lab->worker, chunk, mapping, shift) >= MIN_EVIDENCE;
}

/* Returns how much higher @mapping really lies, or 0. */
static s64 find_shift(struct lab *lab, const struct mapping *mapping)
{
	u64 page = lab->gap->address - (lab->gap->address - mapping->start) % PAGE;
	u64 size = mapping->region ? mapping->region->size : 0;

	/* The address that failed may be in any page of it. */
	for (u64 offset = 0; offset < size && lab->budget > 0; offset += PAGE) {
		s64 shift = (s64)(page - mapping->start - offset);

		if (shift && decodes(lab, &lab->interval, mapping, shift))
			return shift;
	}
	if (!size ||
	    lab->gap->address - mapping->start + MAX_BYTE_SHIFT > size + 2 * MAX_BYTE_SHIFT)
		return 0;
	for (s64 shift = 1; shift <= MAX_BYTE_SHIFT; shift = shift > 0 ? -shift : 1 - shift)
		if (decodes(lab, &lab->interval, mapping, shift))
			return shift;
	return 0;
}

static char *try_mapping(struct lab *lab, const struct mapping *mapping)
{
	s64 shift = find_shift(lab, mapping);
	u64 distance = shift < 0 ? -(u64)shift : (u64)shift;

	if (!shift)
		return NULL;
	return xasprintf(
		"%s is mapped at the wrong address: the trace fits it %#llx bytes %s; %s that %s its @BIAS, its @ADDRESS or its place in the sideband",
		mapping->path, distance, shift > 0 ? "higher" : "lower",
		shift > 0 ? "add" : "subtract", shift > 0 ? "to" : "from");
}

static char *try_shifts(struct lab *lab, const struct image *image)
{
	const struct space *spaces[] = { &image->everywhere, lab->gap->space };
	char *diagnosis = lab->gap->mapping ? try_mapping(lab, lab->gap->mapping) : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		vec_for_each(mapping, &spaces[i]->mappings)
			if (!diagnosis && mapping != lab->gap->mapping)
				diagnosis = try_mapping(lab, mapping);
	return diagnosis;
}

/* Whether one other byte in the packet that led nowhere makes the whole interval decode. */
static bool can_mend_address(struct lab *lab)
{
	struct span span = lab->interval.span;
	size_t size = min(lab->interval.until + SYNC_ALLOWANCE, span.end) - span.start;
	__autofree u8 *bytes = memcpy(xcalloc(size, 1), span.stream->bytes.data + span.start, size);
	size_t first = lab->gap->offset - span.start;
	struct stream copy = *span.stream;
	struct chunk chunk = {
		lab->interval.protocol, { &copy, 0, size }, lab->interval.until - span.start, false
	};

	copy.bytes = (struct mapped_file){ bytes, size };
	for (size_t at = first; at < min(first + MAX_ADDRESS_PACKET_SIZE, size); at++) {
		u8 original = bytes[at];

		while (++bytes[at] != original)
			if (decodes(lab, &chunk, &(struct mapping){}, 0))
				return true;
	}
	return false;
}

static struct chunk interval_of(const struct trace *trace, const struct gap_group *group)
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
	return chunk;
}

static char *examine(struct lab *lab, const struct gap_log *log, u64 nr_intervals)
{
	bool isolated = log->nr_suspect_intervals == 1;
	const struct gap *gap = lab->gap;
	char *diagnosis = try_shifts(lab, &log->trace->image);

	if (diagnosis)
		return diagnosis;
	lab->budget = BUDGET;
	if (isolated && gap->cause == GAP_NO_CODE && can_mend_address(lab))
		return xasprintf(
			"%s is damaged: with one other byte in the address at offset %#llx, it all decodes; copy the trace again, or record again",
			lab->interval.span.stream->name, gap->offset);
	if (gap->cause == GAP_NO_CODE)
		return NULL;
	if (isolated && nr_intervals >= MIN_INTERVALS)
		return xasprintf(
			"%s is most likely damaged, between offsets %#llx and %#llx: the code fits the other %llu stretches of trace; copy the trace again, or record again",
			lab->interval.span.stream->name, gap->sync, gap->offset, nr_intervals - 1);
	return xasprintf(
		"%s is most likely not the code that ran: %llu of %llu stretches of trace disagree, and no other address for it helps; if it was rebuilt, supply the original with --elf",
		gap->mapping ? gap->mapping->path : "the program", log->nr_suspect_intervals,
		nr_intervals);
}

char *diagnose(const struct gap_log *log, struct flow *flow, u64 nr_intervals)
{
	vec_for_each(group, &log->groups) {
		struct lab lab = { .gap = &group->first, .budget = BUDGET };
		char *diagnosis;

		if (!gap_is_suspect(lab.gap))
			continue;
		lab.worker = flow_worker_new(flow);
		lab.interval = interval_of(log->trace, group);
		diagnosis = examine(&lab, log, nr_intervals);
		flow_worker_free(lab.worker);
		return diagnosis;
	}
	return NULL;
}
