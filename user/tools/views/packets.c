// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The packets of each stream, listed or counted. */
#include "console/output.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/views/views.h"

#define OFFSET_WIDTH	 10
#define PROGRESS_PACKETS BIT(16)

struct packets {
	struct packet_visitor visitor;
	const struct protocol *protocol;
	const struct stream *stream;
	struct gap_log *gaps;
	u64 stream_counts[MAX_PACKET_KINDS];
};

static void list_packet(struct packet_visitor *visitor, const struct packet_view *packet)
{
	const struct protocol *protocol = ((struct packets *)visitor)->protocol;
	char *at = put_text(put_hex_field(line_begin(), packet->offset, OFFSET_WIDTH), "  ");

	line_end(packet->put_payload(put_text(at, protocol->packet_names[packet->kind]), packet));
}

static void count_packet(struct packet_visitor *visitor, const struct packet_view *packet)
{
	struct packets *packets = (struct packets *)visitor;

	if (unlikely(++packets->stream_counts[packet->kind] % PROGRESS_PACKETS == 0))
		progress_show("counting", packet->offset, packets->stream->bytes.size);
}

static void log_damage(struct packet_visitor *visitor, size_t offset, size_t size,
		       const char *detail)
{
	struct packets *packets = (struct packets *)visitor;

	gap_log_add(packets->gaps, packets->stream,
		    &(struct gap){ .cause = GAP_DAMAGED,
				   .detail = detail,
				   .offset = offset,
				   .skipped = size });
}

static u64 visit_stream(struct packets *packets, const struct trace *trace,
			const struct stream *stream)
{
	struct piece piece;

	packets->protocol = protocol_of(trace, stream);
	packets->stream = stream;
	packets->visitor.damage = log_damage;
	for (size_t i = 0; trace_piece(trace, stream, i, &piece); i++) {
		for (bool has_more = true; has_more;) {
			struct span span = piece.span;

			if (piece.has_gap)
				gap_log_add(packets->gaps, stream, &piece.gap);
			has_more = trace_split_at_damage(trace, &span, span.end, &piece);
			packets->protocol->visit_packets(span, &packets->visitor);
		}
	}
	return stream->bytes.size;
}

u64 show_packets(const struct trace *trace, const struct stream *only, struct gap_log *gaps)
{
	struct packets packets = { .visitor.packet = list_packet, .gaps = gaps };
	u64 bytes = 0;

	vec_for_each(stream, &trace->capture.streams) {
		if (only && only != stream)
			continue;
		if (!only && trace->capture.streams.count > 1) {
			__autofree char *name = make_printable(xstrdup(basename(stream->name)));

			line_end(put_text(put_text(line_begin(), "# "), name));
		}
		bytes += visit_stream(&packets, trace, stream);
	}
	return bytes;
}

struct kind_count {
	const char *name;
	u64 count;
};

static int order_by_name(const void *left, const void *right)
{
	return strcmp(((const struct kind_count *)left)->name,
		      ((const struct kind_count *)right)->name);
}

u64 show_packet_counts(const struct trace *trace, const struct stream *only, struct gap_log *gaps)
{
	__autovec VEC(struct kind_count) kinds = {};
	u64 bytes = 0, count = 0;

	vec_for_each(stream, &trace->capture.streams) {
		struct packets packets = { .visitor.packet = count_packet, .gaps = gaps };

		if (only && only != stream)
			continue;
		bytes += visit_stream(&packets, trace, stream);
		for (size_t kind = 0; packets.protocol->packet_names[kind]; kind++)
			if (packets.stream_counts[kind])
				*vec_push(&kinds) =
					(struct kind_count){ packets.protocol->packet_names[kind],
							     packets.stream_counts[kind] };
	}
	progress_clear();
	vec_sort(&kinds, order_by_name);
	vec_for_each(kind, &kinds) {
		count += kind->count;
		if (kind != vec_last(&kinds) && !order_by_name(kind, kind + 1))
			continue;
		line_end(put_decimal(put_text(put_text(line_begin(), kind->name), " "), count));
		count = 0;
	}
	return bytes;
}
