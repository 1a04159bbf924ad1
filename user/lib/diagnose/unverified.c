// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/diagnose/diagnose.h"
#include "lib/image/unverified.h"

#define RECORD_AS_IT_RUNS "the software source records code as it runs"

static const char *const reasons[NR_UNVERIFIED_CAUSES] = {
	[UNVERIFIED_WRITABLE] =
		"the program could write to it, and the recording does not see such changes; " RECORD_AS_IT_RUNS,
	[UNVERIFIED_REMAPPED] =
		"it was made executable a second time, as after a patch or after dlclose() and dlopen(), and perf does not say which; " RECORD_AS_IT_RUNS,
	[UNVERIFIED_JITDUMP] =
		"its jitdump does not show what the compiler patched afterwards; " RECORD_AS_IT_RUNS,
};

static const char segment_base[] =
	"it is 16-bit code, or 32-bit code in a trace with far branches, and spt takes the base of its segment to be 0; if that is wrong, supply the code at the addresses that the trace uses";

static const char lost_patch[] =
	"the kernel patched itself during the trace, as it does for a static key or a probe, and a crash leaves no record of the bytes";

/* The paths of the files that have such code. The least is kept, so that -j changes nothing. */
struct findings {
	const char *by_cause[NR_UNVERIFIED_CAUSES];
	const char *in_segment;
	const char *with_32_bits;
};

static void keep_least(const char **kept, const char *path)
{
	if (*kept != path && (!*kept || strcmp(path, *kept) < 0))
		*kept = path;
}

/* System calls and interrupts are far branches too, but lead to the kernel's flat segment. */
static bool changes_segment(const struct block *block, const struct region *region)
{
	u32 last = block->offset + branch_offset(block);
	const char *name;

	if (block->kind == BRANCH_FAR_JUMP)
		return true;
	if ((block->kind != BRANCH_FAR_CALL && block->kind != BRANCH_FAR_RETURN) ||
	    last >= region->size)
		return false;
	name = isa_far_branch_name(block->mode, region_bytes(region) + last, region->size - last);
	return name && !strncmp(name, "far-", strlen("far-"));
}

static void examine(struct findings *findings, const struct image *image, const struct block *block)
{
	const struct region *region = image_region(image, block->region);
	const char *path = region->file->path;
	u32 causes = 0;

	if (image->unverified.count)
		causes = unverified_causes(image, region->file, region->offset + block->offset,
					   block->size);
	for (; causes; causes &= causes - 1)
		keep_least(&findings->by_cause[__builtin_ctz(causes)], path);
	if (code_modes[block->mode].segments == SEGMENTS_ALWAYS)
		keep_least(&findings->in_segment, path);
	if (code_modes[block->mode].segments == SEGMENTS_AFTER_FAR_BRANCH)
		keep_least(&findings->with_32_bits, path);
}

/* A patch from before the oldest trace is in the copy of the code, and was there throughout. */
static bool has_lost_patch(const struct trace *trace)
{
	vec_for_each(event, &trace->capture.events)
		if (event->kind == SIDEBAND_PATCH && !event->old_bytes.size &&
		    !event->new_bytes.size &&
		    (trace->origin == UNKNOWN_TIME || event->time > trace->origin))
			return true;
	return false;
}

static void add_warning(struct gap_log *log, const char *path, const char *reason)
{
	if (path)
		*vec_push(&log->unverified) = xasprintf(
			"the flow through code of %s is unverified, and may be wrong even where it shows no gap: %s",
			path, reason);
}

/* Other threads may still be adding blocks. Those that are counted under the lock are complete. */
static u32 count_blocks(struct graph *graph)
{
	u32 count;

	pthread_mutex_lock(&graph->lock);
	count = graph->nr_blocks;
	pthread_mutex_unlock(&graph->lock);
	return count;
}

void find_unverified_code(struct gap_log *log, struct graph *graph)
{
	const struct block *end = graph->blocks + count_blocks(graph);
	const struct image *image = graph->image;
	struct findings findings = {};

	if (log->unverified.count)
		return;
	for (const struct block *block = graph->blocks + 1; block < end; block++)
		if (!is_versioned(block) && (image->unverified.count || !is_64_bit(block->mode)))
			examine(&findings, image, block);
	for (const struct block *block = graph->blocks + 1; findings.with_32_bits && block < end;
	     block++)
		if (changes_segment(block, image_region(image, block->region)))
			keep_least(&findings.in_segment, findings.with_32_bits);
	for (size_t i = 0; i < NR_UNVERIFIED_CAUSES; i++)
		add_warning(log, findings.by_cause[i], reasons[i]);
	add_warning(log, findings.in_segment, segment_base);
	if (has_lost_patch(log->trace))
		add_warning(log, KERNEL_PATH, lost_patch);
}
