/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Packs the bytes of several sources into CoreSight frames, for the tools that make traces. */
#ifndef SPT_TOOLS_CORESIGHT_H
#define SPT_TOOLS_CORESIGHT_H

#include "lib/base/vec.h"

#define FRAME_SIZE 16

struct sourced_byte {
	u8 id;
	u8 value;
};

struct buffer {
	VEC(u8) list;
};

struct framer {
	VEC(struct sourced_byte) queue;
};

static inline void buffer_add(struct buffer *out, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*vec_push(&out->list) = ((const u8 *)bytes)[i];
}

static inline void framer_add(struct framer *framer, u8 id, const u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*vec_push(&framer->queue) = (struct sourced_byte){ id, bytes[i] };
}

/* Past the end, the null source pads. */
static inline struct sourced_byte framer_peek(const struct framer *framer, size_t at)
{
	return at < framer->queue.count ? framer->queue.items[at] : (struct sourced_byte){};
}

/* Empties the framer into whole frames, of which the first names its source. */
static inline void framer_flush(struct framer *framer, struct buffer *out)
{
	u8 id = 0;

	for (size_t at = 0; at < framer->queue.count;) {
		u8 frame[FRAME_SIZE] = {}, flags = 0;

		for (int slot = 0; slot < FRAME_SIZE; slot += 2) {
			struct sourced_byte first = framer_peek(framer, at);
			struct sourced_byte second = framer_peek(framer, at + 1);
			bool is_pair = slot + 2 < FRAME_SIZE;

			if (first.id != id) {
				id = first.id;
				frame[slot] = id << 1 | 1;
				frame[slot + 1] = first.value;
				at += is_pair;
			} else if (is_pair && second.id != id) {
				/* The new source takes effect after the byte that follows its name. */
				id = second.id;
				frame[slot] = id << 1 | 1;
				frame[slot + 1] = first.value;
				flags |= BIT(slot / 2);
				at++;
			} else {
				frame[slot] = first.value & ~1;
				frame[slot + 1] = second.value;
				flags |= (first.value & 1) << slot / 2;
				at += 1 + is_pair;
			}
		}
		frame[FRAME_SIZE - 1] = flags;
		buffer_add(out, frame, FRAME_SIZE);
	}
	vec_free(&framer->queue);
}

#endif
