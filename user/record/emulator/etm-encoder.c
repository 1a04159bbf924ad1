// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "record/emulator/etm-encoder.h"

/* The most that one packet holds. */
#define MOST_ATOMS 24
/* AArch64, non-secure, EL0. */
#define USER_CONTEXT   0x30
#define HAS_CONTEXT_ID 0x80

enum header {
	TRACE_INFO = 0x01,
	TIMESTAMP = 0x02,
	TRACE_ON = 0x04,
	EXCEPTION = 0x06,
	CYCLES_IN_BYTE = 0x0c,
	CYCLES_IN_NUMBER = 0x0e,
	CYCLES_IN_HEADER = 0x10,
	ADDRESS_WITH_CONTEXT = 0x85,
	ATOM_RUN = 0xc0,
	TWO_ATOMS = 0xd8,
	ONE_ATOM = 0xf6,
	THREE_ATOMS = 0xf8,
};

/* For an exact match, and for 17, 32 and 64 bits. */
static const u8 target_headers[] = { 0x90, 0x95, 0x9a, 0x9d };
static const u8 source_headers[] = { 0xb0, 0xb4, 0xb6, 0xb8 };

void etm_encoder_init(struct etm_encoder *encoder, const struct etm_encoder_config *config)
{
	memset(encoder, 0, offsetof(struct etm_encoder, out));
	encoder->config = *config;
}

u32 etm_encoder_trcconfigr(const struct etm_encoder_config *config)
{
	return 1 | !!config->cycle_threshold << 4 | !!config->context_id << 6 |
	       config->timestamps << 11 | config->return_stack << 12;
}

static void put(struct etm_encoder *encoder, u8 byte)
{
	encoder->out[encoder->length++] = byte;
	encoder->bytes_since_sync++;
}

static void put_bytes(struct etm_encoder *encoder, u64 value, unsigned int count)
{
	for (; count; count--, value >>= 8)
		put(encoder, value);
}

static void put_number(struct etm_encoder *encoder, u64 value)
{
	for (; value > 0x7f; value >>= 7)
		put(encoder, value | 0x80);
	put(encoder, value);
}

/* Sends as many of the oldest atoms as one packet can hold. */
static void put_atoms(struct etm_encoder *encoder)
{
	static const u8 five[32] = { [0x00] = 0xd5, [0x0a] = 0xd6, [0x15] = 0xd7, [0x1e] = 0xf5 };
	static const u8 four[16] = { [0xe] = 0xdc, [0x0] = 0xdd, [0xa] = 0xde, [0x5] = 0xdf };
	u32 available = min(encoder->nr_atoms, (u32)MOST_ATOMS);
	u32 count = min((u32)__builtin_ctzll(~encoder->atoms) + 1, available);
	u64 atoms = encoder->atoms;

	if (count >= 4) {
		put(encoder, ATOM_RUN | !(atoms >> (count - 1) & 1) << 5 | (count - 4));
	} else if (available >= 5 && five[atoms % 32]) {
		count = 5;
		put(encoder, five[atoms % 32]);
	} else if (available >= 4 && four[atoms % 16]) {
		count = 4;
		put(encoder, four[atoms % 16]);
	} else {
		count = min(available, 3U);
		put(encoder, (count == 3 ? THREE_ATOMS :
			      count == 2 ? TWO_ATOMS :
					   ONE_ATOM) |
				     (atoms & (BIT(count) - 1)));
	}
	encoder->atoms >>= count;
	encoder->nr_atoms -= count;
}

void etm_encoder_drain(struct etm_encoder *encoder)
{
	while (encoder->nr_atoms)
		put_atoms(encoder);
}

void etm_encode_bytes(struct etm_encoder *encoder, const u8 *bytes, size_t size)
{
	etm_encoder_drain(encoder);
	for (size_t i = 0; i < size; i++)
		put(encoder, bytes[i]);
}

void etm_encode_atom(struct etm_encoder *encoder, bool taken)
{
	encoder->atoms |= (u64)taken << encoder->nr_atoms++;
	if (encoder->nr_atoms >= MOST_ATOMS)
		put_atoms(encoder);
}

static void put_long_address(struct etm_encoder *encoder, u64 address, unsigned int size)
{
	put(encoder, address >> 2 & 0x7f);
	put(encoder, address >> 9 & 0x7f);
	put_bytes(encoder, address >> 16, size - 2);
}

static void remember(struct etm_encoder *encoder, u64 address)
{
	memmove(encoder->history + 1, encoder->history, 2 * sizeof(u64));
	encoder->history[0] = address;
	encoder->nr_known = min(encoder->nr_known + 1, 3U);
}

void etm_encode_address(struct etm_encoder *encoder, u64 address, bool is_source)
{
	const u8 *headers = is_source ? source_headers : target_headers;
	u64 change = address ^ encoder->history[0];
	u32 match = 0;

	etm_encoder_drain(encoder);
	while (match < encoder->nr_known && encoder->history[match] != address)
		match++;
	if (match < encoder->nr_known) {
		put(encoder, headers[0] + match);
	} else if (change < BIT(17)) {
		put(encoder, headers[1]);
		put(encoder, (address >> 2 & 0x7f) | (change < BIT(9) ? 0 : 0x80));
		put_bytes(encoder, address >> 9, change >= BIT(9));
	} else {
		put(encoder, headers[change < BIT(32) ? 2 : 3]);
		put_long_address(encoder, address, change < BIT(32) ? 4 : 8);
	}
	remember(encoder, address);
}

static void put_address_and_context(struct etm_encoder *encoder, u64 address)
{
	u32 id = encoder->config.context_id;

	put(encoder, ADDRESS_WITH_CONTEXT);
	put_long_address(encoder, address, 8);
	put(encoder, USER_CONTEXT | (id ? HAS_CONTEXT_ID : 0));
	put_bytes(encoder, id, id ? sizeof(id) : 0);
	remember(encoder, address);
}

void etm_encode_timestamp(struct etm_encoder *encoder)
{
	u64 change = encoder->now ^ (encoder->time_is_whole ? 0 : encoder->last_timestamp);
	bool counts = encoder->config.cycle_threshold;
	u64 ticks = encoder->now;
	int size = 1;

	if (!encoder->config.timestamps)
		return;
	etm_encoder_drain(encoder);
	put(encoder, TIMESTAMP | counts);
	for (; change > 0x7f && size < 9; change >>= 7, ticks >>= 7, size++)
		put(encoder, ticks | 0x80);
	put(encoder, size < 9 ? ticks & 0x7f : ticks);
	if (counts)
		put_number(encoder, encoder->now - encoder->counted_until);
	encoder->last_timestamp = encoder->now;
	encoder->time_is_whole = false;
}

void etm_encode_cycles(struct etm_encoder *encoder)
{
	u64 threshold = encoder->config.cycle_threshold;
	u64 excess = encoder->now - encoder->counted_until - threshold;

	if (!threshold || encoder->now - encoder->counted_until < threshold)
		return;
	etm_encoder_drain(encoder);
	if (excess < 4) {
		put(encoder, CYCLES_IN_HEADER | excess);
	} else {
		put(encoder, excess < 16 ? CYCLES_IN_BYTE : CYCLES_IN_NUMBER);
		put_number(encoder, excess);
	}
	encoder->counted_until = encoder->now;
}

static void put_sync(struct etm_encoder *encoder)
{
	static const u8 async[12] = { [11] = 0x80 };
	u32 threshold = encoder->config.cycle_threshold;

	etm_encode_bytes(encoder, async, sizeof(async));
	put(encoder, TRACE_INFO);
	/* The flags say which sections follow: that of the modes, and that of the threshold. */
	put(encoder, threshold ? 0x09 : 0x01);
	put(encoder, !!threshold);
	if (threshold)
		put_number(encoder, threshold);
	memset(encoder->history, 0, sizeof(encoder->history));
	encoder->nr_known = encoder->nr_returns = 0;
	encoder->bytes_since_sync = 0;
	encoder->has_synced = encoder->time_is_whole = true;
}

void etm_encode_sync(struct etm_encoder *encoder, u64 ip)
{
	put_sync(encoder);
	put_address_and_context(encoder, ip);
	etm_encode_timestamp(encoder);
}

/* Cycles that were too few for a count before tracing stopped go into the next. */
void etm_encode_start(struct etm_encoder *encoder, u64 ip, bool sync)
{
	encoder->counted_until = encoder->now - encoder->uncounted;
	if (sync || !encoder->has_synced)
		put_sync(encoder);
	put(encoder, TRACE_ON);
	put_address_and_context(encoder, ip);
	etm_encode_timestamp(encoder);
	encoder->nr_returns = 0;
	encoder->tracing = true;
}

void etm_encode_link(struct etm_encoder *encoder, u64 return_address)
{
	if (!encoder->config.return_stack)
		return;
	if (encoder->nr_returns == ETM_ENCODER_RETURNS)
		memmove(encoder->returns, encoder->returns + 1,
			--encoder->nr_returns * sizeof(u64));
	encoder->returns[encoder->nr_returns++] = return_address;
}

void etm_encode_indirect(struct etm_encoder *encoder, u64 target, bool is_call)
{
	etm_encode_atom(encoder, true);
	if (!is_call && encoder->nr_returns && encoder->returns[encoder->nr_returns - 1] == target)
		encoder->nr_returns--;
	else
		etm_encode_address(encoder, target, false);
}

void etm_encode_exception(struct etm_encoder *encoder, enum etm_exception type, u64 next)
{
	/* The lowest bit says that the address is the one to return to. */
	etm_encode_bytes(encoder, (const u8[]){ EXCEPTION, type << 1 | 1 }, 2);
	etm_encode_address(encoder, next, false);
	etm_encode_cycles(encoder);
	etm_encode_timestamp(encoder);
	encoder->uncounted =
		encoder->config.cycle_threshold ? encoder->now - encoder->counted_until : 0;
	encoder->tracing = false;
}
