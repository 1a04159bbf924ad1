// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A frame's odd bytes are data. Each even byte is data too if its low bit is 0, and otherwise names
 * the source of what follows. The last byte has a bit for each even one: the low bit of the data,
 * or whether the new source takes over only after the next byte.
 */
#include "lib/base/message.h"
#include "lib/base/unaligned.h"
#include "lib/protocol/coresight/sorter.h"

#define FRAME_SIZE	  16
#define FIRST_RESERVED_ID 0x70
#define EVEN_LOW_BITS	  0x0001000100010001ULL

/* A frame sync comes between frames. Linux writes four in a row where data was lost. */
#define FRAME_SYNC	"\xff\xff\xff\x7f"
#define FRAME_SYNC_SIZE 4
#define BARRIER		FRAME_SYNC FRAME_SYNC FRAME_SYNC FRAME_SYNC
/* A trace port sends this as filler, at any point, while it is idle. */
#define HALF_SYNC      "\xff\x7f"
#define HALF_SYNC_SIZE 2

/* Arm's DSTREAM probe ends each block with a footer of its own. */
#define DSTREAM_BLOCK_SIZE  512
#define DSTREAM_FOOTER_SIZE 8

/* The framings of a trace buffer, of a trace port, and of a port captured by DSTREAM. */
static const char framing_buffer[] = "coresight";
static const char framing_port[] = "tpiu";
static const char framing_dstream[] = "dstream";

struct deformatter {
	struct sorter *sorter;
	u8 id;	    /* of the source that is sending */
	u8 last_id; /* of the last bytes that were kept */
	bool is_aligned;
	u32 filled;
	u8 frame[FRAME_SIZE];
};

const char *coresight_parse_framing(const char *name, const char **framing)
{
	static const char *const framings[] = { framing_buffer, framing_port, framing_dstream };

	*framing = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(framings); i++)
		if (!strcasecmp(name, framings[i]))
			*framing = framings[i];
	return *framing || !strcasecmp(name, "none") ? NULL : "none, coresight, tpiu or dstream";
}

int coresight_check_framing(const struct stream *stream)
{
	const char *framing;

	if (!stream->info.framing ||
	    (!coresight_parse_framing(stream->info.framing, &framing) && framing))
		return 0;
	return fail("%s has the framing '%s', which this spt does not know; upgrade spt",
		    stream->name, stream->info.framing);
}

/* A thread runs on one CPU at a time, so its stream is not split. A break marks each migration. */
static void put(struct deformatter *deformatter, const u8 *bytes, size_t size)
{
	struct sorter *sorter = deformatter->sorter;
	const struct stream *whole = sorter->whole;
	u8 id = deformatter->id;

	if (!id || id >= FIRST_RESERVED_ID)
		return;
	if (whole->info.tid && id != deformatter->last_id)
		vec_for_each(source, &whole->sources)
			if (source->trace_id == id)
				sorter_break(sorter,
					     (struct stream_break){
						     .cause = BREAK_PAUSE,
						     .source = 1 + source - whole->sources.items });
	deformatter->last_id = id;
	sorter_put(sorter, whole->info.tid ? 0 : id, bytes, size);
}

static bool names_a_source(const u8 *frame)
{
	return (get_unaligned_le64(frame) | get_unaligned_le64(frame + sizeof(u64))) &
	       EVEN_LOW_BITS;
}

static void sort_frame(struct deformatter *deformatter, const u8 *frame)
{
	u8 data[FRAME_SIZE];

	memcpy(data, frame, FRAME_SIZE);
	for (int i = 0; i < FRAME_SIZE; i += 2)
		data[i] |= frame[FRAME_SIZE - 1] >> i / 2 & 1;
	if (likely(!names_a_source(frame))) {
		put(deformatter, data, FRAME_SIZE - 1);
		return;
	}
	for (int i = 0; i < FRAME_SIZE; i += 2) {
		bool is_delayed = frame[FRAME_SIZE - 1] >> i / 2 & 1, switches = frame[i] & 1;

		if (!switches)
			put(deformatter, data + i, 1);
		else if (!is_delayed)
			deformatter->id = frame[i] >> 1;
		if (i + 2 < FRAME_SIZE)
			put(deformatter, data + i + 1, 1);
		if (switches)
			deformatter->id = frame[i] >> 1;
	}
}

static void sort_buffer(struct sorter *sorter, struct span span)
{
	const struct mapped_file *bytes = &span.stream->bytes;
	struct deformatter deformatter = { .sorter = sorter };

	for (size_t size; span.end - span.start >= FRAME_SIZE; span.start += size) {
		const u8 *frame = bytes->data + span.start;

		size = FRAME_SIZE;
		if (!memcmp(frame, BARRIER, FRAME_SIZE)) {
			sorter_break(sorter, (struct stream_break){ .cause = "wrap" });
			deformatter.id = 0;
		} else if (!memcmp(frame, FRAME_SYNC, FRAME_SYNC_SIZE)) {
			size = FRAME_SYNC_SIZE;
		} else {
			sort_frame(&deformatter, frame);
		}
		release_behind(bytes, span.start, span.start + size);
	}
}

/* A capture from a port may begin anywhere, so frames count from its first frame sync. */
static void take_port_bytes(struct deformatter *deformatter, const u8 *at, const u8 *end)
{
	if (!deformatter->is_aligned)
		at = memmem(at, end - at, FRAME_SYNC, FRAME_SYNC_SIZE) ?: end;
	deformatter->is_aligned |= at < end;
	for (; end - at >= HALF_SYNC_SIZE; at += HALF_SYNC_SIZE) {
		if (!memcmp(at, FRAME_SYNC, HALF_SYNC_SIZE)) {
			deformatter->filled = 0;
		} else if (memcmp(at, HALF_SYNC, HALF_SYNC_SIZE) != 0) {
			memcpy(deformatter->frame + deformatter->filled, at, HALF_SYNC_SIZE);
			deformatter->filled = (deformatter->filled + HALF_SYNC_SIZE) % FRAME_SIZE;
			if (!deformatter->filled)
				sort_frame(deformatter, deformatter->frame);
		}
	}
}

static void sort_port(struct sorter *sorter, struct span span)
{
	const struct mapped_file *bytes = &span.stream->bytes;
	bool has_footers = !strcasecmp(span.stream->info.framing, framing_dstream);
	size_t step = has_footers ? DSTREAM_BLOCK_SIZE : span.end - span.start;
	struct deformatter deformatter = { .sorter = sorter };

	for (; span.start < span.end; span.start += step) {
		size_t end =
			min(span.start + step - (has_footers ? DSTREAM_FOOTER_SIZE : 0), span.end);

		take_port_bytes(&deformatter, bytes->data + span.start, bytes->data + end);
		release_behind(bytes, span.start, end);
	}
}

void coresight_sort_frames(struct sorter *sorter)
{
	bool is_buffer = !strcasecmp(sorter->whole->info.framing, framing_buffer);

	sorter_for_each_piece(sorter, is_buffer ? sort_buffer : sort_port);
}
