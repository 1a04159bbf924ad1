// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The time of a place in the trace says which version of the code ran there. But times are coarse,
 * so near a change the versions on either side are tried too. One of those is taken only if it
 * follows the trace further.
 */
#include "flow/versions.h"

/* How many bits and cues a version must follow to be believed. */
#define TRIAL_LENGTH 48
/* On each side. */
#define MAX_RIVALS 3
/* A trial's returns can use no more. */
#define TRIAL_RETURNS TRIAL_LENGTH

/* How many stamps come before the walker's place. */
static size_t stamps_passed(const struct walker *walker)
{
	u32 cue = cue_index(walker);

	return vec_partition_point(&walker->worker->segment.stamps, item,
				   item->at <= walker->at && item->cue <= cue);
}

/* Past the last stamp, there is no telling. */
static u64 time_of_stamp(const struct flow_worker *worker, size_t index)
{
	const struct segment *segment = &worker->segment;

	if (!segment->timed || index >= segment->stamps.count ||
	    segment->stamps.items[index].at == U32_MAX)
		return UNKNOWN_TIME;
	return stream_time(worker->chunk->span.stream, segment->stamps.items[index].ticks);
}

u64 walker_time(const struct walker *walker)
{
	return time_of_stamp(walker->worker, stamps_passed(walker) - 1);
}

static struct version version_at(struct flow_worker *worker, u32 stand_in, u64 time)
{
	struct cached_version *cached = &worker->versions[stand_in % VERSION_CACHE_SIZE];

	time = min(time, U64_MAX - 1);
	if (cached->stand_in != stand_in || time < cached->version.period.from ||
	    time >= cached->version.period.until)
		*cached = (struct cached_version){ stand_in, graph_version(&worker->flow->graph,
									   stand_in, time) };
	return cached->version;
}

/* How far the trace can be followed from here with all code as it was at @time. */
static u32 try_time(const struct walker *walker, u64 time)
{
	const struct return_stack *known = walker->returns;
	struct return_stack *returns = &walker->worker->version_returns;
	size_t depth = min(known->blocks.count - 1, (size_t)TRIAL_RETURNS);
	struct walker scout = *walker;
	u32 length = 0;

	scout.batch = NULL;
	scout.returns = returns;
	scout.on_trial = true;
	scout.trial_time = time;
	returns->blocks.count = 0;
	*vec_push(&returns->blocks) = NOWHERE;
	for (size_t i = known->blocks.count - depth; i < known->blocks.count; i++)
		*vec_push(&returns->blocks) = known->blocks.items[i];

	while (length < TRIAL_LENGTH && scout.state == WALKER_RUNNING) {
		if (!walker_step(&scout))
			return length;
		length = (scout.at - walker->at) / BIT_WIDTH + (scout.cue - walker->cue);
	}
	return TRIAL_LENGTH;
}

struct contest {
	const struct walker *walker;
	u32 block;
	u32 length;
};

static struct period enter(struct contest *contest, u64 time)
{
	const struct walker *walker = contest->walker;
	struct version version = version_at(walker->worker, walker->block, time);
	u32 length = contest->length < TRIAL_LENGTH ? try_time(walker, time) : 0;

	if (length > contest->length) {
		contest->block = version.block;
		contest->length = length;
	}
	return version.period;
}

/* @dated is the version at @time, but the true time may be anywhere in @doubt. */
static u32 hold_contest(const struct walker *walker, struct version dated, u64 time,
			struct period doubt)
{
	struct contest contest = { walker, dated.block, try_time(walker, time) };
	struct period tried = dated.period;

	for (int i = 0; i < MAX_RIVALS && contest.length < TRIAL_LENGTH; i++) {
		if (tried.until < doubt.until)
			tried.until = enter(&contest, tried.until).until;
		if (tried.from > doubt.from)
			tried.from = enter(&contest, tried.from - 1).from;
	}
	return contest.block;
}

static u32 choose(const struct walker *walker)
{
	struct flow_worker *worker = walker->worker;
	const struct graph *graph = &worker->flow->graph;
	u64 slack = image_region(graph->image, graph->blocks[walker->block].region)->overlay->slack;
	size_t passed = stamps_passed(walker);
	u64 time = time_of_stamp(worker, passed - 1);
	struct version dated = version_at(worker, walker->block, time);
	/* A stamp may overtake bits that the hardware still holds, so the one before it counts. */
	struct period doubt = { time == UNKNOWN_TIME ?
					0 :
					time_of_stamp(worker, max(passed, (size_t)2) - 2),
				time_of_stamp(worker, passed) };

	doubt.from -= min(slack, doubt.from);
	doubt.until += min(slack, U64_MAX - doubt.until);
	if (dated.period.from <= doubt.from && dated.period.until >= doubt.until)
		return dated.block;
	return hold_contest(walker, dated, time, doubt);
}

void walker_choose_version(struct walker *walker)
{
	struct flow_batch *batch = walker->batch;
	u32 stand_in = walker->block;

	if (walker->on_trial)
		walker->block = version_at(walker->worker, stand_in, walker->trial_time).block;
	else
		walker->block = choose(walker);
	if (batch && batch->steps.count && vec_last(&batch->steps)->next == stand_in)
		vec_last(&batch->steps)->next = walker->block;
}
