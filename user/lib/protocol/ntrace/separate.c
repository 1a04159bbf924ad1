// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes a stream apart: CoreSight frames by their source, and then messages by their SRC. */
#include "lib/base/message.h"
#include "lib/protocol/ntrace/separate.h"
#include "lib/protocol/ntrace/sorter.h"
#include "lib/protocol/ntrace/sync.h"

#define FRAME_SIZE	  16
#define FIRST_RESERVED_ID 0x70
/* It stands between frames, and Linux writes four where data was lost. */
#define FRAME_SYNC	"\xff\xff\xff\x7f"
#define FRAME_SYNC_SIZE 4
#define BARRIER		FRAME_SYNC FRAME_SYNC FRAME_SYNC FRAME_SYNC

static void for_each_piece(struct sorter *sorter, void (*sort)(struct sorter *, struct span))
{
	const struct stream *whole = sorter->whole;
	struct span span = { whole, 0, 0 };

	vec_for_each(cut, &whole->breaks) {
		span.end = min(cut->offset, (u64)whole->bytes.size);
		sort(sorter, span);
		sorter_break(sorter, *cut);
		span.start = span.end;
	}
	span.end = whole->bytes.size;
	sort(sorter, span);
}

/* A thread is on one hart at a time, so its stream stays in one piece. */
static void put_framed(struct sorter *sorter, u8 id, u8 byte)
{
	if (id && id < FIRST_RESERVED_ID)
		sorter_put(sorter, sorter->whole->info.tid ? 0 : id, &byte, 1);
}

/* Returns the source that the frame ends with. */
static u8 sort_frame(struct sorter *sorter, const u8 *frame, u8 id)
{
	for (int i = 0; i < FRAME_SIZE; i += 2) {
		bool flag = frame[FRAME_SIZE - 1] >> i / 2 & 1, switches = frame[i] & 1;

		if (!switches)
			put_framed(sorter, id, frame[i] | flag);
		else if (!flag)
			id = frame[i] >> 1;
		if (i + 2 < FRAME_SIZE)
			put_framed(sorter, id, frame[i + 1]);
		if (switches)
			id = frame[i] >> 1;
	}
	return id;
}

static void sort_frames(struct sorter *sorter, struct span span)
{
	const struct mapped_file *bytes = &span.stream->bytes;
	u8 id = 0;

	for (size_t size; span.end - span.start >= FRAME_SIZE; span.start += size) {
		const u8 *frame = bytes->data + span.start;

		size = FRAME_SIZE;
		if (!memcmp(frame, BARRIER, FRAME_SIZE)) {
			sorter_break(sorter, (struct stream_break){ .cause = "wrap" });
			id = 0;
		} else if (!memcmp(frame, FRAME_SYNC, FRAME_SYNC_SIZE)) {
			size = FRAME_SYNC_SIZE;
		} else {
			id = sort_frame(sorter, frame, id);
		}
		release_behind(bytes, span.start, span.start + size);
	}
}

static void run_frames(struct sorter *sorter)
{
	for_each_piece(sorter, sort_frames);
}

/* -1 if the stream lists its harts, and none has this SRC. */
static s64 cpu_of(const struct stream *stream, u32 src)
{
	vec_for_each(hart, &stream->harts)
		if (hart->src == src)
			return (s64)hart->cpu;
	return stream->harts.count ? -1 : (s64)src;
}

/* Unless it is a sync message, a piece may begin with the end of one. */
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

/* Damage stays with the hart that spoke last, and shows there. */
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
	for_each_piece(sorter, sort_messages);
}

static void hand_over(struct capture *capture, struct stream *stream)
{
	*vec_push(&capture->streams) = *stream;
	*stream = (struct stream){};
}

static void add_to_name(struct capture *capture, struct stream *stream, const char *kind,
			u64 number)
{
	stream->name = capture_own(capture, xasprintf("%s#%s%llu", stream->name, kind, number));
}

static int separate_harts(struct stream *whole, struct capture *capture)
{
	if (!whole->info.src_bits || whole->info.tid || (whole->info.cpu >= 0 && !whole->unsure))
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
		hand_over(capture, stream);
	}
	return 1;
}

static void keep_harts_of(struct stream *stream, u32 id)
{
	size_t kept = 0;

	vec_for_each(hart, &stream->harts)
		if (!hart->atb_id || hart->atb_id == id)
			stream->harts.items[kept++] = *hart;
	stream->harts.count = kept;
	if (kept == 1)
		stream->info.cpu = (s64)stream->harts.items[0].cpu;
}

static int separate_sources(struct stream *whole, struct capture *capture)
{
	__cleanup(sorter_free) struct sorter sorter = { .whole = whole, .run = run_frames };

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
			hand_over(capture, stream);
	}
	return 1;
}

int nt_separate(struct stream *whole, struct capture *capture)
{
	const struct stream_info *info = &whole->info;

	if (info->src_bits > NT_MAX_SRC_BITS)
		return fail("%s has a SRC of %llu bits, and N-Trace allows %d; give --src-bits",
			    whole->name, info->src_bits, NT_MAX_SRC_BITS);
	if (info->dialect && !nt_is_sifive(info))
		return fail("%s is in the dialect '%s', which this spt does not know; upgrade spt",
			    whole->name, info->dialect);
	if (info->framing && strcasecmp(info->framing, "coresight") != 0)
		return fail("%s has the framing '%s', which this spt does not know; upgrade spt",
			    whole->name, info->framing);
	return info->framing ? separate_sources(whole, capture) : separate_harts(whole, capture);
}
