// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/etm/packet.h"

#define MORE		 0x80
#define MAX_NUMBER_SIZE	 5
#define MAX_TIME_SIZE	 9
#define NR_INFO_SECTIONS 5
#define INFO_DEPTH	 2
#define INFO_THRESHOLD	 3

#define TRCIDR0_NO_COMMITS	 BIT(29) /* in cycle counts */
#define TRCIDR2_ID_SIZE(value)	 ((value) >> 5 & 0x1f)
#define TRCIDR2_VMID_SIZE(value) ((value) >> 10 & 0x1f)
#define EXCEPTION_OF_TRANSACTION 24

const char etm_cut_short[] = "a packet is cut short";

/* A format 6 atom packet: @length + 3 taken atoms, followed by the atom @last. */
#define RUN(length, last)                                           \
	{                                                           \
		(BIT((length) + 3) - 1) << 1 | (last), (length) + 4 \
	}
#define FOUR_RUNS(n, last) RUN(n, last), RUN((n) + 1, last), RUN((n) + 2, last), RUN((n) + 3, last)
#define RUNS(last)                                                                       \
	FOUR_RUNS(0, last), FOUR_RUNS(4, last), FOUR_RUNS(8, last), FOUR_RUNS(12, last), \
		FOUR_RUNS(16, last), RUN(20, last)

/* clang-format off */
const struct etm_atoms etm_atom_packets[] = {
	[0 ... ETM_FIRST_ATOM - 1] = { 0, 64 },
	/* c0 */ RUNS(1),
	/* d5 */ { 0x00, 5 }, { 0x0a, 5 }, { 0x15, 5 },
	/* d8 */ { 0, 2 }, { 2, 2 }, { 1, 2 }, { 3, 2 },
	/* dc */ { 0x7, 4 }, { 0x0, 4 }, { 0x5, 4 }, { 0xa, 4 },
	/* e0 */ RUNS(0),
	/* f5 */ { 0x0f, 5 },
	/* f6 */ { 0, 1 }, { 1, 1 },
	/* f8 */ { 0, 3 }, { 4, 3 }, { 2, 3 }, { 6, 3 }, { 1, 3 }, { 5, 3 }, { 3, 3 }, { 7, 3 },
};
/* clang-format on */

enum address_form {
	NO_ADDRESS,
	ADDRESS_MATCH,
	ADDRESS_SHORT,
	ADDRESS_32_BIT,
	ADDRESS_64_BIT,
};

/* The packets that are an address, or begin with one. */
static const struct address_header {
	u8 kind;
	u8 form;
	bool is_thumb;
	bool has_context;
} address_headers[ETM_FIRST_ATOM] = {
	[0x82] = { ETM_ADDRESS, ADDRESS_32_BIT, false, true },
	[0x83] = { ETM_ADDRESS, ADDRESS_32_BIT, true, true },
	[0x85] = { ETM_ADDRESS, ADDRESS_64_BIT, false, true },
	[0x86] = { ETM_ADDRESS, ADDRESS_64_BIT, true, true },
	[0x90 ... 0x92] = { ETM_ADDRESS, ADDRESS_MATCH, false, false },
	[0x95] = { ETM_ADDRESS, ADDRESS_SHORT, false, false },
	[0x96] = { ETM_ADDRESS, ADDRESS_SHORT, true, false },
	[0x9a] = { ETM_ADDRESS, ADDRESS_32_BIT, false, false },
	[0x9b] = { ETM_ADDRESS, ADDRESS_32_BIT, true, false },
	[0x9d] = { ETM_ADDRESS, ADDRESS_64_BIT, false, false },
	[0x9e] = { ETM_ADDRESS, ADDRESS_64_BIT, true, false },
	[0xa0 ... 0xa2] = { ETM_Q, ADDRESS_MATCH, false, false },
	[0xa5] = { ETM_Q, ADDRESS_SHORT, false, false },
	[0xa6] = { ETM_Q, ADDRESS_SHORT, true, false },
	[0xaa] = { ETM_Q, ADDRESS_32_BIT, false, false },
	[0xab] = { ETM_Q, ADDRESS_32_BIT, true, false },
	[0xb0 ... 0xb2] = { ETM_SOURCE_ADDRESS, ADDRESS_MATCH, false, false },
	[0xb4] = { ETM_SOURCE_ADDRESS, ADDRESS_SHORT, false, false },
	[0xb5] = { ETM_SOURCE_ADDRESS, ADDRESS_SHORT, true, false },
	[0xb6] = { ETM_SOURCE_ADDRESS, ADDRESS_32_BIT, false, false },
	[0xb7] = { ETM_SOURCE_ADDRESS, ADDRESS_32_BIT, true, false },
	[0xb8] = { ETM_SOURCE_ADDRESS, ADDRESS_64_BIT, false, false },
	[0xb9] = { ETM_SOURCE_ADDRESS, ADDRESS_64_BIT, true, false },
};

/* The packets that are a header alone. */
static const u8 bare_kinds[ETM_FIRST_ATOM] = {
	[0x04] = ETM_TRACE_ON,
	[0x05] = ETM_FUNCTION_RETURN,
	[0x07] = ETM_EXCEPTION_RETURN,
	[0x0a] = ETM_TRANSACTION_START,
	[0x0b] = ETM_TRANSACTION_COMMIT,
	[ETM_IGNORE_HEADER] = ETM_IGNORE,
	[0x80] = ETM_CONTEXT,
	[0x88] = ETM_TIMESTAMP_MARKER,
	[0xaf] = ETM_Q,
};

/* The state while reading one packet. After the first fault, the packet's fields are invalid. */
struct reading {
	struct etm_reader *reader;
	struct etm_packet *packet;
	const char *fault;
};

static void reset(struct etm_reader *reader)
{
	*reader = (struct etm_reader){ reader->base, reader->at, reader->end, reader->settings,
				       .context.is_aarch64 = true };
}

struct etm_reader etm_reader_for(struct span span)
{
	const struct stream *stream = span.stream;
	const struct stream_break *cut = break_before(span);
	const u8 *base = stream->bytes.data;
	struct etm_reader reader = { base, base + span.start, base + span.end,
				     .settings = &stream->info.etm };

	/* A thread may move between cores of different kinds. */
	if (cut && cut->source && cut->source <= stream->sources.count)
		reader.settings = &stream->sources.items[cut->source - 1].etm;
	reset(&reader);
	return reader;
}

static void reject(struct reading *reading, const char *fault)
{
	reading->fault = reading->fault ?: fault;
}

static u8 take_byte(struct reading *reading)
{
	if (likely(reading->reader->at < reading->reader->end))
		return *reading->reader->at++;
	reject(reading, etm_cut_short);
	return 0;
}

static u64 take_bytes(struct reading *reading, unsigned int size)
{
	u64 value = 0;

	for (unsigned int i = 0; i < size; i++)
		value |= (u64)take_byte(reading) << 8 * i;
	return value;
}

/* Seven bits in each byte, lowest first. */
static u32 take_number(struct reading *reading)
{
	u64 value = 0, byte = MORE;

	for (unsigned int i = 0; byte & MORE && i < MAX_NUMBER_SIZE; i++) {
		byte = take_byte(reading);
		value |= (byte & ~MORE) << 7 * i;
	}
	if (byte & MORE)
		reject(reading, "a number is too long");
	return value;
}

static void take_count(struct reading *reading, u32 base)
{
	reading->packet->has_count = true;
	reading->packet->count = base + take_number(reading);
}

static u64 replace_low_bits(u64 old, u64 new, unsigned int bits)
{
	return bits < 64 ? old >> bits << bits | new : new;
}

static u64 take_address_bits(struct reading *reading, const struct address_header *header)
{
	const struct etm_reader *reader = reading->reader;
	unsigned int shift = header->is_thumb ? 1 : 2;
	u64 first = take_byte(reading), address = (first & ~MORE) << shift;

	if (header->form == ADDRESS_SHORT) {
		if (first & MORE)
			address |= (u64)take_byte(reading) << (shift + 7);
		return replace_low_bits(reader->history[0], address,
					shift + (first & MORE ? 15 : 7));
	}
	address |= (u64)take_byte(reading) << (shift + 7) & 0xffff;
	address |= take_bytes(reading, header->form == ADDRESS_64_BIT ? 6 : 2) << 16;
	if (header->form == ADDRESS_64_BIT || !reader->context.is_aarch64)
		return address;
	return replace_low_bits(reader->history[0], address, 32);
}

static void take_context(struct reading *reading)
{
	u64 sizes = reading->reader->settings->trcidr2;
	struct etm_context *context = &reading->reader->context;
	u8 flags = take_byte(reading);

	context->level = flags & 3;
	context->is_aarch64 = flags & BIT(4);
	context->is_secure = !(flags & BIT(5));
	if (flags & BIT(6))
		context->vmid = take_bytes(reading, min(TRCIDR2_VMID_SIZE(sizes), 4ULL));
	if (flags & BIT(7))
		context->id = take_bytes(reading, min(TRCIDR2_ID_SIZE(sizes), 4ULL));
	reading->packet->has_context = true;
	reading->packet->context = *context;
}

/* Every address enters the history, even one taken from it. An unknown address enters as 0. */
static void remember(struct etm_reader *reader, u64 address)
{
	reader->history[2] = reader->history[1];
	reader->history[1] = reader->history[0];
	reader->history[0] = address;
}

static void take_address(struct reading *reading, u8 byte)
{
	const struct address_header *header = &address_headers[byte];
	u64 address = header->form == ADDRESS_MATCH ? reading->reader->history[byte & 3] :
						      take_address_bits(reading, header);

	remember(reading->reader, address);
	reading->packet->has_address = true;
	reading->packet->address = address;
	if (header->has_context)
		take_context(reading);
}

/* Zeroes pad what perf saves, and fill a buffer's unused end. */
static enum etm_kind take_extension(struct reading *reading)
{
	struct etm_reader *reader = reading->reader;
	const u8 *start = reader->at - 1;
	size_t zeroes;
	u8 byte;

	while (reader->at < reader->end && !*reader->at)
		reader->at++;
	zeroes = reader->at - start;
	if (reader->at == reader->end)
		return ETM_PADDING;
	byte = take_byte(reading);
	if (zeroes >= ETM_ASYNC_SIZE - 1 && byte == 0x80)
		return ETM_ASYNC;
	if (zeroes != 1 || (byte != 0x03 && byte != 0x05))
		reject(reading, "zeroes lead to no A-Sync");
	return byte == 0x03 ? ETM_DISCARD : ETM_OVERFLOW;
}

static void take_trace_info(struct reading *reading)
{
	u32 present = take_number(reading), sections[NR_INFO_SECTIONS];

	for (int i = 0; i < NR_INFO_SECTIONS; i++)
		sections[i] = present & BIT(i) ? take_number(reading) : 0;
	reset(reading->reader);
	reading->packet->elements = sections[INFO_DEPTH];
	reading->packet->count = reading->reader->cycle_threshold = sections[INFO_THRESHOLD];
}

static void take_timestamp(struct reading *reading, u8 header)
{
	unsigned int bits = 0;
	u64 ticks = 0, byte = MORE;

	for (int i = 0; byte & MORE && i < MAX_TIME_SIZE; i++) {
		bool is_whole = i == MAX_TIME_SIZE - 1;

		byte = take_byte(reading);
		ticks |= (is_whole ? byte : byte & ~MORE) << bits;
		bits += 7 + is_whole;
	}
	reading->reader->ticks = replace_low_bits(reading->reader->ticks, ticks, bits);
	reading->packet->value = reading->reader->ticks;
	if (header & 1)
		take_count(reading, 0);
}

static enum etm_kind take_exception(struct reading *reading)
{
	struct etm_packet *packet = reading->packet;
	u8 flags = take_byte(reading), header;

	packet->value = flags >> 1 & 0x1f;
	packet->is_branch_target = (flags & 0x41) == 0x40;
	if (flags & MORE)
		packet->value |= (take_byte(reading) & 0x1fU) << 5;
	header = take_byte(reading);
	if (is_ete(reading->reader->settings) &&
	    (packet->value == EXCEPTION_OF_TRANSACTION || packet->value == ETM_EXCEPTION_RESET)) {
		remember(reading->reader, 0);
		return packet->value == ETM_EXCEPTION_RESET ? ETM_EXCEPTION :
							      ETM_TRANSACTION_FAILURE;
	}
	if (header == ETM_IGNORE_HEADER)
		remember(reading->reader, 0);
	else if (header < ETM_FIRST_ATOM && address_headers[header].kind == ETM_ADDRESS)
		take_address(reading, header);
	else
		reject(reading, "an exception has no address");
	return ETM_EXCEPTION;
}

static void take_cycle_count(struct reading *reading, u8 header)
{
	const struct etm_reader *reader = reading->reader;
	bool commits = !(reader->settings->trcidr0 & TRCIDR0_NO_COMMITS);
	struct etm_packet *packet = reading->packet;

	if (header == 0x0e || header == 0x0f) {
		packet->elements = commits ? take_number(reading) : 0;
		if (header == 0x0e)
			take_count(reading, reader->cycle_threshold);
		return;
	}
	packet->has_count = true;
	if (header >= 0x10) {
		packet->count = reader->cycle_threshold + (header & 3);
		packet->elements = (header >> 2 & 3) + 1;
	} else {
		u8 byte = take_byte(reading);
		s64 least = header & 1 ? (s64)(u32)reader->settings->trcidr8 - 15 : 1;

		packet->count = reader->cycle_threshold + (byte & 0xf);
		packet->elements = max(least + (byte >> 4), 0LL);
	}
	packet->elements *= commits;
}

/* Each of these packets adds its atoms, cancels elements, and then inverts the newest atom. */
static enum etm_kind take_mispredict(struct etm_packet *packet, u8 header)
{
	static const struct etm_atoms atoms[] = { { 0, 0 }, { 1, 1 }, { 3, 2 }, { 0, 1 } };
	struct etm_atoms added = atoms[header & (header < 0x38 ? 3 : 1)];

	packet->atoms = added.pattern;
	packet->nr_atoms = added.count;
	packet->elements = header < 0x38 ? header >= 0x34 : (header >> 1 & 3) + 2;
	packet->mispredicts = true;
	return packet->elements ? ETM_CANCEL : ETM_MISPREDICT;
}

static enum etm_kind take_other(struct reading *reading, u8 header)
{
	struct etm_packet *packet = reading->packet;

	switch (header) {
	case 0x00:
		return take_extension(reading);
	case 0x01:
		take_trace_info(reading);
		return ETM_TRACE_INFO;
	case 0x02 ... 0x03:
		take_timestamp(reading, header);
		return ETM_TIMESTAMP;
	case 0x06:
		return take_exception(reading);
	case 0x09:
		take_byte(reading);
		packet->value = take_bytes(reading, sizeof(u64));
		return ETM_INSTRUMENTATION;
	case 0x0c ... 0x1f:
		take_cycle_count(reading, header);
		return ETM_CYCLE_COUNT;
	case 0x2d ... 0x2f:
		packet->elements = take_number(reading);
		packet->mispredicts = header == 0x2f;
		return header == 0x2d ? ETM_COMMIT : ETM_CANCEL;
	case 0x30 ... 0x3f:
		return take_mispredict(packet, header);
	case 0x71 ... 0x7f:
		packet->value = header & 0xf;
		return ETM_EVENT;
	case 0x81:
		take_context(reading);
		return ETM_CONTEXT;
	case 0xac:
		take_count(reading, 0);
		return ETM_Q;
	case 0x20 ... 0x2c:
	case 0x40 ... 0x6f:
		reject(reading,
		       "a packet is of data trace or conditional trace, which spt does not decode");
		return ETM_IGNORE;
	default:
		if (!bare_kinds[header])
			reject(reading, "a packet's header is reserved");
		return bare_kinds[header];
	}
}

const char *etm_read_packet(struct etm_reader *reader, struct etm_packet *packet)
{
	struct reading reading = { reader, packet, NULL };
	u8 header = *reader->at;

	*packet = (struct etm_packet){ .offset = reader->at++ - reader->base };
	if (header >= ETM_FIRST_ATOM) {
		packet->kind = ETM_ATOM;
		packet->atoms = etm_atom_packets[header].pattern;
		packet->nr_atoms = etm_atom_packets[header].count;
	} else if (address_headers[header].form) {
		packet->kind = address_headers[header].kind;
		take_address(&reading, header);
		if (packet->kind == ETM_Q)
			take_count(&reading, 0);
	} else {
		packet->kind = take_other(&reading, header);
	}
	return reading.fault;
}
