// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/ntrace/message.h"

#define F(name) BIT(NT_##name)

/* Enough for 64 bits after the TCODE, the widest SRC and the fixed fields. */
#define MAX_FIELD_SIZE 16
/* Limits the search for a message's end. No standard message is even half as long. */
#define MAX_MESSAGE_SIZE 128
/* An address field longer than this has all 64 bits, and needs no sign extension. */
#define MAX_EXTENDED_SIZE   10
#define SIFIVE_ADDRESS_SIZE 8

#define SIFIVE_TCODES (BIT(NT_DATA_ACQUISITION) | BIT(NT_IN_CIRCUIT) | BIT(NT_IN_CIRCUIT_SYNC))

/* The fields that each message always has. */
static const u32 layouts[NR_NT_TCODES] = {
	[NT_OWNERSHIP] = F(PROCESS),
	[NT_DIRECT_BRANCH] = F(ICNT),
	[NT_INDIRECT_BRANCH] = F(BTYPE) | F(ICNT) | F(UADDR),
	[NT_DATA_ACQUISITION] = F(DATA) | F(MORE_DATA),
	[NT_ERROR] = F(ETYPE) | F(ECODE),
	[NT_PROG_TRACE_SYNC] = F(SYNC) | F(ICNT) | F(FADDR),
	[NT_DIRECT_BRANCH_SYNC] = F(SYNC) | F(ICNT) | F(FADDR),
	[NT_INDIRECT_BRANCH_SYNC] = F(SYNC) | F(BTYPE) | F(ICNT) | F(FADDR),
	[NT_RESOURCE_FULL] = F(RCODE) | F(RDATA),
	[NT_INDIRECT_BRANCH_HIST] = F(BTYPE) | F(ICNT) | F(UADDR) | F(HIST),
	[NT_INDIRECT_BRANCH_HIST_SYNC] = F(SYNC) | F(BTYPE) | F(ICNT) | F(FADDR) | F(HIST),
	[NT_REPEAT_BRANCH] = F(BCNT),
	[NT_PROG_TRACE_CORRELATION] = F(EVCODE) | F(CDF) | F(ICNT),
	[NT_IN_CIRCUIT] = F(CKSRC) | F(CDF) | F(DATA),
	[NT_IN_CIRCUIT_SYNC] = F(CKSRC) | F(CDF) | F(DATA),
};

static const u8 fixed_widths[NT_FIRST_VARIABLE] = {
	[NT_SYNC] = 4,	 [NT_BTYPE] = 2, [NT_ETYPE] = 4, [NT_RCODE] = 4,
	[NT_EVCODE] = 4, [NT_CKSRC] = 4, [NT_CDF] = 2,
};

/* The bits up to the end of a variable field. */
struct group {
	u128 bits;
	u32 width;
};

bool nt_is_sifive(const struct stream_info *info)
{
	return info->ntrace.dialect && !strcasecmp(info->ntrace.dialect, "sifive");
}

struct nt_reader nt_reader_for(struct span span)
{
	const struct stream_info *info = &span.stream->info;
	struct nt_reader reader = {
		.at = span.stream->bytes.data + span.start,
		.end = span.stream->bytes.data + span.end,
		.src_bits = info->ntrace.src_bits,
		.sifive = nt_is_sifive(info),
		.address_mask = info->ntrace.xlen == 32 ? U32_MAX : U64_MAX,
	};

	if (info->ntrace.extend_addresses)
		reader.extended_widths = BIT(MAX_EXTENDED_SIZE + 1) - 1;
	else if (reader.sifive)
		reader.extended_widths = BIT(SIFIVE_ADDRESS_SIZE);
	return reader;
}

/* The message is known to end before the stream does. */
static const char *read_group(const u8 **at, struct group *group)
{
	u8 byte;

	*group = (struct group){};
	do {
		if (group->width == MAX_FIELD_SIZE * NT_DATA_BITS)
			return "a field is too long";
		byte = *(*at)++;
		group->bits |= (u128)(byte >> NT_MARK_BITS) << group->width;
		group->width += NT_DATA_BITS;
	} while (!(byte & NT_MARK_MASK));
	return byte & NT_END_OF_FIELD ? NULL : "a byte has the reserved end mark";
}

/* A variable field of at least one bit must remain. */
static bool take_fixed(struct group *group, u32 width, u64 *value)
{
	if (group->width <= width)
		return false;
	*value = (u64)group->bits & (BIT(width) - 1);
	group->bits >>= width;
	group->width -= width;
	return true;
}

static u32 optional_fields(const struct nt_message *message)
{
	if (nt_has(message, NT_RCODE) && message->fields[NT_RCODE] == NT_HIST_REPEATED)
		return F(HREPEAT);
	if (!nt_has(message, NT_CDF) || !message->fields[NT_CDF])
		return 0;
	return nt_has(message, NT_CKSRC) ? F(MORE_DATA) : F(HIST);
}

/* @group is the first, after its SRC. The message ends at @end. */
static const char *read_fields(const struct nt_reader *reader, const u8 *at, const u8 *end,
			       struct group group, struct nt_message *message)
{
	for (u32 fixed = message->present & (BIT(NT_FIRST_VARIABLE) - 1); fixed; fixed &= fixed - 1)
		if (!take_fixed(&group, fixed_widths[__builtin_ctz(fixed)],
				&message->fields[__builtin_ctz(fixed)]))
			return "a message lacks a field";
	message->present |= optional_fields(message);

	for (u32 wanted = (message->present | F(TSTAMP)) & ~(BIT(NT_FIRST_VARIABLE) - 1);;) {
		enum nt_field field = __builtin_ctz(wanted);
		const char *fault;

		if (group.bits >> 64 && field != NT_FADDR && field != NT_UADDR &&
		    field != NT_PROCESS)
			return "a field has more than 64 bits";
		message->present |= BIT(field);
		message->fields[field] = (u64)group.bits;
		if (field == NT_FADDR || field == NT_UADDR)
			message->fields[field] = nt_expand_address(reader, (u64)group.bits,
								   group.width / NT_DATA_BITS);
		wanted &= wanted - 1;
		if (at == end)
			return wanted & ~F(TSTAMP) ? "a message lacks a field" : NULL;
		fault = wanted ? read_group(&at, &group) : "a message has too many fields";
		if (fault)
			return fault;
	}
}

static void catch_up(struct nt_reader *reader, const struct nt_message *message)
{
	if (nt_has(message, NT_FADDR))
		reader->address = message->fields[NT_FADDR];
	else if (nt_has(message, NT_UADDR))
		reader->address ^= message->fields[NT_UADDR];
	if (!nt_has(message, NT_TSTAMP))
		return;
	if (nt_has(message, NT_SYNC) || message->tcode == NT_IN_CIRCUIT_SYNC)
		reader->ticks = 0;
	reader->ticks = nt_add_time(reader, reader->ticks, message->fields[NT_TSTAMP]);
}

const char *nt_read_message(struct nt_reader *reader, struct nt_message *message)
{
	const u8 *start = reader->at, *at = start;
	struct group group;
	const char *fault;
	u64 header;

	message->tcode = *start >> NT_MARK_BITS;
	message->known = *start == NT_IDLE;
	message->present = 0;
	message->src = 0;
	while (!nt_ends_message(*reader->at++)) {
		if (reader->at == reader->end)
			return "the last message is cut off";
		if (reader->at - start == MAX_MESSAGE_SIZE)
			return "a message has no end";
	}
	if (*start == NT_IDLE)
		return NULL;
	fault = read_group(&at, &group);
	if (fault)
		return fault;
	if (!take_fixed(&group, NT_TCODE_BITS + reader->src_bits, &header))
		return "a message lacks a field";
	message->src = header >> NT_TCODE_BITS;
	if (!layouts[message->tcode] || (BIT(message->tcode) & SIFIVE_TCODES && !reader->sifive))
		return NULL;
	message->known = true;
	message->present = layouts[message->tcode];
	fault = read_fields(reader, at, reader->at, group, message);
	if (!fault && nt_has(message, NT_HIST) && !message->fields[NT_HIST])
		fault = "a history has no stop bit";
	if (!fault)
		catch_up(reader, message);
	return fault;
}
