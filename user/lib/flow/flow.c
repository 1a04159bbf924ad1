// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/count.h"
#include "lib/flow/memo.h"
#include "lib/flow/recovery.h"
#include "lib/flow/strides.h"

/*
 * A few bytes of measured trace can stand for any amount of code. These limits, in bytes of code,
 * bound the memory that a chunk's list of steps takes, and the time that a count does.
 */
#define LISTED_BUDGET	(256 * MIB)
#define COUNTED_BUDGET	(4 * GIB)
#define TRIAL_BUDGET	(256 * KIB)
#define BUDGET_PER_BYTE 256

void flow_init(struct flow *flow, const struct image *image)
{
	graph_init(&flow->graph, image);
	flow->memo = xreserve(MEMO_SIZE);
}

void flow_free(struct flow *flow)
{
	unreserve(flow->memo, MEMO_SIZE);
	graph_free(&flow->graph);
}

void flow_batch_free(struct flow_batch *batch)
{
	vec_free(&batch->steps);
	vec_free(&batch->events);
	vec_free(&batch->gaps);
	vec_free(&batch->stamps);
	vec_free(&batch->cues);
	for (size_t i = 0; i < NR_LANES; i++)
		vec_free(&batch->lanes[i].strides);
}

static void parse(struct flow_worker *worker, const struct chunk *chunk)
{
	u64 size = chunk->until - chunk->span.start;

	worker->chunk = chunk;
	worker->segment.budget = (worker->for_trials ? TRIAL_BUDGET :
				  chunk->listed	     ? LISTED_BUDGET :
						       COUNTED_BUDGET) +
				 size * BUDGET_PER_BYTE;
	chunk->protocol->parse(chunk->span, chunk->until, &worker->segment);
}

static void summarise(const struct flow_worker *worker, struct flow_batch *batch)
{
	const struct segment *segment = &worker->segment;

	batch->cycles = segment->cycles;
	batch->timed = segment->timed;
	batch->last_ticks = segment->timed ? vec_last(&segment->stamps)->ticks : 0;
	batch->clock_problems = segment->clock_problems;
	batch->nr_intervals = worker->intervals.count;
	batch->nr_notes = 0;
	vec_for_each(signal, &segment->signals)
		batch->nr_notes += signal->kind == SIGNAL_NOTE;
}

static bool can_leap(const struct flow_worker *worker)
{
	return worker->chunk->in_strides ? strides_are_possible(worker) : !worker->chunk->listed;
}

static void hand_over_stamps(struct segment *segment, struct flow_batch *batch)
{
	struct stamps spare_stamps = batch->stamps;
	struct cues spare_cues = batch->cues;

	batch->measured = segment->measured;
	batch->stamps = segment->stamps;
	batch->cues = segment->cues;
	segment->stamps = spare_stamps;
	segment->cues = spare_cues;
}

void flow_decode(struct flow_worker *worker, const struct chunk *chunk, struct flow_batch *batch)
{
	batch->steps.count = 0;
	batch->events.count = 0;
	batch->gaps.count = 0;
	worker->silent_loop = 0;
	parse(worker, chunk);
	worker_resolve(worker);
	summarise(worker, batch);
	/* Spares the walker a test for the end. */
	*vec_push(&worker->segment.stamps) = (struct stamp){ .at = U32_MAX };
	if (!can_leap(worker) || !count_instructions(worker, batch))
		walk_with_recovery(worker, batch);
	batch->silent_loop = worker->silent_loop;
	if (chunk->listed)
		hand_over_stamps(&worker->segment, batch);
}

/* In a large file some place fits an address or two by chance. */
#define MIN_MOVED 4

struct tally {
	u64 moved; /* a bit for each address, by its hash */
	bool any_stayed;
};

/*
 * Moving the mapping up is the same as moving the addresses that fall in it down. Where it lay
 * before, there is then no code.
 */
static void unshift(u64 *address, const struct mapping *mapping, s64 shift, struct tally *tally)
{
	u64 size = mapping->end - mapping->start;

	if (*address - shift - mapping->start < size) {
		*address -= shift;
		tally->moved |= BIT(*address * GOLDEN_RATIO_64 >> 58);
	} else if (*address - mapping->start < size) {
		*address = 0;
	} else if (*address) {
		tally->any_stayed = true;
	}
}

size_t flow_try_shift(struct flow_worker *worker, const struct chunk *chunk,
		      const struct mapping *mapping, s64 shift)
{
	struct walker walker = { .worker = worker, .returns = &worker->returns[0] };
	struct segment *segment = &worker->segment;
	struct tally tally = {};

	parse(worker, chunk);
	vec_for_each(cue, &segment->cues)
		if (is_target(cue))
			unshift(&cue->target, mapping, shift, &tally);
	vec_for_each(signal, &segment->signals) {
		unshift(&signal->ip, mapping, shift, &tally);
		unshift(&signal->target, mapping, shift, &tally);
	}
	if (shift && tally.any_stayed && __builtin_popcountll(tally.moved) < MIN_MOVED)
		return 0;
	worker_resolve(worker);
	for (u32 interval = 0; interval < worker->intervals.count; interval++) {
		walker_begin(&walker, interval);
		if (!walker_run(&walker))
			return 0;
	}
	return segment->end / BIT_WIDTH + segment->cues.count;
}
