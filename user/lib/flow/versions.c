// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Chooses which version of changed code ran. The time normally decides that, but it is coarse. So
 * near a change, the decoder also looks ahead with earlier and later versions, and takes one of
 * those if it fits more of the trace.
 */
#include "lib/flow/paths.h"
#include "lib/flow/walker.h"

/* A version is accepted once it has fitted this many bits and trace events. */
#define TRIAL_LENGTH 48
/* How many earlier versions are tried, and how many later ones. */
#define MAX_NEIGHBOURS 3
/* A trial allows for the code changing after up to this many versioned blocks. */
#define MAX_CHANGE_DELAY 8
/* A trial cannot pop more than this from the return stack. */
#define TRIAL_RETURNS TRIAL_LENGTH

/* How many timestamps come before the walker's position, or before a later @trace_event there. */
static size_t timestamps_before(const struct walker *walker, u32 trace_event)
{
	return vec_partition_point(&walker->worker->segment.timestamps, item,
				   item->at <= walker->at && item->trace_event <= trace_event);
}

static size_t timestamps_passed(const struct walker *walker)
{
	return timestamps_before(walker, event_index(walker));
}

/* Returns the time on the sideband's clock, or UNKNOWN_TIME if there is no such timestamp. */
static u64 time_of_timestamp(const struct flow_worker *worker, size_t index)
{
	const struct segment *segment = &worker->segment;

	if (!segment->timed || index >= segment->timestamps.count ||
	    segment->timestamps.items[index].at == U32_MAX)
		return UNKNOWN_TIME;
	return stream_time(worker->chunk->span.stream, segment->timestamps.items[index].ticks);
}

u64 walker_time(const struct walker *walker)
{
	return time_of_timestamp(walker->worker, timestamps_passed(walker) - 1);
}

static struct version version_at(struct flow_worker *worker, u32 versioned, u64 time)
{
	struct cached_version *cached = &worker->versions[versioned % VERSION_CACHE_SIZE];

	time = min(time, U64_MAX - 1);
	if (cached->versioned != versioned || time < cached->version.period.from ||
	    time >= cached->version.period.until)
		*cached = (struct cached_version){ versioned, graph_version(&worker->flow->graph,
									    versioned, time) };
	return cached->version;
}

static const struct overlay *overlay_of(const struct walker *walker)
{
	const struct graph *graph = &walker->worker->flow->graph;

	return image_region(graph->image, graph->blocks[walker->block].region)->overlay;
}

static u64 slack_of(const struct walker *walker)
{
	return overlay_of(walker)->slack;
}

/* The time that a lookahead assumes, until it passes a timestamp that gives a later one. */
struct trial {
	size_t timestamps_passed;
	u64 time;
	/* After this many versioned blocks, @later_time replaces @time. */
	u32 delay;
	u64 later_time;
};

static u64 guess_time(const struct walker *lookahead)
{
	struct trial *trial = lookahead->trial;
	size_t passed = timestamps_passed(lookahead);
	u64 time = trial->delay ? trial->time : trial->later_time;
	u64 timestamp = time_of_timestamp(lookahead->worker, passed - 1);

	trial->delay -= !!trial->delay;
	if (passed == trial->timestamps_passed)
		return time;
	return max(time, timestamp - min(timestamp, slack_of(lookahead)));
}

/* Returns how many bits and trace events fit the code from here on, up to TRIAL_LENGTH. */
static u32 run_trial(const struct walker *walker, struct trial *trial)
{
	const struct return_stack *known = walker->returns;
	struct return_stack *returns = &walker->worker->version_returns;
	size_t depth = min(known->blocks.count - 1, (size_t)TRIAL_RETURNS);
	struct walker lookahead = *walker;
	u32 length = 0;

	lookahead.batch = NULL;
	lookahead.returns = returns;
	lookahead.trial = trial;
	trial->timestamps_passed = timestamps_passed(walker);
	returns->blocks.count = 0;
	*vec_push(&returns->blocks) = NOWHERE;
	vec_append(&returns->blocks, known->blocks.items + known->blocks.count - depth, depth);

	while (length < TRIAL_LENGTH && lookahead.state == WALKER_RUNNING) {
		if (!walker_step(&lookahead))
			return length;
		length = (lookahead.at - walker->at) / BIT_WIDTH +
			 (lookahead.trace_event - walker->trace_event);
	}
	return TRIAL_LENGTH;
}

/* The search for the version that fits the trace best. */
struct version_search {
	const struct walker *walker;
	struct period range; /* in which the true time lies */
	u64 best_time;
	u32 best_length;
};

/*
 * Tries the version of @time, and returns the period in which it was valid. The code may change
 * before the block runs again, so each possible moment of that change is tried too.
 */
static struct period try_version(struct version_search *search, u64 time)
{
	const struct walker *walker = search->walker;
	struct period period = version_at(walker->worker, walker->block, time).period;
	bool may_change = period.until < search->range.until;

	for (u32 delay = 0; delay <= MAX_CHANGE_DELAY && search->best_length < TRIAL_LENGTH;
	     delay++) {
		struct trial trial = { .time = time,
				       .delay = delay,
				       .later_time = delay ? period.until : time };
		u32 length = run_trial(walker, &trial);

		if (length > search->best_length) {
			search->best_time = time;
			search->best_length = length;
		}
		if (!may_change || trial.delay)
			break;
	}
	return period;
}

/* Tries the version of @time, then its neighbours within @range. Returns the best one's time. */
static u64 search_versions(const struct walker *walker, u64 time, struct period range)
{
	struct version_search search = { .walker = walker, .range = range, .best_time = time };
	struct period tried = try_version(&search, time);

	for (int i = 0; i < MAX_NEIGHBOURS && search.best_length < TRIAL_LENGTH; i++) {
		if (tried.until < range.until)
			tried.until = try_version(&search, tried.until).until;
		if (tried.from > range.from)
			tried.from = try_version(&search, tried.from - 1).from;
	}
	return search.best_time;
}

static u64 choose_time(struct walker *walker)
{
	struct flow_worker *worker = walker->worker;
	size_t passed = timestamps_passed(walker);
	u64 time = time_of_timestamp(worker, passed - 1), slack = slack_of(walker), chosen;
	struct period range = { 0, time_of_timestamp(worker, passed) }, valid;

	/* A timestamp may be sent ahead of earlier bits, so the range starts one before it. */
	if (time != UNKNOWN_TIME)
		range.from = time_of_timestamp(worker, passed - 1 - (passed > 1));
	range.from -= min(slack, range.from);
	range.until += min(slack, U64_MAX - range.until);
	time = max(time, walker->earliest_time);
	valid = version_at(worker, walker->block, time).period;
	if (valid.from <= range.from && valid.until >= range.until)
		return time;
	chosen = search_versions(walker, time, range);
	if (chosen > time)
		walker->earliest_time = chosen;
	return chosen;
}

/* What led here may be a cached path in place of a step. */
static void retarget_last_step(struct walker *walker, u32 block)
{
	struct flow_batch *batch = walker->batch;

	if (batch && walker->last_entry && logged_block(*walker->last_entry) == walker->block)
		*walker->last_entry = make_last_entry(block);
	else if (batch && batch->steps.count && vec_last(&batch->steps)->next == walker->block)
		vec_last(&batch->steps)->next = block;
}

void walker_choose_version(struct walker *walker)
{
	u64 time = walker->trial ? guess_time(walker) : choose_time(walker);
	u32 block = version_at(walker->worker, walker->block, time).block;

	retarget_last_step(walker, block);
	walker->block = block;
}

/*
 * The trace may pause because a branch's target has changed. What runs there is the new version, so
 * this returns the time after the pause.
 */
static u64 time_after_pause(const struct walker *walker)
{
	size_t passed = timestamps_before(walker, event_index(walker) + 1);
	u64 time = time_of_timestamp(walker->worker, passed - 1);

	/* A sync point within the pause is dated one tick before its end. */
	return time + (time != UNKNOWN_TIME);
}

void walker_settle_last_step(struct walker *walker)
{
	struct flow_worker *worker = walker->worker;
	u64 time;

	if (!walker->batch || !walker->block ||
	    !is_versioned(&worker->flow->graph.blocks[walker->block]))
		return;
	time = overlay_of(walker)->pauses ? time_after_pause(walker) : walker_time(walker);
	retarget_last_step(walker, version_at(worker, walker->block, time).block);
}
