// SPDX-License-Identifier: GPL-2.0
/* Single-range output: one circular region, with no interrupt and no count of wraps. */
#include <linux/bitfield.h>

#include "pt.h"

static struct pt_output begin_range(const struct spt_stretch *stretch)
{
	const struct spt_buffer *buffer = stretch->buffer;

	return (struct pt_output){
		.base = buffer->regions[0].address,
		.pointers = (buffer->size - 1) |
			    FIELD_PREP(PT_POINTERS_OFFSET, buffer->written % buffer->size),
	};
}

static bool owns_range(const struct spt_buffer *buffer, u64 base)
{
	return base == buffer->regions[0].address;
}

/*
 * Tells from its contents whether the buffer has wrapped.  It began as zeros, so any data after
 * @offset is from an earlier lap.  Trace has no long runs of zeros, but the few bytes up to the
 * buffer's end may all be zero.  In that case, look whether the PSB at its start has been
 * overwritten.
 */
static bool contents_show_wrap(const struct spt_buffer *buffer, u64 offset)
{
	static const u8 psb_start[] = { 0x02, 0x82, 0x02, 0x82, 0x02, 0x82 };
	const u8 *bytes = buffer->regions[0].bytes;
	const size_t probe_size = 256;
	const u8 *first;

	if (offset + probe_size <= buffer->size)
		return memchr_inv(bytes + offset, 0, probe_size);
	if (memchr_inv(bytes + offset, 0, buffer->size - offset))
		return true;
	first = memchr_inv(bytes, 0, probe_size);
	return !first || memcmp(first, psb_start, sizeof(psb_start));
}

static enum spt_ending end_range(const struct spt_stretch *stretch, struct pt_output output,
				 bool stopped)
{
	struct spt_buffer *buffer = stretch->buffer;
	u64 began = buffer->written % buffer->size;
	u64 ended = FIELD_GET(PT_POINTERS_OFFSET, output.pointers);
	bool wrapped;

	if (!owns_range(buffer, output.base))
		return SPT_ENDED_TAKEN;
	if (ended >= buffer->size)
		return SPT_ENDED_IN_ERROR;
	wrapped = ended < began ||
		  (buffer->written < buffer->size && contents_show_wrap(buffer, ended));
	buffer->laps_unknown |= wrapped;
	pt_publish(buffer, buffer->written - began + wrapped * buffer->size + ended);
	return stopped ? SPT_ENDED_IN_STOP_RANGE : SPT_ENDED_WELL;
}

const struct pt_scheme pt_single_range = { begin_range, owns_range, end_range };
