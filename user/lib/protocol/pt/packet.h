/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Intel PT packets, one at a time. See the SDM, volume 3C, "Trace Packets and Data Types". */
#ifndef SPT_LIB_PROTOCOL_PT_PACKET_H
#define SPT_LIB_PROTOCOL_PT_PACKET_H

#include "lib/flow/protocol.h"

#define PT_PSB_SIZE	  16
#define PT_ESCAPE	  0x02
#define PT_IP_OPCODE_MASK 0x1f
#define PT_IP_FORM_SHIFT  5
#define PT_OPCODE_TIP	  0x0d
#define PT_OPCODE_MTC	  0x59
#define PT_CYC_MASK	  0x03
#define PT_CYC_MORE	  0x04
#define PT_OVF_BYTES	  0xf302

/* MODE.Exec's payload */
#define PT_MODE_64	   BIT(0)
#define PT_MODE_32	   BIT(1)
#define PT_MODE_INTERRUPTS BIT(2)
/* MODE.TSX's */
#define PT_TSX_INSIDE BIT(0)
#define PT_TSX_ABORT  BIT(1)

enum pt_packet_kind {
	PT_PAD,
	PT_TNT_8,
	PT_TNT_64,
	PT_TIP,
	PT_TIP_PGE,
	PT_TIP_PGD,
	PT_FUP,
	PT_MODE_EXEC,
	PT_MODE_TSX,
	PT_PSB,
	PT_PSBEND,
	PT_OVF,
	PT_STOP,
	PT_PIP,
	PT_VMCS,
	PT_TSC,
	PT_TMA,
	PT_MTC,
	PT_CYC,
	PT_CBR,
	PT_MNT,
	PT_PTW,
	PT_EXSTOP,
	PT_MWAIT,
	PT_PWRE,
	PT_PWRX,
	PT_CFE,
	PT_EVD,
	PT_TRIG,
	PT_BBP,
	PT_BIP,
	PT_BEP,
	NR_PT_PACKET_KINDS,
};

/* None of these comes in a PSB+. */
#define PT_FLOW_PACKETS \
	(BIT(PT_TNT_8) | BIT(PT_TNT_64) | BIT(PT_TIP) | BIT(PT_TIP_PGE) | BIT(PT_TIP_PGD))

enum pt_ip_form {
	PT_IP_SUPPRESSED = 0,
	PT_IP_UPDATE_16 = 1,
	PT_IP_UPDATE_32 = 2,
	PT_IP_EXTEND_48 = 3,
	PT_IP_UPDATE_48 = 4,
	PT_IP_FULL = 6,
};

struct pt_packet {
	enum pt_packet_kind kind;
	u8 size;
	/* In a TIP or FUP: it has an address. In other packets: a FUP with the address follows. */
	bool has_ip;
	/* TNT: the number of bits. TMA: FastCounter. PIP: NR. CFE, EVD, BBP: type. BIP: ID. */
	u16 detail;
	/* Addresses come decompressed, and TNT bits without their stop bit. */
	u64 value;
};

struct pt_reader {
	const u8 *at;
	const u8 *end;
	u64 last_ip;
	u32 errata;
	u8 block_item_size; /* 0 outside a PEBS block */
};

struct pt_reader pt_reader_for(struct span span);
/* Needs at < end. Returns NULL and advances, or returns what is wrong and does not. */
const char *pt_read_packet(struct pt_reader *reader, struct pt_packet *packet);

static inline enum code_mode pt_code_mode(u64 payload)
{
	return payload & PT_MODE_64 ? MODE_X86_64 :
	       payload & PT_MODE_32 ? MODE_X86_32 :
				      MODE_X86_16;
}

/* Describes a packet that does not affect the flow. With nothing to show, the label is NULL. */
struct note pt_note(const struct pt_packet *packet);

/* The processors' errata, by Intel's names for them. */
enum pt_erratum {
	PT_BDM64 = BIT(0),  /* the branch just before a TSX abort may have a wrong target */
	PT_BDM70 = BIT(1),  /* a PSB+ ahead of TIP.PGE may claim that tracing is already on */
	PT_SKD007 = BIT(2), /* OVF may cut a CYC short */
	PT_SKD010 = BIT(3), /* the FUP after OVF may be dropped */
	PT_SKD022 = BIT(4), /* a VM entry that ends tracing may send a FUP */
	PT_SKL014 = BIT(5), /* a direct branch out of a filter may send TIP.PGD with no target */
	PT_APL11 = BIT(6),  /* TIP.PGD may follow OVF */
	PT_APL12 = BIT(7),  /* a FUP may follow OVF although tracing is off */
	PT_SKZ84 = BIT(8),  /* in a guest, TMA may be corrupt and one byte too long */
};

u32 pt_errata(const struct pt_settings *stream);

#endif
