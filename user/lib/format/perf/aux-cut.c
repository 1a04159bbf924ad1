// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * For hardware that starts afresh each time its event does. Each PERF_RECORD_AUX then describes one
 * run of trace, and what lies between those is none.
 */
#include "lib/base/scratch.h"
#include "lib/format/perf/aux.h"

struct cutter {
	const struct mapped_file *input;
	struct stream *stream;
	int fd;
	u64 size;
	struct aux_mark mark; /* of the run in hand */
};

/* A loss outweighs a pause at the same place. */
static void add_break(struct cutter *cutter, const char *cause, u64 lost)
{
	struct stream *stream = cutter->stream;
	struct stream_break *last = stream->breaks.count ? vec_last(&stream->breaks) : NULL;

	if (!last || last->offset != cutter->size) {
		last = vec_push(&stream->breaks);
		*last = (struct stream_break){ stream->info.file, cutter->size, .cause = cause };
	} else if (is_pause(last)) {
		last->cause = cause;
	}
	last->lost += lost;
	last->tid = cutter->mark.tid == PERF_NO_TASK ? 0 : cutter->mark.tid;
	last->time = cutter->mark.time;
}

static int append(struct cutter *cutter, u64 offset, u64 size)
{
	int error = write_all(cutter->fd, cutter->input->data + offset, size);

	release_range(cutter->input, offset, offset + size);
	cutter->size += size;
	return error;
}

static int order_pieces(const void *left, const void *right)
{
	const struct aux_piece *a = left, *b = right;

	return compare(a->position, b->position) ?: compare(a->place.offset, b->place.offset);
}

/* The piece that holds @position, or else the first after it, or NULL. */
static const struct aux_piece *find_piece(const struct aux_ring *ring, u64 position)
{
	size_t count = vec_partition_point(&ring->pieces, item, item->position <= position);
	const struct aux_piece *after = ring->pieces.items + count;

	if (count && position - after[-1].position < after[-1].place.size)
		return after - 1;
	return count < ring->pieces.count ? after : NULL;
}

static int cut_run(struct cutter *cutter, const struct aux_ring *ring, const struct aux_mark *mark)
{
	bool overwrites = mark->flags & PERF_AUX_FLAG_OVERWRITE;
	/* In a ring that overwrites, the record's offset is the run's end. */
	u64 end = overwrites ? mark->position - mark->size : mark->position;

	cutter->mark = *mark;
	add_break(cutter, BREAK_PAUSE, 0);
	for (u64 at = end - min(mark->size, end), next; at < end; at = next) {
		const struct aux_piece *piece = find_piece(ring, at);

		if (!piece || piece->position > at) {
			next = piece ? min(piece->position, end) : end;
			add_break(cutter, overwrites ? "wrap" : "overrun", next - at);
			continue;
		}
		next = at + min(end - at, piece->place.size - (at - piece->position));
		if (append(cutter, piece->place.offset + (at - piece->position), next - at))
			return -1;
	}
	return 0;
}

static int cut_runs(struct cutter *cutter, struct aux_ring *ring, u64 most)
{
	vec_sort(&ring->pieces, order_pieces);
	vec_for_each(mark, &ring->marks) {
		/* Records that describe the same bytes again and again must not fill the disk. */
		if (mark->size && cutter->size <= most && cut_run(cutter, ring, mark))
			return -1;
		if (mark->flags & PERF_AUX_FLAG_TRUNCATED)
			add_break(cutter, "overrun", 0);
	}
	return 0;
}

static int take_pieces(struct cutter *cutter, const struct aux_ring *ring)
{
	vec_for_each(piece, &ring->pieces) {
		add_break(cutter, BREAK_PAUSE, 0);
		if (append(cutter, piece->place.offset, piece->place.size))
			return -1;
	}
	return 0;
}

int aux_cut(const struct aux_data *aux, struct aux_ring *ring, struct stream *stream)
{
	__autoclose int fd = scratch_create(aux->size);
	struct cutter cutter = { &aux->file->bytes, stream, .fd = fd };

	if (fd < 0 ||
	    (ring->marks.count ? cut_runs(&cutter, ring, aux->size) : take_pieces(&cutter, ring)) ||
	    map_fd(fd, &stream->bytes))
		return scratch_failed(stream->name);
	return 0;
}
