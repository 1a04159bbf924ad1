/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A changed byte of trace often still describes a path through the code, so decoding cannot find
 * it. The manifest therefore has a checksum for each block of a stream. A block is checked when it
 * is first needed, so that a look at the end of a long trace does not read all of it.
 */
#ifndef SPT_LIB_CAPTURE_CHECKSUMS_H
#define SPT_LIB_CAPTURE_CHECKSUMS_H

#include "lib/capture/capture.h"

/* The text for @size->checksums, of the stream that @fd reads; or NULL with errno set. */
char *checksums_compute(int fd, const struct stream_size *size);
u64 checksum_block_size(u64 stream_size);

/* Fails if @size has the wrong number of checksums. Its text must last as long as @stream. */
int stream_set_checksums(struct stream *stream, const struct stream_size *size);

/*
 * Where the first damage in the bytes from @start to @end begins, or else @end. The second function
 * gives the end of the damage at @start. Any thread may ask.
 */
size_t stream_find_damage(const struct stream *stream, size_t start, size_t end);
size_t stream_skip_damage(const struct stream *stream, size_t start, size_t end);

#endif
