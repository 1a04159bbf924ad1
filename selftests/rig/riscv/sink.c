// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The RAM sink, which has either a way into system memory or an SRAM. */
#include <string.h>

#include "lib/base/alloc.h"
#include "model.h"

#define START	      0x10
#define LIMIT	      0x18
#define WRITE_POINTER 0x20
#define READ_POINTER  0x28
#define DATA	      0x40
#define HIGH	      4 /* added to an offset */

#define CONTROL_SYSTEM_MEMORY BIT(4)
#define CONTROL_STOP_ON_WRAP  BIT(8)
#define CONTROL_FORMAT	      0x7600
#define WRAPPED		      BIT(0)

#define IDLE	    0xff
#define SRAM_BYTES  (16 * KIB)
#define RAM_START   0x80000000
#define RAM_END	    0xc0000000
#define FIXED_START 0xbf000000

static u32 word_bytes(const struct component *sink)
{
	return sink->traits & SRAM ? 4 : 16;
}

static u64 address_in(const struct component *sink, u32 offset)
{
	return (u64)REGISTER(sink, offset + HIGH) << 32 | (REGISTER(sink, offset) & ~WRAPPED);
}

static u32 legalize(struct component *sink, u32 offset, u32 value)
{
	bool sram = sink->traits & SRAM;

	switch (offset) {
	case CONTROL:
		return sram ? value & ~CONTROL_SYSTEM_MEMORY : value | CONTROL_SYSTEM_MEMORY;
	case START:
		return sram ? 0 : sink->traits & FIXED ? FIXED_START : value & -COMPONENT_BYTES;
	case LIMIT:
		return sram ? SRAM_BYTES - 4 : value & -word_bytes(sink);
	case WRITE_POINTER:
		return value & (-word_bytes(sink) | WRAPPED) & (sram ? SRAM_BYTES - 1 : U32_MAX);
	case READ_POINTER:
		return sram ? value % SRAM_BYTES : 0;
	default:
		return sram || sink->traits & FIXED ? 0 : value;
	}
}

static u32 read_register(struct component *sink, u32 offset)
{
	u32 *pointer = &REGISTER(sink, READ_POINTER), word = 0;

	if (offset != DATA || !sink->sram)
		return REGISTER(sink, offset);
	if (!component_is_idle(sink))
		log_error(sink, "is read while enabled");
	memcpy(&word, sink->sram + *pointer, sizeof(word));
	*pointer = (*pointer + sizeof(word)) % SRAM_BYTES;
	return word;
}

static bool is_in_memory(const struct component *sink)
{
	u64 start = address_in(sink, START), limit = address_in(sink, LIMIT);
	u64 next = address_in(sink, WRITE_POINTER);

	return start <= next && next <= limit &&
	       (sink->traits & SRAM || (start >= RAM_START && limit < RAM_END));
}

static void check_settings(struct component *sink)
{
	if (REGISTER(sink, CONTROL) & (CONTROL_STOP_ON_WRAP | CONTROL_FORMAT))
		log_error(sink, "is enabled with the control value %#x", REGISTER(sink, CONTROL));
	if (!is_in_memory(sink) || sink->traits & FIXED)
		log_error(sink, "is enabled on memory that is not its driver's");
	if (sink->traits & SRAM && !sink->sram)
		sink->sram = xcalloc(SRAM_BYTES, 1);
}

const struct component_type sink_type = {
	.rules =
		(const struct register_rule[]){
			{ CONTROL, 0x771b, 0x7713 },
			{ START, U32_MAX, ~3U },
			{ START + HIGH, U32_MAX, 0xff },
			{ LIMIT, U32_MAX, ~3U },
			{ LIMIT + HIGH, U32_MAX, 0xff },
			{ WRITE_POINTER, U32_MAX, ~2U },
			{ WRITE_POINTER + HIGH, U32_MAX, 0xff },
			{ READ_POINTER, U32_MAX, ~3U },
			{},
		},
	.read = read_register,
	.legalize = legalize,
	.check_settings = check_settings,
};

static void store_word(struct component *sink, const u8 *word)
{
	u64 address = address_in(sink, WRITE_POINTER);
	u32 *pointer = &REGISTER(sink, WRITE_POINTER);

	if (!is_in_memory(sink))
		return;
	if (sink->sram)
		memcpy(sink->sram + address, word, word_bytes(sink));
	else
		machine->write_physical(address, word, word_bytes(sink));
	if (address == address_in(sink, LIMIT))
		*pointer = REGISTER(sink, START) | WRAPPED;
	else
		*pointer += word_bytes(sink);
}

void sink_store(struct component *sink, bool all)
{
	size_t size = word_bytes(sink), done = 0;

	if (sink->traits & CLOGGED) {
		sink->queue.count = min(sink->queue.count, size);
		return;
	}
	while (all && sink->queue.count % size)
		*vec_push(&sink->queue) = IDLE;
	for (; done + size <= sink->queue.count; done += size)
		store_word(sink, sink->queue.items + done);
	sink->queue.count -= done;
	if (done)
		memmove(sink->queue.items, sink->queue.items + done, sink->queue.count);
}
