// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The first pass: reads packets, resolves speculation, and feeds the builder. */
#include "lib/protocol/etm/builder.h"
#include "lib/protocol/etm/speculation.h"

struct parser {
	struct etm_reader reader;
	struct etm_speculation speculation;
	struct etm_builder builder;
};

static void deliver(struct etm_speculation *speculation, const struct etm_packet *packet)
{
	etm_build(&container_of(speculation, struct parser, speculation)->builder, packet);
}

static void lose(struct parser *parser, size_t offset, enum gap_cause cause, const char *detail)
{
	etm_abandon(&parser->speculation);
	etm_build_loss(&parser->builder, offset, cause, detail);
	parser->reader.at = parser->reader.end;
}

static void speculate(struct parser *parser, const struct etm_packet *packet)
{
	if (!etm_speculate(&parser->speculation, packet))
		lose(parser, packet->offset, GAP_DAMAGED,
		     "a packet undoes what is already listed, so TRCIDR8 may be too small");
}

static void take_packet(struct parser *parser, bool is_last_part)
{
	bool speculates = parser->reader.settings->trcidr8;
	struct etm_packet packet;
	const char *fault = etm_read_packet(&parser->reader, &packet);

	/* A sink stops wherever it is full or turned off. */
	if (fault == etm_cut_short && is_last_part)
		return;
	if (fault)
		lose(parser, packet.offset, GAP_DAMAGED, fault);
	else if (packet.kind == ETM_OVERFLOW)
		lose(parser, packet.offset, GAP_OVERFLOW, NULL);
	else if (parser->builder.segment->end >= ETM_MAX_POSITION && packet.nr_atoms)
		lose(parser, packet.offset, GAP_TOO_LONG, NULL);
	else if (speculates)
		speculate(parser, &packet);
	else if (packet.kind == ETM_CANCEL || packet.kind == ETM_MISPREDICT)
		lose(parser, packet.offset, GAP_DAMAGED,
		     "a packet undoes speculation, and TRCIDR8 says that there is none");
	else
		etm_build(&parser->builder, &packet);
	if (parser->builder.is_settled && !speculates)
		etm_scan(&parser->reader, parser->builder.segment, !is_last_part);
}

void etm_parse(struct span span, size_t until, struct segment *segment)
{
	struct parser parser = { .reader = etm_reader_for(span) };
	struct etm_reader *reader = &parser.reader;
	size_t oldest;

	parser.speculation =
		(struct etm_speculation){ .settings = reader->settings, .deliver = deliver };
	etm_builder_init(&parser.builder, span, until, segment);
	/* A damaged packet must not run past the next sync point, where a chunk may begin. */
	while (span.start < span.end && !parser.builder.is_done) {
		span.start = etm_next_sync(span);
		reader->end = reader->base + span.start;
		while (reader->at < reader->end && !parser.builder.is_done)
			take_packet(&parser, span.start == span.end);
	}
	if (span.stream->unsure && etm_is_stalled(&parser.speculation, &oldest))
		lose(&parser, oldest, GAP_DAMAGED,
		     "no packet commits its last instructions, so TRCIDR8 may be too large");
	etm_abandon(&parser.speculation);
	vec_free(&parser.speculation.queue);
	etm_builder_finish(&parser.builder);
}
