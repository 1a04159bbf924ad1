// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * After a gap, an event with an address gives a certain place to resume. A target does not, if
 * it may have been deferred: then some of the bits before it belong after it. Such a target is
 * tried out first, and the result is marked as inferred.
 */
#include "flow/recovery.h"
#include "flow/versions.h"

/* How many cues must follow without trouble, one of them at its exact position. */
#define TRIAL_CUES 4
/* Far more targets than any processor holds back. */
#define MAX_DEFERRED 64

/* As many calls as any hardware remembers. */
#define MAX_SAVED_RETURNS 64

/* Where a trap's instruction does not count as run, the handler may return to the next. */
#define TRAP_SIZE 4

/* A visit to a kernel whose code is unknown. If the flow comes back, its calls are still open. */
struct detour {
	u64 way_back;
	size_t nr_returns;
	u32 returns[MAX_SAVED_RETURNS];
};

static void begin_detour(struct walker *walker, struct detour *detour)
{
	const struct return_stack *stack = walker->returns;

	detour->way_back = walker->way_back;
	detour->nr_returns = min(stack->blocks.count - 1, (size_t)MAX_SAVED_RETURNS);
	memcpy(detour->returns, stack->blocks.items + stack->blocks.count - detour->nr_returns,
	       detour->nr_returns * sizeof(u32));
}

static void resume_at_target(struct walker *walker, const struct detour *detour)
{
	walker_resume_at_target(walker);
	if (walker->address - detour->way_back > (walker->worker->segment.measured ? TRAP_SIZE : 0))
		return;
	for (size_t i = 0; i < detour->nr_returns; i++)
		*vec_push(&walker->returns->blocks) = detour->returns[i];
}

static bool passes_trial(const struct walker *walker, const struct detour *detour)
{
	const struct cue *last = walker->cue + TRIAL_CUES;
	struct walker scout = walker_scout(walker);
	bool confirmed = false;

	resume_at_target(&scout, detour);
	while (scout.cue <= last && scout.state == WALKER_RUNNING) {
		const struct cue *cue = scout.cue;
		bool at_address = cue->at == scout.at && next_signal(&scout)->has_ip;

		if (!walker_step(&scout))
			return false;
		if (at_address)
			return true;
		confirmed |= scout.cue != cue && cue->at - scout.at <= CUE_IS_TARGET;
	}
	return confirmed;
}

/* The position from which bits may have gone ahead of the targets that come next. */
static u32 first_doubtful_bit(const struct walker *walker)
{
	const struct cue *last = walker->cue - 1, *cue = last;

	while (is_target(cue) && cue->at == last->at && last - cue < MAX_DEFERRED)
		cue--;
	return cue->at & ~CUE_IS_TARGET;
}

/* A TIP is deferred only past a TNT, and never past a signal. */
static bool may_be_deferred(const struct walker *walker, u32 bits_from)
{
	return !walker->worker->chunk->span.stream->info.in_order &&
	       !walker->worker->segment.measured && walker->cue->at - CUE_IS_TARGET > bits_from;
}

static bool is_place_to_resume(const struct walker *walker, const struct detour *detour,
			       struct gap *gap, u32 bits_from)
{
	if (!is_target(walker->cue))
		return next_signal(walker)->kind != SIGNAL_NOTE || next_signal(walker)->has_ip;
	if (walker->cue->block == NOWHERE)
		return false;
	/* Code that does not match must prove itself, or each target would give a new gap. */
	if (gap->cause == GAP_NO_CODE && !may_be_deferred(walker, bits_from))
		return true;
	if (!passes_trial(walker, detour))
		return false;
	gap->inferred = may_be_deferred(walker, bits_from);
	return true;
}

static size_t cue_offset(const struct walker *walker, s32 relative)
{
	return walker->worker->segment.offsets.items[cue_index(walker) + relative];
}

/* The offset of the packet that could not be followed. */
static size_t trouble_offset(const struct walker *walker)
{
	const struct chunk *chunk = walker->worker->chunk;
	struct span between = { chunk->span.stream, cue_offset(walker, -1), cue_offset(walker, 0) };
	u32 last_at = walker->cue[-1].at & ~CUE_IS_TARGET;

	/* The last target was deferred, or is itself what led nowhere. */
	if (!chunk->protocol->find_bit || walker->at < last_at ||
	    (walker->at == last_at && walker->cause == GAP_NO_CODE))
		return between.start;
	return chunk->protocol->find_bit(between, (walker->at - last_at) / BIT_WIDTH);
}

static void skip_to_safety(struct walker *walker, struct detour *detour, struct gap *gap)
{
	u32 bits_from = first_doubtful_bit(walker);

	if (walker->way_back && gap->cause == GAP_NO_CODE)
		begin_detour(walker, detour);
	gap->offset = trouble_offset(walker);
	while (!is_place_to_resume(walker, detour, gap, bits_from))
		walker_skip_cue(walker);
	gap->skipped = cue_offset(walker, 0) - gap->offset;
	if (is_target(walker->cue)) {
		resume_at_target(walker, detour);
		detour->nr_returns = 0;
	} else {
		walker->at = walker->cue->at;
	}
}

/* A gap empties the return stack, and the flow may resume at a wrong guess. The code is sound. */
static void blame_last_gap(struct gap *gap, const struct gap *last)
{
	if (gap->detail == walker_unknown_return && last->cause != GAP_OVERFLOW)
		gap->detail = "a return leads to a call that the last gap hid";
	else if (last->inferred && last->cause == GAP_NO_CODE)
		gap->detail = "the flow that was inferred after the last gap does not fit";
	else
		return;
	gap->cause = last->cause;
	gap->address = last->address;
	gap->mapping = last->mapping;
}

/* Even if the trace names no privilege: a 64-bit kernel's handlers are all in the upper half. */
static bool is_in_firmware(const struct walker *walker)
{
	return walker->act->scene.space == &walker->worker->flow->graph.image->firmware ||
	       (walker->worker->chunk->span.stream->info.xlen == 64 && walker->way_back &&
		(s64)walker->address > 0);
}

static void recover(struct walker *walker, struct detour *detour, struct flow_batch *batch,
		    size_t sync)
{
	const struct gap *last = batch->gaps.count ? vec_last(&batch->gaps) : NULL;
	bool at_loss = walker->cause != GAP_NO_CODE && walker->cause != GAP_MISMATCH;
	bool lacks_firmware = walker->cause == GAP_NO_CODE && is_in_firmware(walker);
	struct gap gap = {
		.cause = walker->cause,
		.detail = walker->detail,
		.sync = sync,
		.address = walker->address,
		.space = walker->act->scene.space,
		.mapping =
			image_find_at(walker->worker->flow->graph.image, walker->act->scene.space,
				      walker->address, walker_time(walker)),
	};

	if (gap.cause == GAP_MISMATCH && last && last->sync == sync)
		blame_last_gap(&gap, last);
	if (walker->batch)
		walker_list_event(walker, FLOW_GAP)->gap = batch->gaps.count;
	walker->state = WALKER_IDLE;
	if (at_loss) {
		detour->nr_returns = 0;
		gap.offset = cue_offset(walker, 0);
		gap.skipped = next_signal(walker)->loss.skipped;
		walker_skip_cue(walker);
	} else {
		skip_to_safety(walker, detour, &gap);
	}
	if (lacks_firmware && !gap.mapping)
		gap.cause = GAP_NO_FIRMWARE;
	walker->way_back = 0;
	*vec_push(&batch->gaps) = gap;
}

void walk_with_recovery(struct flow_worker *worker, struct flow_batch *batch)
{
	struct walker walker = {
		.worker = worker,
		.batch = worker->chunk->listed ? batch : NULL,
		.returns = &worker->returns[0],
	};

	for (u32 interval = 0; interval < worker->intervals.count; interval++) {
		size_t sync = worker->segment.offsets.items[worker->intervals.items[interval]];
		struct detour detour = {};

		walker_begin(&walker, interval);
		walker.way_back = 0;
		while (!walker_run(&walker))
			recover(&walker, &detour, batch, sync);
	}
	batch->instructions = walker.instructions;
}
