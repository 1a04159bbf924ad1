// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * RISC-V trace as the patches for Linux's "gtrace" PMU record it. Some postings store the PMU's
 * number alone, and others a block of settings for each CPU after it.
 */
#include "lib/base/message.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/format/perf/aux.h"

#define CONFIG_CONTEXT	 BIT(1)
#define CONFIG_TIMESTAMP BIT(8)

/* In the flags of a PERF_RECORD_AUX. It is a number, not a set of bits. */
#define FORMAT_MASK	 0xff00
#define FORMAT_ETRACE	 0x0100
#define FORMAT_CORESIGHT 0x0300

#define MAX_SRC_BITS 12
/* One recorder reads a decimal width as hex, so 10 arrives as 16. */
#define HEX_TEN 16

/* The words of a CPU's block. */
enum {
	BLOCK_CPU,
	BLOCK_LENGTH, /* of the rest */
	BLOCK_IS_NTRACE,
	BLOCK_HAS_CONTEXT,
	BLOCK_SRC_BITS,
	BLOCK_HAS_TIMER,
	BLOCK_SIZE,
	/* The posting that went through CoreSight has one word more, and always has frames. */
	OLD_BLOCK_NO_SRC = BLOCK_SRC_BITS,
	OLD_BLOCK_SRC_BITS,
	OLD_BLOCK_SRC,
	OLD_BLOCK_SIZE,
};

/* Steps from NULL through the blocks, and returns NULL after the last whole one. */
static const u64 *next_block(const struct aux_data *aux, const u64 *block)
{
	size_t at = block ? block - aux->settings.items + BLOCK_IS_NTRACE + block[BLOCK_LENGTH] : 1;
	u64 length = aux_setting(aux, at + BLOCK_LENGTH);

	if (length < BLOCK_SIZE - BLOCK_IS_NTRACE ||
	    length > aux->settings.count - at - BLOCK_IS_NTRACE)
		return NULL;
	return &aux->settings.items[at];
}

static bool is_old(const u64 *block)
{
	return block[BLOCK_LENGTH] == OLD_BLOCK_SIZE - BLOCK_IS_NTRACE;
}

/* Only the recorded CPUs have a block. A thread's ring gets the first. */
static const u64 *find_block(const struct aux_data *aux, s32 cpu)
{
	for (const u64 *block = NULL; (block = next_block(aux, block));)
		if (block[BLOCK_CPU] == (u64)cpu)
			return block;
	return next_block(aux, NULL);
}

static int prepare(struct aux_data *aux)
{
	bool has_blocks = aux->settings.count > 1;

	aux->event = aux_find_event(aux, aux_setting(aux, 0) >> (has_blocks ? 32 : 0));
	if (!aux->event || (has_blocks && !next_block(aux, NULL)))
		return fail(
			"%s has RISC-V trace with settings that spt cannot read; " PERF_RECORD_AGAIN
			", or upgrade spt",
			aux->file->name);
	aux->cut_by_marks = true;
	aux->time_remedy = AUX_TSC_REMEDY;
	return 0;
}

static u64 src_bits(const struct aux_data *aux, const u64 *block)
{
	struct cursor cpus = aux->file->features[PERF_FEATURE_NRCPUS];
	u32 possible = cursor_u32(&cpus);

	/* The driver makes it just wide enough for a CPU's number. */
	if (!block)
		return possible > 1 ? min(32 - __builtin_clz(possible - 1), MAX_SRC_BITS) : 0;
	if (is_old(block))
		return block[OLD_BLOCK_NO_SRC] ? 0 : block[OLD_BLOCK_SRC_BITS];
	return block[BLOCK_SRC_BITS] >= HEX_TEN ? block[BLOCK_SRC_BITS] - HEX_TEN + 10 :
						  block[BLOCK_SRC_BITS];
}

static int take_format(const struct aux_ring *ring, const u64 *block, struct stream *stream)
{
	bool etrace = block && !block[BLOCK_IS_NTRACE], framed = false, raw = false;

	vec_for_each(mark, &ring->marks) {
		if (!mark->size)
			continue;
		etrace |= (mark->flags & FORMAT_MASK) == FORMAT_ETRACE;
		*((mark->flags & FORMAT_MASK) == FORMAT_CORESIGHT ? &framed : &raw) = true;
	}
	if (etrace)
		return fail("%s is E-Trace, which spt does not decode; set the encoder to N-Trace",
			    stream->name);
	if (framed && raw)
		return fail("%s has both framed and raw pieces; record to one kind of sink",
			    stream->name);
	if (framed || (block && is_old(block)))
		stream->info.framing = "coresight";
	return 0;
}

/* In the other postings, SRC is the CPU's number. */
static void list_old_harts(const struct aux_data *aux, struct stream *stream)
{
	for (const u64 *block = NULL; (block = next_block(aux, block));)
		if (is_old(block))
			*vec_push(&stream->harts) =
				(struct stream_hart){ .cpu = block[BLOCK_CPU],
						      .src = block[OLD_BLOCK_SRC] };
}

static int describe(const struct aux_data *aux, const struct aux_ring *ring,
		    struct capture *capture, struct stream *stream)
{
	const u64 *block = find_block(aux, ring->cpu);
	const struct perf_event_attr *attr = &aux->event->attr;
	struct stream_info *info = &stream->info;

	ntrace_assume_settings(stream);
	info->ntrace.src_bits = src_bits(aux, block);
	info->ntrace.context_is_tid = ring->cpu >= 0 && block && block[BLOCK_HAS_CONTEXT] &&
				      attr->config & CONFIG_CONTEXT;
	/* The block says only that there is a timer, and the event whether it was on. */
	info->timeless = block && !is_old(block) &&
			 !(block[BLOCK_HAS_TIMER] && attr->config & CONFIG_TIMESTAMP);
	list_old_harts(aux, stream);
	/* With enable_on_exec, perf follows a command, so each piece is one thread's. */
	if (ring->cpu < 0 || !attr->enable_on_exec)
		vec_for_each(cut, &stream->breaks)
			cut->tid = 0;
	if (ring == aux->rings.items && ring->cpu >= 0 && !info->ntrace.context_is_tid &&
	    !attr->enable_on_exec)
		notice("warning: the trace in %s does not say which thread ran; record with context=1, or with --per-thread",
		       aux->file->name);
	return take_format(ring, block, stream);
}

const struct aux_kind aux_gtrace = { 0, "gtrace", "RISC-V", prepare, .describe = describe };
const struct aux_kind aux_rvtrace = { 0, "rvtrace", "RISC-V", prepare, .describe = describe };
