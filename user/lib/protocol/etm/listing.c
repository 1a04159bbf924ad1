// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Packets as text, under Arm's names. */
#include "lib/base/put.h"
#include "lib/protocol/etm/etm.h"
#include "lib/protocol/etm/packet.h"

const char *const etm_packet_names[NR_ETM_KINDS + 1] = {
	[ETM_PADDING] = "padding",
	[ETM_ASYNC] = "a-sync",
	[ETM_DISCARD] = "discard",
	[ETM_OVERFLOW] = "overflow",
	[ETM_TRACE_INFO] = "trace-info",
	[ETM_TIMESTAMP] = "timestamp",
	[ETM_TRACE_ON] = "trace-on",
	[ETM_FUNCTION_RETURN] = "function-return",
	[ETM_EXCEPTION] = "exception",
	[ETM_EXCEPTION_RETURN] = "exception-return",
	[ETM_INSTRUMENTATION] = "instrumentation",
	[ETM_TRANSACTION_START] = "transaction-start",
	[ETM_TRANSACTION_COMMIT] = "transaction-commit",
	[ETM_TRANSACTION_FAILURE] = "transaction-failure",
	[ETM_CYCLE_COUNT] = "cycle-count",
	[ETM_COMMIT] = "commit",
	[ETM_CANCEL] = "cancel",
	[ETM_MISPREDICT] = "mispredict",
	[ETM_IGNORE] = "ignore",
	[ETM_EVENT] = "event",
	[ETM_TIMESTAMP_MARKER] = "timestamp-marker",
	[ETM_CONTEXT] = "context",
	[ETM_ADDRESS] = "address",
	[ETM_Q] = "q",
	[ETM_SOURCE_ADDRESS] = "source-address",
	[ETM_ATOM] = "atom",
};

static char *put_number(char *at, const char *label, u64 value)
{
	return value ? put_decimal(put_text(at, label), value) : at;
}

static char *put_context(char *at, const struct etm_context *context)
{
	at = put_decimal(put_text(at, " el"), context->level);
	at = put_text(at, context->is_aarch64 ? "" : " aarch32");
	at = put_text(at, context->is_secure ? " secure" : "");
	return put_number(put_number(at, " vmid=", context->vmid), " id=", context->id);
}

static char *put_payload(char *at, const struct packet_view *view)
{
	const struct etm_packet *packet = view->private;

	at = put_text(at, packet->nr_atoms ? " " : "");
	for (u32 left = packet->nr_atoms; left--;)
		*at++ = packet->atoms >> left & 1 ? 'E' : 'N';
	switch (packet->kind) {
	case ETM_TRACE_INFO:
		return put_number(put_number(at, " depth=", packet->elements),
				  " threshold=", packet->count);
	case ETM_TIMESTAMP:
		at = put_decimal(put_text(at, " "), packet->value);
		break;
	case ETM_EXCEPTION:
		at = put_decimal(put_text(at, " type="), packet->value);
		at = put_text(at, packet->is_branch_target ? " at-target" : "");
		break;
	case ETM_EVENT:
	case ETM_INSTRUMENTATION:
		return put_hex(put_text(at, " 0x"), packet->value);
	default:
		break;
	}
	if (packet->has_address)
		at = put_hex(put_text(at, " 0x"), packet->address);
	if (packet->has_context)
		at = put_context(at, &packet->context);
	if (packet->has_count)
		at = put_decimal(
			put_text(at, packet->kind == ETM_Q ? " instructions=" : " cycles="),
			packet->count);
	at = put_number(at,
			packet->kind == ETM_CYCLE_COUNT ? " commit=" : " count=", packet->elements);
	return put_text(at, packet->kind == ETM_CANCEL && packet->mispredicts ? " mispredict" : "");
}

void etm_visit_packets(struct span span, struct packet_visitor *visitor)
{
	struct etm_reader reader = etm_reader_for(span);
	struct etm_packet packet;
	struct packet_view view = { .put_payload = put_payload, .private = &packet };

	while (span.start < span.end) {
		span.start = etm_next_sync(span);
		reader.end = reader.base + span.start;
		while (reader.at < reader.end) {
			const char *fault = etm_read_packet(&reader, &packet);

			reader.at = fault ? reader.end : reader.at;
			view.kind = packet.kind;
			view.offset = packet.offset;
			view.size = reader.at - reader.base - packet.offset;
			if (fault)
				visitor->damage(visitor, view.offset, view.size, fault);
			else
				visitor->packet(visitor, &view);
		}
	}
}
