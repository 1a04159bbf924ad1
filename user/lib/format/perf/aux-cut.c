// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * For hardware that restarts its trace each time its event is scheduled in. Each PERF_RECORD_AUX
 * then describes one run of trace, and the bytes between runs are not trace.
 */
#include "lib/base/file.h"
#include "lib/format/perf/aux.h"

struct ring_run {
	const struct aux_ring *ring;
	const struct aux_mark *mark;
};

struct cutter {
	const struct mapped_file *input;
	struct stream *stream;
	int fd;
	u64 size;
	struct aux_mark mark; /* of the current run */
};

/* If a loss and a pause fall at the same offset, the loss is what is recorded. */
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
	last->source = 1 + (u32)cutter->mark.cpu;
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
	const struct aux_piece *before = count ? &ring->pieces.items[count - 1] : NULL;

	if (before && position - before->position < before->place.size)
		return before;
	return count < ring->pieces.count ? &ring->pieces.items[count] : NULL;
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

static int order_runs(const void *left, const void *right)
{
	const struct ring_run *a = left, *b = right;

	return compare(a->mark->time, b->mark->time) ?:
		       compare(a->ring, b->ring)     ?:
						       compare(a->mark, b->mark);
}

static int cut_runs(struct cutter *cutter, struct aux_ring *rings, size_t count, u64 most)
{
	__autovec VEC(struct ring_run) runs = {};

	for (struct aux_ring *ring = rings; ring < rings + count; ring++) {
		vec_for_each(mark, &ring->marks)
			*vec_push(&runs) = (struct ring_run){ ring, mark };
		if (ring->marks.count)
			vec_sort(&ring->pieces, order_pieces);
	}
	if (count > 1)
		vec_sort(&runs, order_runs);
	vec_for_each(run, &runs) {
		/* Records that describe the same bytes again and again must not fill the disk. */
		if (run->mark->size && cutter->size <= most &&
		    cut_run(cutter, run->ring, run->mark))
			return -1;
		if (run->mark->flags & PERF_AUX_FLAG_TRUNCATED)
			add_break(cutter, "overrun", 0);
	}
	return 0;
}

/* Without marks, each piece is taken for a run. */
static int take_pieces(struct cutter *cutter, const struct aux_ring *rings, size_t count)
{
	for (const struct aux_ring *ring = rings; ring < rings + count; ring++) {
		if (ring->marks.count)
			continue;
		vec_for_each(piece, &ring->pieces) {
			add_break(cutter, BREAK_PAUSE, 0);
			if (append(cutter, piece->place.offset, piece->place.size))
				return -1;
		}
	}
	return 0;
}

int aux_cut(const struct aux_data *aux, struct aux_ring *rings, size_t count, struct stream *stream)
{
	__autoclose int fd = scratch_create(aux->size);
	const struct mapped_file *input = aux->is_unpacked ? &aux->unpacked : &aux->file->bytes;
	struct cutter cutter = { input, stream, .fd = fd, .mark.cpu = -1 };

	if (fd < 0 || take_pieces(&cutter, rings, count) ||
	    cut_runs(&cutter, rings, count, aux->size) || map_fd(fd, &stream->bytes))
		return scratch_failed(stream->name);
	return 0;
}
