// SPDX-License-Identifier: GPL-2.0 OR MIT
/* "simpleperf record -z" compresses each piece of AUX data by itself, which perf never does. */
#include <zstd.h>

#include "lib/base/message.h"
#include "lib/base/file.h"
#include "lib/base/unaligned.h"
#include "lib/format/perf/aux.h"

#define BUFFER_SIZE (128 * KIB)
/*
 * Limits decompression, so that a small file cannot fill the disk. The limit is generous because a
 * loop's trace compresses very well.
 */
#define MAX_INFLATION 256
#define FREE_SIZE     (256 * MIB)

struct unpacker {
	const struct perf_file *file;
	ZSTD_DStream *stream;
	int fd;
	u64 size;
	u8 buffer[BUFFER_SIZE];
};

static bool is_packed(const struct aux_data *aux)
{
	vec_for_each(ring, &aux->rings)
		vec_for_each(piece, &ring->pieces)
			if (piece->place.size >= sizeof(u32))
				return aux->file->features[PERF_FEATURE_META_INFO].at &&
				       get_le(aux->file->bytes.data + piece->place.offset,
					      sizeof(u32)) == ZSTD_MAGICNUMBER;
	return false;
}

/* What is missing of a damaged piece shows as a gap, since the marks tell how long it was. */
static int unpack_piece(struct unpacker *unpacker, struct perf_section *place)
{
	const struct perf_file *file = unpacker->file;
	ZSTD_inBuffer input = { file->bytes.data + place->offset, place->size, 0 };
	ZSTD_outBuffer output = { unpacker->buffer, BUFFER_SIZE, BUFFER_SIZE };
	u64 start = unpacker->size;

	ZSTD_DCtx_reset(unpacker->stream, ZSTD_reset_session_only);
	while (input.pos < input.size || output.pos == output.size) {
		output.pos = 0;
		if (ZSTD_isError(ZSTD_decompressStream(unpacker->stream, &output, &input))) {
			notice("error: %s has damaged compressed trace at offset %llu; " PERF_RECORD_AGAIN,
			       file->name, place->offset);
			break;
		}
		unpacker->size += output.pos;
		if (unpacker->size > FREE_SIZE + MAX_INFLATION * file->bytes.size)
			return fail(
				"the trace in %s unpacks to over %d times the file's size; record without -z",
				file->name, MAX_INFLATION);
		if (write_all(unpacker->fd, unpacker->buffer, output.pos))
			return scratch_failed(file->name);
	}
	release_range(&file->bytes, place->offset, place->offset + place->size);
	*place = (struct perf_section){ start, unpacker->size - start };
	return 0;
}

static int unpack_pieces(struct unpacker *unpacker, struct aux_data *aux)
{
	vec_for_each(ring, &aux->rings)
		vec_for_each(piece, &ring->pieces)
			if (unpack_piece(unpacker, &piece->place))
				return -1;
	aux->size = unpacker->size;
	aux->is_unpacked = true;
	return map_fd(unpacker->fd, &aux->unpacked) ? scratch_failed(aux->file->name) : 0;
}

int aux_unpack(struct aux_data *aux)
{
	if (!is_packed(aux))
		return 0;

	__autofree struct unpacker *unpacker = xcalloc(1, sizeof(*unpacker));
	__autoclose int fd = scratch_create(U64_MAX);
	int error;

	if (fd < 0)
		return scratch_failed(aux->file->name);
	unpacker->file = aux->file;
	unpacker->fd = fd;
	unpacker->stream = ZSTD_createDStream();
	error = unpack_pieces(unpacker, aux);
	ZSTD_freeDStream(unpacker->stream);
	return error;
}
