// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/protocol/coresight/sorter.h"

static void flush(struct sorter *sorter, struct part *part)
{
	if (lseek(sorter->fd, (off_t)(part->start + part->size - part->buffered), SEEK_SET) < 0 ||
	    write_all(sorter->fd, part->buffer, part->buffered))
		sorter->error = errno;
	part->buffered = 0;
}

/* @size is that of a message or a frame at most. */
static void append(struct sorter *sorter, struct part *part, const u8 *bytes, size_t size)
{
	if (sorter->fd >= 0) {
		if (part->buffered + size > sizeof(part->buffer))
			flush(sorter, part);
		memcpy(part->buffer + part->buffered, bytes, size);
		part->buffered += size;
	}
	part->size += size;
}

/* Adds pending breaks to @part, merged into one since none of its bytes lie between them. */
static void catch_up(struct sorter *sorter, struct part *part)
{
	if (part->nr_breaks == sorter->nr_breaks)
		return;
	if (sorter->fd >= 0) {
		struct stream_break cut = { .offset = part->size,
					    .cause = BREAK_PAUSE,
					    .tid = sorter->tid,
					    .time = sorter->time,
					    .source = sorter->source };

		if (sorter->last_loss > part->nr_breaks) {
			cut.cause = sorter->cause;
			cut.lost = sorter->lost;
			/* Charge the loss to one part only, so that the total stays right. */
			sorter->lost = 0;
		}
		*vec_push(&part->stream.breaks) = cut;
	}
	part->nr_breaks = sorter->nr_breaks;
	append(sorter, part, &sorter->after_break, !!sorter->after_break);
}

void sorter_put(struct sorter *sorter, u32 key, const u8 *bytes, size_t size)
{
	if (!sorter->by_key[key])
		sorter->by_key[key] = xcalloc(1, sizeof(struct part));
	catch_up(sorter, sorter->by_key[key]);
	append(sorter, sorter->by_key[key], bytes, size);
}

void sorter_break(struct sorter *sorter, struct stream_break cut)
{
	sorter->nr_breaks++;
	sorter->tid = cut.tid ?: sorter->tid;
	sorter->time = cut.time ?: sorter->time;
	sorter->source = cut.source ?: sorter->source;
	if (is_pause(&cut))
		return;
	sorter->last_loss = sorter->nr_breaks;
	sorter->cause = cut.cause;
	sorter->lost += cut.lost;
}

void sorter_for_each_piece(struct sorter *sorter, void (*sort)(struct sorter *, struct span))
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

void sorter_measure(struct sorter *sorter)
{
	sorter->fd = -1;
	sorter->run(sorter);
	for (u32 key = 0; key < SORTER_KEYS; key++) {
		if (!sorter->by_key[key])
			continue;
		sorter->by_key[key]->key = key;
		catch_up(sorter, sorter->by_key[key]);
		*vec_push(&sorter->parts) = sorter->by_key[key];
	}
}

static void begin_stream(const struct stream *whole, struct stream *stream)
{
	*stream = (struct stream){ .name = whole->name,
				   .info = whole->info,
				   .unsure = whole->unsure };
	vec_append(&stream->clock, whole->clock.items, whole->clock.count);
	vec_append(&stream->harts, whole->harts.items, whole->harts.count);
	vec_append(&stream->sources, whole->sources.items, whole->sources.count);
}

static void end_stream(struct sorter *sorter, struct part *part)
{
	void *data;

	catch_up(sorter, part);
	flush(sorter, part);
	data = mmap(NULL, part->size, PROT_READ, MAP_PRIVATE, sorter->fd, (off_t)part->start);
	if (data == MAP_FAILED)
		sorter->error = errno;
	else
		part->stream.bytes = (struct mapped_file){ data, part->size };
}

int sorter_write(struct sorter *sorter)
{
	u64 page = sysconf(_SC_PAGESIZE), size = 0;

	vec_for_each(part, &sorter->parts) {
		(*part)->start = size;
		size += ((*part)->size + page - 1) / page * page;
		(*part)->size = (*part)->nr_breaks = 0;
		begin_stream(sorter->whole, &(*part)->stream);
	}
	sorter->nr_breaks = sorter->last_loss = sorter->lost = sorter->tid = sorter->time = 0;
	sorter->source = 0;
	sorter->fd = scratch_create(size);
	if (sorter->fd < 0)
		return scratch_failed(sorter->whole->name);
	sorter->run(sorter);
	vec_for_each(part, &sorter->parts)
		end_stream(sorter, *part);
	if (sorter->parts.count)
		sorter->parts.items[0]->stream.missing = sorter->whole->missing;
	errno = sorter->error;
	return errno ? scratch_failed(sorter->whole->name) : 0;
}

void sorter_hand_over(struct capture *capture, struct stream *stream)
{
	*vec_push(&capture->streams) = *stream;
	*stream = (struct stream){};
}

void sorter_free(struct sorter *sorter)
{
	vec_for_each(part, &sorter->parts) {
		stream_free(&(*part)->stream);
		free(*part);
	}
	vec_free(&sorter->parts);
	close_indirect(&sorter->fd);
}
