// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Packets as text. */
#include "lib/base/put.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/pt.h"
#include "lib/protocol/pt/sync.h"

const char *const pt_packet_names[NR_PT_PACKET_KINDS + 1] = {
	[PT_PAD] = "pad",	    [PT_TNT_8] = "tnt.8",
	[PT_TNT_64] = "tnt.64",	    [PT_TIP] = "tip",
	[PT_TIP_PGE] = "tip.pge",   [PT_TIP_PGD] = "tip.pgd",
	[PT_FUP] = "fup",	    [PT_MODE_EXEC] = "mode.exec",
	[PT_MODE_TSX] = "mode.tsx", [PT_PSB] = "psb",
	[PT_PSBEND] = "psbend",	    [PT_OVF] = "ovf",
	[PT_STOP] = "stop",	    [PT_PIP] = "pip",
	[PT_VMCS] = "vmcs",	    [PT_TSC] = "tsc",
	[PT_TMA] = "tma",	    [PT_MTC] = "mtc",
	[PT_CYC] = "cyc",	    [PT_CBR] = "cbr",
	[PT_MNT] = "mnt",	    [PT_PTW] = "ptw",
	[PT_EXSTOP] = "exstop",	    [PT_MWAIT] = "mwait",
	[PT_PWRE] = "pwre",	    [PT_PWRX] = "pwrx",
	[PT_CFE] = "cfe",	    [PT_EVD] = "evd",
	[PT_TRIG] = "trig",	    [PT_BBP] = "bbp",
	[PT_BIP] = "bip",	    [PT_BEP] = "bep",
};

static char *put_number(char *at, const char *label, u64 value)
{
	return put_hex(put_text(put_text(at, label), "0x"), value);
}

static char *put_fields(char *at, const struct pt_packet *packet)
{
	switch (packet->kind) {
	case PT_PAD:
	case PT_PSB:
	case PT_PSBEND:
	case PT_OVF:
	case PT_STOP:
	case PT_EXSTOP:
	case PT_BEP:
		return at;
	case PT_TNT_8:
	case PT_TNT_64:
		*at++ = ' ';
		for (int bit = packet->detail - 1; bit >= 0; bit--)
			*at++ = packet->value & BIT(bit) ? 'T' : 'n';
		return at;
	case PT_MODE_EXEC:
		at = put_text(put_text(at, " "), isa_mode_name(pt_code_mode(packet->value)));
		return put_text(at, packet->value & PT_MODE_INTERRUPTS ? " interrupts on" : "");
	case PT_MODE_TSX:
		if (packet->value & PT_TSX_ABORT)
			return put_text(at, " abort");
		return put_text(at, packet->value ? " inside" : " outside");
	case PT_PIP:
		return put_text(put_number(at, " ", packet->value), packet->detail ? " guest" : "");
	case PT_TMA:
		return put_number(put_number(at, " ctc=", packet->value), " fc=", packet->detail);
	case PT_CFE:
		return put_number(put_number(at, " type=", packet->detail),
				  " vector=", packet->value);
	case PT_BBP:
		return put_number(put_number(at, " type=", packet->detail),
				  " size=", packet->value);
	case PT_EVD:
		return put_number(put_number(at, " type=", packet->detail), " ", packet->value);
	case PT_BIP:
		return put_number(put_number(at, " id=", packet->detail), " ", packet->value);
	default:
		return put_number(at, " ", packet->value);
	}
}

static char *put_payload(char *at, const struct packet_view *view)
{
	const struct pt_packet *packet = view->private;

	if (packet->kind >= PT_TIP && packet->kind <= PT_FUP)
		return packet->has_ip ? put_number(at, " ", packet->value) :
					put_text(at, " suppressed");
	return put_text(put_fields(at, packet), packet->has_ip ? " ip" : "");
}

static void visit_interval(struct span interval, struct packet_visitor *visitor)
{
	struct pt_reader reader = pt_reader_for(interval);
	struct pt_packet packet;
	struct packet_view view = { .put_payload = put_payload, .private = &packet };

	for (view.offset = interval.start; view.offset < interval.end; view.offset += view.size) {
		const char *fault = pt_read_packet(&reader, &packet);

		if (fault) {
			visitor->damage(visitor, view.offset, interval.end - view.offset, fault);
			return;
		}
		view.kind = packet.kind;
		view.size = packet.size;
		visitor->packet(visitor, &view);
	}
}

void pt_visit_packets(struct span span, struct packet_visitor *visitor)
{
	while (span.start < span.end) {
		size_t end = pt_next_sync(span);

		visit_interval((struct span){ span.stream, span.start, end }, visitor);
		span.start = end;
	}
}
