/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* N-Trace 1.0 messages, one at a time. */
#ifndef SPT_LIB_PROTOCOL_NTRACE_MESSAGE_H
#define SPT_LIB_PROTOCOL_NTRACE_MESSAGE_H

#include "lib/flow/protocol.h"

/* A byte is six bits of data above two that say whether a field or the message ends with it. */
#define NT_DATA_BITS	  6
#define NT_MARK_BITS	  2
#define NT_MARK_MASK	  3
#define NT_END_OF_FIELD	  1
#define NT_RESERVED_MARK  2
#define NT_END_OF_MESSAGE 3
#define NT_IDLE		  0xff

#define NT_TCODE_BITS	6
#define NT_MAX_SRC_BITS 12

enum nt_tcode {
	NT_OWNERSHIP = 2,
	NT_DIRECT_BRANCH = 3,
	NT_INDIRECT_BRANCH = 4,
	NT_DATA_ACQUISITION = 7, /* SiFive's */
	NT_ERROR = 8,
	NT_PROG_TRACE_SYNC = 9,
	NT_DIRECT_BRANCH_SYNC = 11,
	NT_INDIRECT_BRANCH_SYNC = 12,
	NT_RESOURCE_FULL = 27,
	NT_INDIRECT_BRANCH_HIST = 28,
	NT_INDIRECT_BRANCH_HIST_SYNC = 29,
	NT_REPEAT_BRANCH = 30,
	NT_PROG_TRACE_CORRELATION = 33,
	NT_IN_CIRCUIT = 34,	 /* SiFive's */
	NT_IN_CIRCUIT_SYNC = 35, /* likewise */
	NT_FIRST_VENDOR = 56,
	NT_NO_MESSAGE = 63, /* an idle byte */
	NR_NT_TCODES,
};

/* In the order in which a message has them. */
enum nt_field {
	NT_SYNC,
	NT_BTYPE,
	NT_ETYPE,
	NT_RCODE,
	NT_EVCODE,
	NT_CKSRC,
	NT_CDF,
	NT_FIRST_VARIABLE,
	NT_ICNT = NT_FIRST_VARIABLE,
	NT_FADDR,
	NT_UADDR,
	NT_HIST,
	NT_PROCESS,
	NT_ECODE,
	NT_RDATA,
	NT_HREPEAT,
	NT_BCNT,
	NT_DATA,
	NT_MORE_DATA,
	NT_TSTAMP,
	NR_NT_FIELDS,
};

enum nt_rcode {
	NT_COUNT_FULL = 0,
	NT_HIST_FULL = 1,
	NT_HIST_REPEATED = 2,
	NT_SIFIVE_NOT_TAKEN = 8,
	NT_SIFIVE_TAKEN = 9,
};

struct nt_message {
	enum nt_tcode tcode;
	bool known; /* else only its SRC has been read */
	u32 src;
	u32 present; /* a bit for each field */
	u64 fields[NR_NT_FIELDS];
};

/* A stream's settings, and what its messages are relative to. */
struct nt_reader {
	const u8 *at;
	const u8 *end;
	u32 src_bits;
	bool sifive;
	/* The widths, in bytes, at which an address field's top bit is extended. */
	u32 extended_widths;
	u64 address_mask;
	u64 address; /* the last that was sent */
	u64 ticks;
};

bool nt_is_sifive(const struct stream_info *info);
struct nt_reader nt_reader_for(struct span span);

/*
 * Moves past the next message, and brings @reader's address and time up to date. Returns NULL, or
 * what is wrong with it.
 */
const char *nt_read_message(struct nt_reader *reader, struct nt_message *message);

static inline bool nt_has(const struct nt_message *message, enum nt_field field)
{
	return message->present & BIT(field);
}

static inline bool nt_ends_message(u8 byte)
{
	return (byte & NT_MARK_MASK) == NT_END_OF_MESSAGE;
}

/* What an address field of @size bytes stands for. */
static inline u64 nt_expand_address(const struct nt_reader *reader, u64 field, u32 size)
{
	if (reader->extended_widths >> size & 1)
		field = sign_extend(field, size * NT_DATA_BITS);
	return field << 1 & reader->address_mask;
}

static inline u64 nt_add_time(const struct nt_reader *reader, u64 ticks, u64 delta)
{
	return reader->sifive ? ticks ^ delta : ticks + delta;
}

/* In sync.c. */
size_t nt_find_sync(struct span span);
/* Whether nothing follows but memory that was never written. */
bool nt_is_unused(const struct nt_reader *reader);

#endif
