// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * After a gap, a control event with an address gives a certain place to resume. A target does not
 * if it may have been deferred (see deferral.h), because its position among the branch bits is
 * unknown. Each possible position is then tried, and decoding resumes only if the code rules out
 * all but one. Nothing is guessed.
 */
#include "lib/flow/deferral.h"
#include "lib/flow/walker.h"

/* How many trace events a trial looks ahead. */
#define TRIAL_TRACE_EVENTS 4

/* In a mask of a target's positions, bit N means that it was deferred past N branch bits. */
#define ANY_POSITION U64_MAX

/* At least as deep as any hardware's return stack. */
#define MAX_SAVED_RETURNS 64

/* Where a trap's instruction does not count as run, the handler may return to the next. */
#define TRAP_SIZE 4

/* The return stack, saved while unknown kernel code runs, and restored if that returns. */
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

/* The search for a place to resume. */
struct search {
	struct detour *detour;
	enum gap_cause cause;
	u64 positions; /* that the next target may have */
	struct deferral_cache deferrals;
	struct return_stack returns; /* for trials, which may start lookaheads of their own */
};

enum trial_result {
	TRIAL_REFUTED,
	TRIAL_OPEN,	 /* no contradiction, as far as it could be followed */
	TRIAL_CONFIRMED, /* likewise, and it reached a trace event at the exact position */
};

static void resume_at_target(struct walker *walker, const struct detour *detour, u32 bits_ahead)
{
	walker_resume_at_target(walker);
	walker->at -= bits_ahead * BIT_WIDTH;
	if (walker->address - detour->way_back >
	    (has_distances(&walker->worker->segment) ? TRAP_SIZE : 0))
		return;
	vec_append(&walker->returns->blocks, detour->returns, detour->nr_returns);
}

static u32 bits_between(u32 at, const struct trace_event *trace_event)
{
	return (trace_event->at - at) / BIT_WIDTH;
}

static u64 positions_up_to(u32 bits_ahead)
{
	return bits_ahead >= 63 ? ANY_POSITION : BIT(bits_ahead + 1) - 1;
}

/* Missing code, an unknown instruction or an unknown caller says nothing against a trial. */
static bool is_contradiction(const struct walker *lookahead, u32 block)
{
	return lookahead->cause == GAP_MISMATCH && lookahead->detail != walker_unknown_return &&
	       lookahead->worker->flow->graph.blocks[block].kind != BRANCH_INVALID;
}

/* Sets @following to the positions that the trace event after the target may then have. */
static enum trial_result try_position(const struct walker *walker, struct search *search,
				      u32 bits_ahead, u64 *following)
{
	const struct trace_event *next = walker->trace_event + 1,
				 *last = walker->trace_event + TRIAL_TRACE_EVENTS;
	struct walker lookahead = walker_lookahead(walker);
	enum trial_result result = TRIAL_OPEN;

	lookahead.returns = &search->returns;
	resume_at_target(&lookahead, search->detour, bits_ahead);
	*following = ANY_POSITION;
	while (lookahead.trace_event <= last && lookahead.state == WALKER_RUNNING) {
		const struct trace_event *trace_event = lookahead.trace_event;
		bool at_address =
			trace_event->at == lookahead.at && next_control(&lookahead)->has_ip;
		u32 block = lookahead.block, ahead;

		if (!walker_step(&lookahead)) {
			if (trace_event == next)
				*following = positions_up_to(bits_between(lookahead.at, next));
			return is_contradiction(&lookahead, block) ? TRIAL_REFUTED : TRIAL_OPEN;
		}
		if (at_address)
			return TRIAL_CONFIRMED;
		if (lookahead.trace_event == trace_event)
			continue;
		/* Notes may have come between the branch and its target. */
		trace_event = lookahead.trace_event - 1;
		ahead = is_target(trace_event) ? bits_between(lookahead.at, trace_event) : 0;
		if (ahead &&
		    ahead > most_deferred_bits(&search->deferrals, walker->worker, trace_event))
			return TRIAL_REFUTED;
		if (trace_event == next)
			*following = BIT(ahead);
		if (!ahead)
			result = TRIAL_CONFIRMED;
	}
	return result;
}

/* Returns how many branch bits the next target was deferred past, or -1 if that is uncertain. */
static int place_target(const struct walker *walker, struct search *search)
{
	u32 most = most_deferred_bits(&search->deferrals, walker->worker, walker->trace_event);
	u64 candidates = search->positions & positions_up_to(most), left = 0;
	/*
	 * After a mismatch, resume only where a trial confirms the code, if the protocol allows
	 * that. Otherwise every target would cause a new gap.
	 */
	bool is_proven = search->cause == GAP_NO_CODE ||
			 rule_facts[walker->worker->segment.rules].bits_fit_most_code;

	if (is_proven && __builtin_popcountll(candidates) == 1)
		return __builtin_ctzll(candidates);
	search->positions = 0;
	for (; candidates; candidates &= candidates - 1) {
		u32 bits_ahead = __builtin_ctzll(candidates);
		u64 following;
		enum trial_result result = try_position(walker, search, bits_ahead, &following);

		if (result == TRIAL_REFUTED)
			continue;
		left |= BIT(bits_ahead);
		search->positions |= following;
		is_proven |= result == TRIAL_CONFIRMED;
	}
	search->positions = search->positions ?: ANY_POSITION;
	return is_proven && __builtin_popcountll(left) == 1 ? __builtin_ctzll(left) : -1;
}

/* Resumes at the next trace event if its position is certain, or else skips it. */
static bool try_to_resume(struct walker *walker, struct search *search)
{
	if (!is_target(walker->trace_event)) {
		const struct control_event *control = next_control(walker);

		if (control->kind != CONTROL_BRANCH &&
		    (control->kind != CONTROL_NOTE || control->has_ip)) {
			walker->at = walker->trace_event->at;
			return true;
		}
	} else if (walker->trace_event->block != NOWHERE) {
		int bits_ahead = place_target(walker, search);

		if (bits_ahead >= 0)
			resume_at_target(walker, search->detour, bits_ahead);
		else
			walker_skip_trace_event(walker);
		/* Known code has run, and may have called or returned. */
		search->detour->nr_returns = 0;
		return bits_ahead >= 0;
	}
	search->positions = ANY_POSITION;
	walker_skip_trace_event(walker);
	return false;
}

static size_t trace_event_offset(const struct walker *walker, s32 relative)
{
	return walker->worker->segment.offsets.items[event_index(walker) + relative];
}

/* The offset of the packet that could not be followed. */
static size_t trouble_offset(const struct walker *walker)
{
	const struct chunk *chunk = walker->worker->chunk;
	struct span between = { chunk->span.stream, trace_event_offset(walker, -1),
				trace_event_offset(walker, 0) };
	u32 last_at = walker->trace_event[-1].at & ~EVENT_IS_TARGET;

	/* The last target was deferred, or is itself what led nowhere. */
	if (!chunk->protocol->find_bit || walker->at < last_at ||
	    (walker->at == last_at && walker->cause == GAP_NO_CODE))
		return between.start;
	return chunk->protocol->find_bit(between, (walker->at - last_at) / BIT_WIDTH);
}

static void skip_to_safety(struct walker *walker, struct detour *detour, struct gap *gap)
{
	struct search search = { .detour = detour, .cause = gap->cause, .positions = ANY_POSITION };

	if (walker->way_back && gap->cause == GAP_NO_CODE)
		begin_detour(walker, detour);
	if (gap->cause == GAP_NO_CODE)
		search.positions = positions_up_to(bits_between(walker->at, walker->trace_event));
	gap->offset = trouble_offset(walker);
	do
		gap->skipped = max((u64)trace_event_offset(walker, 0), gap->offset) - gap->offset;
	while (!try_to_resume(walker, &search));
	vec_free(&search.returns.blocks);
}

/* A gap empties the return stack, so a later unknown return is due to that gap, not to the code. */
static void blame_last_gap(struct gap *gap, const struct gap *last)
{
	if (gap->detail != walker_unknown_return || last->cause == GAP_OVERFLOW)
		return;
	gap->detail = "a return leads to a call that the last gap hid";
	gap->cause = last->cause;
	gap->address = last->address;
	gap->mapping = last->mapping;
}

/*
 * After a Q packet, only its own address says where the flow is. Some trace units give the target
 * of its last branch there even if that was not taken, so the code is not the likely cause.
 */
static void blame_q_packet(const struct walker *walker, struct gap *gap, const struct gap *last)
{
	const struct trace_event *previous = walker->trace_event - 1;

	if (last->cause != GAP_NO_PATH || is_target(previous) ||
	    walker->worker->segment.controls.items[previous->control].kind != CONTROL_RESUME)
		return;
	gap->cause = GAP_NO_PATH;
	gap->detail =
		"the trace does not go on from its address, so what is listed since may be wrong";
}

/* Needs no privilege level in the trace: a 64-bit kernel's handlers all have high addresses. */
static bool is_in_firmware(const struct walker *walker)
{
	return walker->context_range->context.space ==
		       &walker->worker->flow->graph.image->firmware ||
	       (walker->worker->segment.has_high_kernel && walker->way_back &&
		(s64)walker->address > 0);
}

static void recover(struct walker *walker, struct detour *detour, struct flow_batch *batch,
		    size_t sync)
{
	const struct gap *last = batch->gaps.count ? vec_last(&batch->gaps) : NULL;
	bool at_loss = walker->cause != GAP_NO_CODE && walker->cause != GAP_MISMATCH;
	bool lacks_firmware = walker->cause == GAP_NO_CODE && is_in_firmware(walker);
	u64 address = walker->doubted ?: walker->address;
	struct gap gap = {
		.cause = walker->cause,
		.detail = walker->detail,
		.sync = sync,
		.address = address,
		.space = walker->context_range->context.space,
		.mapping = image_find_at(walker->worker->flow->graph.image,
					 walker->context_range->context.space, address,
					 walker_time(walker)),
	};

	if (gap.cause == GAP_MISMATCH && last && last->sync == sync)
		blame_last_gap(&gap, last);
	if (gap.cause == GAP_MISMATCH && last && last->sync == sync)
		blame_q_packet(walker, &gap, last);
	if (walker->batch)
		walker_list_event(walker, FLOW_GAP)->gap = batch->gaps.count;
	walker->state = walker->doubted ? WALKER_RUNNING : WALKER_IDLE;
	if (walker->doubted) {
		gap.offset = trouble_offset(walker);
	} else if (at_loss) {
		detour->nr_returns = 0;
		gap.offset = trace_event_offset(walker, 0);
		gap.skipped = next_control(walker)->loss.skipped;
		walker_skip_trace_event(walker);
	} else {
		skip_to_safety(walker, detour, &gap);
	}
	if (lacks_firmware && !gap.mapping)
		gap.cause = GAP_NO_FIRMWARE;
	walker->way_back = walker->doubted = 0;
	*vec_push(&batch->gaps) = gap;
}

/*
 * Some protocols send a little of one interval after the sync point of the next, so the packets of
 * trace events need not be in order. No byte may count as lost twice. Moves @counted past the gap.
 */
static void clip_gap(struct gap *gap, u64 *counted, u64 interval_end)
{
	u64 start = max(gap->offset, *counted), end = min(gap->offset + gap->skipped, interval_end);

	gap->skipped = end - min(start, end);
	*counted = max(*counted, end);
}

void walk_interval(struct walker *walker, struct flow_batch *batch, u32 interval)
{
	const struct flow_worker *worker = walker->worker;
	const size_t *offsets = worker->segment.offsets.items;
	size_t sync = offsets[worker->intervals.items[interval]];
	struct detour detour = {};
	u64 counted = sync;

	walker_begin(walker, interval);
	walker->way_back = 0;
	while (!walker_run(walker)) {
		recover(walker, &detour, batch, sync);
		clip_gap(vec_last(&batch->gaps), &counted,
			 offsets[closing_event(worker, interval)]);
	}
}

void walk_with_recovery(struct flow_worker *worker, struct flow_batch *batch)
{
	struct walker walker = {
		.worker = worker,
		.batch = worker->chunk->listed ? batch : NULL,
		.returns = &worker->returns[0],
	};

	batch->gaps.count = 0;
	for (u32 interval = 0; interval < worker->intervals.count; interval++)
		walk_interval(&walker, batch, interval);
	batch->instructions = walker.instructions;
}
