// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The decoder wants a stream in one piece. It is put together in a scratch file, so that memory
 * does not grow with the trace.
 */
#include "lib/base/file.h"
#include "lib/format/perf/aux.h"

#define MAX_PADDING 7
#define STEP	    (4 * MIB)
#define FAULT_REACH (2 * MIB)

struct joiner {
	const struct mapped_file *input;
	struct aux_ring *ring;
	struct stream *stream;
	int fd;
	u64 size;    /* so far, with the last piece's padding */
	u64 end;     /* the ring's position there */
	u64 padding; /* upper bound on the padding at that end */
	size_t next_mark;
};

static void add_break(struct joiner *joiner, u64 offset, u64 lost, const char *cause)
{
	struct stream *stream = joiner->stream;

	/* The kernel marks a full ring again at each attempt to go on. */
	if (stream->breaks.count && vec_last(&stream->breaks)->offset == offset)
		vec_last(&stream->breaks)->lost += lost;
	else
		*vec_push(&stream->breaks) =
			(struct stream_break){ stream->info.file, offset, lost, .cause = cause };
}

static void step_back(struct joiner *joiner, u64 size)
{
	joiner->size -= size;
	joiner->end -= size;
	joiner->padding = 0;
}

static int append(struct joiner *joiner, const struct aux_piece *piece)
{
	u64 at = piece->place.offset, end = at + piece->place.size;
	const u8 *data = joiner->input->data;

	if (lseek(joiner->fd, (off_t)joiner->size, SEEK_SET) < 0)
		return -1;
	joiner->size += piece->place.size;
	joiner->end = piece->position + piece->place.size;
	joiner->padding = 0;
	while (joiner->padding < min(piece->place.size, (u64)MAX_PADDING) &&
	       !data[end - 1 - joiner->padding])
		joiner->padding++;
	for (; at < end; at += STEP) {
		if (write_all(joiner->fd, data + at, min(end - at, STEP)))
			return -1;
		/* A fault maps the pages around it too. */
		release_range(joiner->input, at - min(at, FAULT_REACH),
			      min(at + STEP + FAULT_REACH, (u64)joiner->input->size));
	}
	return 0;
}

/* Whether @piece starts with the stream's last @size bytes. */
static bool repeats(const struct joiner *joiner, const struct aux_piece *piece, u64 size)
{
	const u8 *bytes = joiner->input->data + piece->place.offset;
	u64 start = joiner->size - size;
	u8 earlier[4 * KIB];

	if (size > joiner->size || size > piece->place.size)
		return false;
	size -= min(size, joiner->padding);
	for (u64 done = 0; done < size; done += sizeof(earlier)) {
		ssize_t part = (ssize_t)min(size - done, (u64)sizeof(earlier));

		if (pread(joiner->fd, earlier, part, (off_t)(start + done)) != part ||
		    memcmp(earlier, bytes + done, part) != 0)
			return false;
	}
	return true;
}

/*
 * Removes the overlap between two snapshots. Once a ring has wrapped, each snapshot is the whole
 * ring, and positions are known only modulo its size. They give the expected overlap, which is
 * checked against the bytes, because the ring may have wrapped again in between.
 */
static void meet_snapshot(struct joiner *joiner, const struct aux_piece *piece)
{
	u64 lap = 1, overlap;

	if (joiner->end - piece->position <= joiner->padding &&
	    !repeats(joiner, piece, piece->place.size)) {
		step_back(joiner, joiner->end - piece->position);
		return;
	}
	while (lap < piece->place.size)
		lap *= 2;
	overlap = (joiner->end - piece->position) % lap ?: lap;
	if (overlap > joiner->padding && repeats(joiner, piece, overlap))
		step_back(joiner, overlap);
	else
		add_break(joiner, joiner->size, 0, "wrap");
}

static void meet(struct joiner *joiner, const struct aux_piece *piece)
{
	if (joiner->end - piece->position <= joiner->padding)
		step_back(joiner, joiner->end - piece->position);
	else
		add_break(joiner, joiner->size, piece->position - min(piece->position, joiner->end),
			  "overrun");
}

/* Places the marks in the piece just added. The last mark shows where the padding begins. */
static void place_marks(struct joiner *joiner, const struct aux_piece *piece)
{
	struct aux_ring *ring = joiner->ring;

	for (; joiner->next_mark < ring->marks.count; joiner->next_mark++) {
		struct aux_mark *mark = &ring->marks.items[joiner->next_mark];

		if (mark->position > joiner->end)
			return;
		if (mark->position < piece->position)
			continue;
		mark->offset = joiner->size - (joiner->end - mark->position);
		if (mark->flags & PERF_AUX_FLAG_TRUNCATED)
			add_break(joiner, mark->offset, 0, "overrun");
	}
	if (ring->marks.count && piece == vec_last(&ring->pieces) &&
	    joiner->end - vec_last(&ring->marks)->position <= joiner->padding)
		step_back(joiner, joiner->end - vec_last(&ring->marks)->position);
}

int aux_join(const struct aux_data *aux, struct aux_ring *ring, struct stream *stream)
{
	__autoclose int fd = scratch_create(aux->size);
	struct joiner joiner = { &aux->file->bytes, ring, stream, .fd = fd };

	if (fd < 0)
		return scratch_failed(stream->name);
	vec_for_each(piece, &ring->pieces) {
		if (piece != ring->pieces.items)
			(aux->snapshots ? meet_snapshot : meet)(&joiner, piece);
		if (append(&joiner, piece))
			return scratch_failed(stream->name);
		if (!aux->snapshots)
			place_marks(&joiner, piece);
	}
	if (ftruncate(fd, (off_t)joiner.size) || map_fd(fd, &stream->bytes))
		return scratch_failed(stream->name);
	return 0;
}
