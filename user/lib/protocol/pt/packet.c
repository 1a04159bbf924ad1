// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/pt/packet.h"

#define OPCODE_TSC  0x19
#define OPCODE_MODE 0x99
#define OPCODE_TRIG 0xd9
#define OPCODE_MNT  0x88
#define BIP_MASK    0x07
#define BIP_OPCODE  0x04
#define PSB_HALF    0x8202820282028202ULL

#define IP_FOLLOWS	0x80
#define TYPE_MASK	0x1f
#define TRIG_HAS_COUNT	0x40
#define BBP_SMALL_ITEMS 0x80
#define TMA_RESERVED	0xfe00ff0000ULL

static const char cut_short[] = "a packet is cut short";
static const char unknown[] = "no packet starts with these bytes";
static const char reserved[] = "a packet has reserved bits set";

/* By the byte that follows PT_ESCAPE. */
static const struct {
	u8 kind;
	u8 size;
} escaped[256] = {
	[0x03] = { PT_CBR, 4 },	   [0x12] = { PT_PTW, 6 },    [0x13] = { PT_CFE, 4 },
	[0x22] = { PT_PWRE, 4 },   [0x23] = { PT_PSBEND, 2 }, [0x32] = { PT_PTW, 10 },
	[0x33] = { PT_BEP, 2 },	   [0x43] = { PT_PIP, 8 },    [0x53] = { PT_EVD, 11 },
	[0x62] = { PT_EXSTOP, 2 }, [0x63] = { PT_BBP, 3 },    [0x73] = { PT_TMA, 7 },
	[0x82] = { PT_PSB, 16 },   [0x83] = { PT_STOP, 2 },   [0x92] = { PT_PTW, 6 },
	[0xa2] = { PT_PWRX, 7 },   [0xa3] = { PT_TNT_64, 8 }, [0xb2] = { PT_PTW, 10 },
	[0xb3] = { PT_BEP, 2 },	   [0xc2] = { PT_MWAIT, 10 }, [0xc3] = { PT_MNT, 11 },
	[0xc8] = { PT_VMCS, 7 },   [0xe2] = { PT_EXSTOP, 2 }, [0xf3] = { PT_OVF, 2 },
};

struct pt_reader pt_reader_for(struct span span)
{
	return (struct pt_reader){
		.at = span.stream->bytes.data + span.start,
		.end = span.stream->bytes.data + span.end,
		.errata = pt_errata(&span.stream->info.pt),
	};
}

/* Takes a packet whose payload is the bytes after its header, or the first eight of them. */
static const char *take(const struct pt_reader *reader, struct pt_packet *packet,
			enum pt_packet_kind kind, size_t header_size, size_t size)
{
	if (size > (size_t)(reader->end - reader->at))
		return cut_short;
	packet->kind = kind;
	packet->size = size;
	packet->value = get_le(reader->at + header_size, min(size - header_size, sizeof(u64)));
	return NULL;
}

static const char *strip_stop_bit(struct pt_packet *packet)
{
	if (!packet->value)
		return "a TNT has no stop bit";
	packet->detail = 63 - __builtin_clzll(packet->value);
	packet->value -= BIT(packet->detail);
	return NULL;
}

static const char *read_ip(struct pt_reader *reader, struct pt_packet *packet,
			   enum pt_packet_kind kind)
{
	static const s8 sizes[] = { 0, 2, 4, 6, 6, -1, 8, -1 };
	enum pt_ip_form form = reader->at[0] >> PT_IP_FORM_SHIFT;

	if (sizes[form] < 0)
		return "an address has a reserved size";
	if (take(reader, packet, kind, 1, 1 + sizes[form]))
		return cut_short;
	if (form == PT_IP_SUPPRESSED)
		return NULL;
	if (form == PT_IP_EXTEND_48)
		packet->value = sign_extend(packet->value, 48);
	else if (form != PT_IP_FULL)
		packet->value |= reader->last_ip & ~(BIT(8 * sizes[form]) - 1);
	packet->has_ip = true;
	reader->last_ip = packet->value;
	return NULL;
}

static const char *read_cyc(const struct pt_reader *reader, struct pt_packet *packet)
{
	const u8 *at = reader->at;
	bool more = *at & PT_CYC_MORE;

	packet->kind = PT_CYC;
	packet->value = *at++ >> 3;
	if (reader->errata & PT_SKD007 && reader->end - at >= 2 && get_le(at, 2) == PT_OVF_BYTES)
		more = false;
	for (unsigned int shift = 5; more; shift += 7) {
		if (at == reader->end)
			return cut_short;
		if (shift >= 64)
			return "a CYC counts past 64 bits";
		packet->value |= (u64)(*at >> 1) << shift;
		more = *at++ & 1;
	}
	packet->size = at - reader->at;
	return NULL;
}

static const char *read_mode(const struct pt_reader *reader, struct pt_packet *packet)
{
	const u64 both_widths = PT_MODE_64 | PT_MODE_32;

	if (take(reader, packet, PT_MODE_EXEC, 1, 2))
		return cut_short;
	switch (packet->value >> 5) {
	case 0:
		return (packet->value & both_widths) == both_widths ? reserved : NULL;
	case 1:
		packet->kind = PT_MODE_TSX;
		packet->value &= PT_TSX_INSIDE | PT_TSX_ABORT;
		return NULL;
	default:
		return unknown;
	}
}

static const char *read_trig(const struct pt_reader *reader, struct pt_packet *packet)
{
	if (take(reader, packet, PT_TRIG, 2, 3))
		return cut_short;
	packet->has_ip = reader->at[1] & IP_FOLLOWS;
	return reader->at[1] & TRIG_HAS_COUNT ? take(reader, packet, PT_TRIG, 2, 5) : NULL;
}

static const char *read_tma(const struct pt_reader *reader, struct pt_packet *packet)
{
	if (!(packet->value & TMA_RESERVED)) {
		packet->detail = packet->value >> 24;
		packet->value &= 0xffff;
		return NULL;
	}
	/* With this erratum the packet is corrupt, so it is treated as padding. */
	if (reader->errata & PT_SKZ84)
		return take(reader, packet, PT_PAD, 0, packet->size + 1);
	return reserved;
}

static const char *read_escaped(struct pt_reader *reader, struct pt_packet *packet)
{
	const u8 *at = reader->at;

	if (reader->end - at < 2)
		return cut_short;
	if (!escaped[at[1]].size)
		return unknown;
	if (take(reader, packet, escaped[at[1]].kind, 2, escaped[at[1]].size))
		return cut_short;

	switch (packet->kind) {
	case PT_PSB:
		if (packet->value != PSB_HALF || get_unaligned_le64(at + 8) != PSB_HALF)
			return unknown;
		reader->last_ip = 0;
		return NULL;
	case PT_TNT_64:
		return strip_stop_bit(packet);
	case PT_TMA:
		return read_tma(reader, packet);
	case PT_PIP:
		packet->detail = packet->value & 1;
		packet->value = packet->value >> 1 << 5;
		return NULL;
	case PT_VMCS:
		packet->value <<= 12;
		return NULL;
	case PT_CBR:
		packet->value &= 0xff;
		return NULL;
	case PT_MNT:
		packet->value = get_unaligned_le64(at + 3);
		return at[2] == OPCODE_MNT ? NULL : unknown;
	case PT_PTW:
	case PT_EXSTOP:
	case PT_BEP:
		packet->has_ip = at[1] & IP_FOLLOWS;
		return NULL;
	case PT_CFE:
		packet->has_ip = at[2] & IP_FOLLOWS;
		packet->detail = at[2] & TYPE_MASK;
		packet->value = at[3];
		return NULL;
	case PT_EVD:
		packet->detail = at[2] & TYPE_MASK;
		packet->value = get_unaligned_le64(at + 3);
		return NULL;
	case PT_BBP:
		packet->detail = at[2] & TYPE_MASK;
		packet->value = at[2] & BBP_SMALL_ITEMS ? 4 : 8;
		return NULL;
	default:
		return NULL;
	}
}

static const char *read_any(struct pt_reader *reader, struct pt_packet *packet)
{
	u8 header = reader->at[0];

	if (!header)
		return take(reader, packet, PT_PAD, 1, 1);
	if (header == PT_ESCAPE)
		return read_escaped(reader, packet);
	if (reader->block_item_size && (header & BIP_MASK) == BIP_OPCODE) {
		packet->detail = header >> 3;
		return take(reader, packet, PT_BIP, 1, 1 + reader->block_item_size);
	}
	if (!(header & 1)) {
		*packet = (struct pt_packet){ .kind = PT_TNT_8, .size = 1, .value = header >> 1 };
		return strip_stop_bit(packet);
	}
	if ((header & PT_CYC_MASK) == PT_CYC_MASK)
		return read_cyc(reader, packet);

	switch (header & PT_IP_OPCODE_MASK) {
	case PT_OPCODE_TIP:
		return read_ip(reader, packet, PT_TIP);
	case 0x11:
		return read_ip(reader, packet, PT_TIP_PGE);
	case 0x01:
		return read_ip(reader, packet, PT_TIP_PGD);
	case 0x1d:
		return read_ip(reader, packet, PT_FUP);
	}
	switch (header) {
	case OPCODE_TSC:
		return take(reader, packet, PT_TSC, 1, 8);
	case PT_OPCODE_MTC:
		return take(reader, packet, PT_MTC, 1, 2);
	case OPCODE_MODE:
		return read_mode(reader, packet);
	case OPCODE_TRIG:
		return read_trig(reader, packet);
	default:
		return unknown;
	}
}

/* A PEBS block gives some TNT headers another meaning. Only these packets may come inside one. */
#define INSIDE_BLOCK                                                                         \
	(BIT(PT_PAD) | BIT(PT_TSC) | BIT(PT_TMA) | BIT(PT_MTC) | BIT(PT_CYC) | BIT(PT_CBR) | \
	 BIT(PT_FUP) | BIT(PT_MNT) | BIT(PT_EXSTOP) | BIT(PT_PWRE) | BIT(PT_PWRX) | BIT(PT_BIP))

const char *pt_read_packet(struct pt_reader *reader, struct pt_packet *packet)
{
	const char *fault;

	*packet = (struct pt_packet){};
	fault = read_any(reader, packet);
	if (fault)
		return fault;
	if (!(BIT(packet->kind) & INSIDE_BLOCK))
		reader->block_item_size = packet->kind == PT_BBP ? packet->value : 0;
	reader->at += packet->size;
	return NULL;
}
