// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes a stream apart: CoreSight frames by their source, and then messages by their SRC. */
#include "lib/base/message.h"
#include "lib/protocol/coresight/sorter.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/protocol/ntrace/message.h"

/* -1 if the stream lists its harts, and none has this SRC. */
static s64 cpu_of(const struct stream *stream, u32 src)
{
	vec_for_each(hart, &stream->harts)
		if (hart->src == src)
			return (s64)hart->cpu;
	return stream->harts.count ? -1 : (s64)src;
}

/* A piece may begin in the middle of a message, so skip its first unless that is a sync message. */
static void skip_first_message(struct sorter *sorter, struct span span, struct nt_reader *reader)
{
	const u8 *start = reader->at, *sync = span.stream->bytes.data + nt_find_sync(span);

	while (reader->at < sync && (!*reader->at || *reader->at == NT_IDLE))
		reader->at++;
	if (reader->at == sync)
		return;
	for (reader->at = start; reader->at < reader->end && !nt_ends_message(*reader->at++);)
		;
	sorter_break(sorter, (struct stream_break){ .lost = reader->at - start, .cause = "wrap" });
}

/* Damaged bytes go to the hart of the last valid message, and are reported in its stream. */
static void sort_messages(struct sorter *sorter, struct span span)
{
	const struct mapped_file *bytes = &span.stream->bytes;
	struct nt_reader reader = nt_reader_for(span);
	u32 src = span.stream->harts.count ? span.stream->harts.items[0].src % SORTER_KEYS : 0;

	skip_first_message(sorter, span, &reader);
	while (reader.at < reader.end && !nt_is_unused(&reader)) {
		const u8 *start = reader.at;
		struct nt_message message;
		bool sound = !nt_read_message(&reader, &message);

		if (*start == NT_IDLE)
			continue;
		if (sound && message.src != src && cpu_of(span.stream, message.src) < 0) {
			sorter_put(sorter, src, (const u8[]){ NT_END_OF_MESSAGE }, 1);
			continue;
		}
		src = sound ? message.src : src;
		sorter_put(sorter, src, start, reader.at - start);
		release_behind(bytes, start - bytes->data, reader.at - bytes->data);
	}
}

static void run_messages(struct sorter *sorter)
{
	sorter_for_each_piece(sorter, sort_messages);
}

static void add_to_name(struct capture *capture, struct stream *stream, const char *kind,
			u64 number)
{
	stream->name = capture_own(capture, xasprintf("%s#%s%llu", stream->name, kind, number));
}

static int separate_harts(struct stream *whole, struct capture *capture)
{
	if (!whole->info.ntrace.src_bits || whole->info.tid ||
	    (whole->info.cpu >= 0 && !whole->unsure))
		return 0;

	__cleanup(sorter_free) struct sorter sorter = { whole, run_messages,
							.after_break = NT_IDLE };

	sorter_measure(&sorter);
	if (sorter.parts.count == 1 && whole->info.cpu < 0)
		whole->info.cpu = cpu_of(whole, sorter.parts.items[0]->key);
	if (sorter.parts.count <= 1)
		return 0;
	if (sorter_write(&sorter))
		return -1;
	vec_for_each(part, &sorter.parts) {
		struct stream *stream = &(*part)->stream;

		stream->info.cpu = cpu_of(whole, (*part)->key);
		add_to_name(capture, stream, "cpu", stream->info.cpu);
		sorter_hand_over(capture, stream);
	}
	return 1;
}

static void keep_harts_of(struct stream *stream, u32 id)
{
	vec_keep_if(&stream->harts, hart, !hart->atb_id || hart->atb_id == id);
	if (stream->harts.count == 1)
		stream->info.cpu = (s64)stream->harts.items[0].cpu;
}

static int separate_sources(struct stream *whole, struct capture *capture)
{
	__cleanup(sorter_free) struct sorter sorter = { .whole = whole,
							.run = coresight_sort_frames };

	sorter_measure(&sorter);
	if (!sorter.parts.count)
		return 0;
	if (sorter_write(&sorter))
		return -1;
	vec_for_each(part, &sorter.parts) {
		struct stream *stream = &(*part)->stream;
		int separated;

		keep_harts_of(stream, (*part)->key);
		if (sorter.parts.count > 1)
			add_to_name(capture, stream, "atb", (*part)->key);
		separated = separate_harts(stream, capture);
		if (separated < 0)
			return -1;
		if (!separated)
			sorter_hand_over(capture, stream);
	}
	return 1;
}

int nt_separate(struct stream *whole, struct capture *capture)
{
	const struct stream_info *info = &whole->info;

	if (info->ntrace.src_bits > NT_MAX_SRC_BITS)
		return fail("%s has a SRC of %llu bits, and N-Trace allows %d; give --src-bits",
			    whole->name, info->ntrace.src_bits, NT_MAX_SRC_BITS);
	if (info->ntrace.dialect && !nt_is_sifive(info))
		return fail("%s is in the dialect '%s', which this spt does not know; upgrade spt",
			    whole->name, info->ntrace.dialect);
	if (coresight_check_framing(whole))
		return -1;
	return info->framing ? separate_sources(whole, capture) : separate_harts(whole, capture);
}
