// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/count.h"
#include "lib/flow/path-cache.h"
#include "lib/flow/walker.h"

/*
 * A few bytes of distance-based trace can stand for any amount of code. These limits, in bytes of
 * code, bound the memory that a chunk's list of steps takes, and the time that a count does.
 */
#define LISTED_BUDGET	(256 * MIB)
#define COUNTED_BUDGET	(4 * GIB)
#define TRIAL_BUDGET	(256 * KIB)
#define BUDGET_PER_BYTE 256

void flow_init(struct flow *flow, const struct image *image)
{
	*flow = (struct flow){};
	graph_init(&flow->graph, image);
	path_cache_init(flow);
}

void flow_free(struct flow *flow)
{
	path_cache_free(flow);
	graph_free(&flow->graph);
	vec_free(&flow->uncached);
}

void flow_batch_free(struct flow_batch *batch)
{
	vec_free(&batch->steps);
	vec_free(&batch->events);
	vec_free(&batch->gaps);
	vec_free(&batch->timestamps);
	vec_free(&batch->trace_events);
	for (size_t i = 0; i < NR_LANES; i++)
		vec_free(&batch->lanes[i].log);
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
	batch->last_ticks = segment->timed ? vec_last(&segment->timestamps)->ticks : 0;
	batch->clock_problems = segment->clock_problems;
	batch->nr_intervals = worker->intervals.count;
	batch->nr_notes = 0;
	vec_for_each(control, &segment->controls)
		batch->nr_notes += control->kind == CONTROL_NOTE;
}

void flow_decode(struct flow_worker *worker, const struct chunk *chunk, struct flow_batch *batch)
{
	/* Readers add offsets to it, which C does not allow with a null pointer. */
	vec_reserve(&batch->steps, 1);
	batch->steps.count = 0;
	batch->events.count = 0;
	worker->silent_loop = 0;
	parse(worker, chunk);
	worker_resolve(worker);
	summarise(worker, batch);
	/* A sentinel, so that the walker needs no test for the end. */
	*vec_push(&worker->segment.timestamps) = (struct timestamp){ .at = U32_MAX };
	if ((chunk->listed && !chunk->as_path_refs) || !count_instructions(worker, batch))
		walk_with_recovery(worker, batch);
	batch->silent_loop = worker->silent_loop;
	if (!chunk->listed)
		return;
	batch->rules = worker->segment.rules;
	swap(batch->timestamps, worker->segment.timestamps);
	swap(batch->trace_events, worker->segment.trace_events);
}

/* The fewest addresses that must move: in a large file, one or two may fit by chance. */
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
		      const struct mapping *mapping, s64 shift, u64 *instructions)
{
	struct walker walker = { .worker = worker, .returns = &worker->returns[0] };
	struct segment *segment = &worker->segment;
	struct tally tally = {};

	parse(worker, chunk);
	vec_for_each(trace_event, &segment->trace_events)
		if (is_target(trace_event))
			unshift(&trace_event->target, mapping, shift, &tally);
	vec_for_each(control, &segment->controls) {
		unshift(&control->ip, mapping, shift, &tally);
		unshift(&control->target, mapping, shift, &tally);
	}
	if (shift && tally.any_stayed && __builtin_popcountll(tally.moved) < MIN_MOVED)
		return 0;
	worker_resolve(worker);
	for (u32 interval = 0; interval < worker->intervals.count; interval++) {
		bool decodes;

		walker_begin(&walker, interval);
		decodes = walker_run(&walker);
		*instructions = walker.instructions;
		if (!decodes)
			return 0;
	}
	return segment->end / BIT_WIDTH + segment->trace_events.count;
}
