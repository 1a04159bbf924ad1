// SPDX-License-Identifier: GPL-2.0
/*
 * Copies a sink's trace to the ring.  Where some is missing, the copy gets the message that an
 * encoder sends when it has dropped trace, so that any decoder shows the gap at its place.
 */
#include "riscv.h"

/* An N-Trace byte has six bits of a message, above two that say whether it ends there. */
#define PAYLOAD_BITS   6
#define PAYLOAD	       GENMASK(7, 2)
#define END_OF_MESSAGE GENMASK(1, 0)
#define IDLE	       0xff

/* The Error message: its code, SRC, four bits of type (0 is an overflow), and what was lost. */
#define ERROR_CODE	   8
#define ERROR_TYPE_BITS	   4
#define LOST_PROGRAM_TRACE 4

/* ProgTraceSync, DirectBranchSync, IndirectBranchSync and IndirectBranchHistSync. */
#define SYNC_CODES (BIT_ULL(9) | BIT_ULL(11) | BIT_ULL(12) | BIT_ULL(29))

/* A decoder knows where a message begins only from the end of the one before. */
bool rv_is_sync(const u8 *bytes)
{
	return (bytes[0] & END_OF_MESSAGE) == END_OF_MESSAGE && !(bytes[1] & END_OF_MESSAGE) &&
	       (SYNC_CODES & BIT_ULL(FIELD_GET(PAYLOAD, bytes[1])));
}

struct copy {
	struct spt_buffer *buffer;
	u64 position;
	u64 limit;
	bool cut_short;
};

static void put(struct copy *copy, const u8 *bytes, size_t size)
{
	const struct spt_buffer *buffer = copy->buffer;
	size_t region_size = spt_region_size(buffer);

	if (size > copy->limit - copy->position) {
		size = copy->limit - copy->position;
		copy->cut_short = true;
	}
	while (size) {
		size_t offset = copy->position % buffer->size;
		size_t part = min(size, region_size - offset % region_size);

		memcpy(buffer->regions[offset / region_size].bytes + offset % region_size, bytes,
		       part);
		copy->position += part;
		bytes += part;
		size -= part;
	}
}

static void put_byte(struct copy *copy, u8 byte)
{
	put(copy, &byte, 1);
}

static void put_gap(struct copy *copy, const struct rv_component *ram)
{
	const struct rv_component *encoder;

	for_each_encoder(encoder, ram) {
		unsigned int bits = rv_encoder_source_bits(encoder);
		u32 message = LOST_PROGRAM_TRACE << (ERROR_TYPE_BITS + bits) |
			      rv_encoder_source_id(encoder);

		if (!encoder->encoder.chosen)
			continue;
		put_byte(copy, FIELD_PREP(PAYLOAD, ERROR_CODE));
		for (; message >> PAYLOAD_BITS; message >>= PAYLOAD_BITS)
			put_byte(copy, FIELD_PREP(PAYLOAD, message));
		put_byte(copy, FIELD_PREP(PAYLOAD, message) | END_OF_MESSAGE);
	}
}

static bool ends_message(const struct rv_sink *sink, size_t offset)
{
	return (sink->memory[offset % sink->size] & END_OF_MESSAGE) == END_OF_MESSAGE;
}

/* Copies whole messages only.  @end may exceed the sink's size; offsets then wrap. */
static void put_messages(struct copy *copy, const struct rv_sink *sink, size_t start, size_t end,
			 bool wrapped)
{
	while (wrapped && start < end) {
		put_byte(copy, IDLE);
		if (ends_message(sink, start++))
			break;
	}
	while (end > start && !ends_message(sink, end - 1))
		end--;
	while (start < end) {
		size_t offset = start % sink->size, part = min(end - start, sink->size - offset);

		put(copy, sink->memory + offset, part);
		start += part;
	}
}

/* @ram is disabled, and no other CPU uses it.  @whole is false if its last trace was lost. */
enum spt_ending rv_drain(struct rv_component *ram, const struct spt_stretch *stretch, bool whole)
{
	struct spt_buffer *buffer = stretch->buffer;
	struct copy copy = { buffer, buffer->written, stretch->limit ?: U64_MAX };
	const struct rv_sink *sink = &ram->sink;
	bool wrapped = false;
	size_t next;

	if (!(rv_read(ram, TR_CONTROL) & TR_CONTROL_ACTIVE) ||
	    !rv_sink_fetch(ram, &next, &wrapped)) {
		whole = false;
	} else if (wrapped) {
		buffer->laps_unknown = true;
		put_gap(&copy, ram);
		put_messages(&copy, sink, next, next + sink->size, true);
	} else {
		put_messages(&copy, sink, 0, next, false);
	}
	if (!whole)
		put_gap(&copy, ram);
	/* Pairs with readers of the position. */
	smp_store_release(&buffer->written, copy.position);

	if (!whole)
		return SPT_ENDED_IN_ERROR;
	if (copy.cut_short)
		return SPT_ENDED_FULL;
	/* A wrap of the sink is no loss if the ring overwrites too, and is no larger. */
	if (wrapped && (stretch->limit || sink->size < buffer->size))
		return SPT_ENDED_OVERFLOWED;
	return SPT_ENDED_WELL;
}
