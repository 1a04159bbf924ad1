// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * After a gap, an event with an address gives a certain place to resume. A target does not, if
 * it may have been deferred: then some of the bits before it belong after it. Such a target is
 * tried out first, and the result is marked as inferred.
 */
#include "flow/recovery.h"

/* How many cues must follow without trouble, one of them at its exact position. */
#define TRIAL_CUES 4

static bool passes_trial(const struct walker *walker)
{
	const struct cue *last = walker->cue + TRIAL_CUES;
	struct walker scout = walker_scout(walker);
	bool confirmed = false;

	walker_resume_at_target(&scout);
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

/* A TIP is deferred only past a TNT. @bits_from is the last signal's position. */
static bool may_be_deferred(const struct walker *walker, u32 bits_from)
{
	return !walker->worker->chunk->span.stream->info.in_order &&
	       walker->cue->at - CUE_IS_TARGET > bits_from;
}

static bool is_place_to_resume(const struct walker *walker, struct gap *gap, u32 bits_from)
{
	if (!is_target(walker->cue))
		return next_signal(walker)->kind != SIGNAL_NOTE || next_signal(walker)->has_ip;
	if (walker->cue->block == NOWHERE)
		return false;
	/* Code that does not match must prove itself, or each target would give a new gap. */
	if (gap->cause == GAP_NO_CODE && !may_be_deferred(walker, bits_from))
		return true;
	if (!passes_trial(walker))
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
	if (walker->at < last_at || (walker->at == last_at && walker->cause == GAP_NO_CODE))
		return between.start;
	return chunk->protocol->find_bit(between, (walker->at - last_at) / BIT_WIDTH);
}

static void skip_to_safety(struct walker *walker, struct gap *gap)
{
	u32 bits_from = is_target(&walker->cue[-1]) ? 0 : walker->cue[-1].at;

	gap->offset = trouble_offset(walker);
	while (!is_place_to_resume(walker, gap, bits_from))
		walker_skip_cue(walker);
	gap->skipped = cue_offset(walker, 0) - gap->offset;
	if (is_target(walker->cue))
		walker_resume_at_target(walker);
	else
		walker->at = walker->cue->at;
}

static void recover(struct walker *walker, struct flow_batch *batch, size_t sync)
{
	const struct gap *last = batch->gaps.count ? vec_last(&batch->gaps) : NULL;
	bool at_loss = walker->cause != GAP_NO_CODE && walker->cause != GAP_MISMATCH;
	struct gap gap = {
		.cause = walker->cause,
		.detail = walker->detail,
		.sync = sync,
		.address = walker->address,
		.space = walker->act->scene.space,
		.mapping = image_find(walker->worker->flow->graph.image, walker->act->scene.space,
				      walker->address),
	};

	/* A gap empties the return stack, so this is only an echo of the last one. */
	if (gap.detail == walker_unknown_return && last && last->sync == sync &&
	    last->cause != GAP_OVERFLOW) {
		gap.cause = last->cause;
		gap.address = last->address;
		gap.mapping = last->mapping;
		gap.detail = "a return leads to a call that the last gap hid";
	}
	if (walker->batch)
		walker_list_event(walker, FLOW_GAP)->gap = batch->gaps.count;
	walker->state = WALKER_IDLE;
	if (at_loss) {
		gap.offset = cue_offset(walker, 0);
		gap.skipped = next_signal(walker)->loss.skipped;
		walker_skip_cue(walker);
	} else {
		skip_to_safety(walker, &gap);
	}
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

		walker_begin(&walker, interval);
		while (!walker_run(&walker))
			recover(&walker, batch, sync);
	}
	batch->instructions = walker.instructions;
}
