// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Messages as text, under the specification's names. */
#include "lib/base/put.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/protocol/ntrace/message.h"

enum {
	KIND_RESERVED,
	KIND_VENDOR,
};

/* Indexes nt_message_names. */
static const u8 kinds[NR_NT_TCODES] = {
	[NT_NO_MESSAGE] = 2,
	[NT_OWNERSHIP] = 3,
	[NT_DIRECT_BRANCH] = 4,
	[NT_INDIRECT_BRANCH] = 5,
	[NT_DATA_ACQUISITION] = 6,
	[NT_ERROR] = 7,
	[NT_PROG_TRACE_SYNC] = 8,
	[NT_DIRECT_BRANCH_SYNC] = 9,
	[NT_INDIRECT_BRANCH_SYNC] = 10,
	[NT_RESOURCE_FULL] = 11,
	[NT_INDIRECT_BRANCH_HIST] = 12,
	[NT_INDIRECT_BRANCH_HIST_SYNC] = 13,
	[NT_REPEAT_BRANCH] = 14,
	[NT_PROG_TRACE_CORRELATION] = 15,
	[NT_IN_CIRCUIT] = 16,
	[NT_IN_CIRCUIT_SYNC] = 17,
};

const char *const nt_message_names[] = {
	"Reserved",
	"VendorDefined",
	"Idle",
	"Ownership",
	"DirectBranch",
	"IndirectBranch",
	"DataAcquisition",
	"Error",
	"ProgTraceSync",
	"DirectBranchSync",
	"IndirectBranchSync",
	"ResourceFull",
	"IndirectBranchHist",
	"IndirectBranchHistSync",
	"RepeatBranch",
	"ProgTraceCorrelation",
	"InCircuit",
	"InCircuitSync",
	NULL,
};

static const struct {
	const char *label;
	bool hex;
} fields[NR_NT_FIELDS] = {
	[NT_SYNC] = { " sync=", false },       [NT_BTYPE] = { " b-type=", false },
	[NT_ETYPE] = { " etype=", false },     [NT_RCODE] = { " rcode=", false },
	[NT_EVCODE] = { " evcode=", false },   [NT_CKSRC] = { " cksrc=", false },
	[NT_CDF] = { " cdf=", false },	       [NT_ICNT] = { " i-cnt=", false },
	[NT_FADDR] = { " address=0x", true },  [NT_UADDR] = { " address=0x", true },
	[NT_HIST] = { " hist=0x", true },      [NT_PROCESS] = { " process=0x", true },
	[NT_ECODE] = { " ecode=0x", true },    [NT_RDATA] = { " rdata=0x", true },
	[NT_HREPEAT] = { " hrepeat=", false }, [NT_BCNT] = { " b-cnt=", false },
	[NT_DATA] = { " data=0x", true },      [NT_MORE_DATA] = { " data1=0x", true },
	[NT_TSTAMP] = { " time=", false },
};

struct visit {
	struct nt_reader reader;
	struct nt_message message;
};

/* Addresses and times are shown in full, whatever part of them was sent. */
static char *put_payload(char *at, const struct packet_view *view)
{
	const struct visit *visit = view->private;
	const struct nt_message *message = &visit->message;

	if (visit->reader.src_bits && view->kind != kinds[NT_NO_MESSAGE])
		at = put_decimal(put_text(at, " src="), message->src);
	if (!message->known)
		return put_decimal(put_text(at, " tcode="), message->tcode);
	for (enum nt_field field = 0; field < NR_NT_FIELDS; field++) {
		if (!nt_has(message, field))
			continue;
		at = (fields[field].hex ? put_hex :
					  put_decimal)(put_text(at, fields[field].label),
						       field == NT_UADDR  ? visit->reader.address :
						       field == NT_TSTAMP ? visit->reader.ticks :
									    message->fields[field]);
	}
	return at;
}

static unsigned int kind_of(const struct nt_message *message)
{
	if (message->known)
		return kinds[message->tcode];
	return message->tcode >= NT_FIRST_VENDOR && message->tcode < NT_NO_MESSAGE ? KIND_VENDOR :
										     KIND_RESERVED;
}

void nt_visit_messages(struct span span, struct packet_visitor *visitor)
{
	struct visit visit = { .reader = nt_reader_for(span) };
	struct packet_view view = { .put_payload = put_payload, .private = &visit };
	const u8 *base = span.stream->bytes.data;

	while (visit.reader.at < visit.reader.end && !nt_is_unused(&visit.reader)) {
		const char *fault;

		view.offset = visit.reader.at - base;
		fault = nt_read_message(&visit.reader, &visit.message);
		if (fault) {
			span.start = view.offset + 1;
			visit.reader.at = base + nt_find_sync(span);
		}
		view.size = visit.reader.at - base - view.offset;
		view.kind = kind_of(&visit.message);
		if (fault)
			visitor->damage(visitor, view.offset, view.size, fault);
		else
			visitor->packet(visitor, &view);
	}
}
