// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A "traced branch" is one that uses a branch bit or a trace event. The trace orders each timestamp
 * only among those, so it occurred after one traced branch and no later than the next. That range
 * of instructions is its bounds. Steps and path references must give the same bounds.
 */
#include "lib/time/pass.h"

/* With fewer samples than this, they might all come from stalls. */
#define MIN_SPACINGS 16

/*
 * Processes the timestamps before @end; @trace_event is the next trace event to be taken. A
 * timestamp from before an earlier trace event either lies in a gap, or belongs to a deferred
 * target and has no position in the flow.
 */
static void pass_timestamps(struct pass *pass, const struct timestamp *end, u32 trace_event)
{
	bool in_gap = false;

	for (; pass->timestamp < end && pass->timestamp->trace_event < trace_event;
	     pass->timestamp++) {
		if (pass->idle || pass->has_distances)
			open_group(pass, pass->timestamp, pass->position, pass->branches);
		in_gap = pass->idle;
	}
	if (in_gap)
		close_groups(pass, WHILE_IDLE);
	if (in_gap && !pass->has_distances)
		add_wait(pass, BOUND_POSSIBLE_WAIT, pass->position);
	for (; pass->timestamp < end; pass->timestamp++)
		open_group(pass, pass->timestamp, pass->position, pass->branches);
}

/* Open timestamps occurred while the CPU slept, unless the only one belongs to the next branch. */
static void take_halt(struct pass *pass)
{
	const struct time_bounder *bounder = pass->bounder;
	const struct timestamp_group *group =
		bounder->groups.count ? vec_last(&bounder->groups) : NULL;

	if (group && (group->first != group->last || group->last->kind != TIMESTAMP_AT_NEXT ||
		      bounder->groups.count > pass->first_group + 1))
		close_groups(pass, WHILE_IDLE);
	add_wait(pass, BOUND_WAIT, pass->position);
}

/* Processes steps while a group is open, and returns the first step that is left. */
static __always_inline const struct step *
pass_dated_steps(struct pass *pass, const struct step *step, const struct step *end)
{
	for (; step < end && pass->bounder->groups.count; step++) {
		const struct block *block = &pass->blocks[step->block];

		pass->position += block->nr_instructions;
		if (unlikely(block->halts)) {
			take_halt(pass);
			if (!pass->bounder->groups.count)
				continue;
		}
		/* In a distance-based segment, the walker lists a time just before its block. */
		pass->branches += pass->has_distances || needs_trace(block->kind);
		while (next_due(pass) <= pass->branches)
			close_group(pass, pass->position, AT_BRANCH);
	}
	return step;
}

static __always_inline void pass_steps(struct pass *pass, const struct step *step,
				       const struct step *end)
{
	const struct block *blocks = pass->blocks;
	u64 position;

	pass->idle &= step == end;
	step = pass_dated_steps(pass, step, end);
	for (position = pass->position; step < end; step++) {
		position += blocks[step->block].nr_instructions;
		if (unlikely(blocks[step->block].halts))
			add_wait(pass, BOUND_WAIT, position);
	}
	pass->position = position;
}

/*
 * A fast path for the commonest @time in a trace with cycle counts: a single timestamp for a branch
 * before the next event, which needs no group. Returns the step after that branch, or NULL if the
 * fast path does not apply.
 */
static __always_inline const struct step *pass_dated_branch(struct pass *pass,
							    const struct flow_event *time)
{
	const struct flow_batch *batch = pass->request.batch;
	const struct timestamp *timestamp = pass->timestamp;
	const struct step *step = batch->steps.items + time->step;
	u64 position = pass->position;

	if (timestamp->kind != TIMESTAMP_AT_NEXT ||
	    timestamp + 1 != batch->timestamps.items + time->time.nr_timestamps ||
	    (timestamp->trace_event < time->time.trace_event && !pass->has_distances) ||
	    pass->idle || pass->request.held_bits || pass->bounder->groups.count ||
	    time == vec_last(&batch->events))
		return NULL;
	while (step < batch->steps.items + time[1].step) {
		const struct block *block = &pass->blocks[step++->block];

		position += block->nr_instructions;
		if (unlikely(block->halts))
			break;
		if (pass->has_distances || needs_trace(block->kind)) {
			add_timestamp(pass, pass->timestamp++, position, position);
			pass->position = position;
			return step;
		}
	}
	return NULL;
}

/* Tracing may have stayed off after the last timestamp, unless that is the enable's own time. */
static void take_enable(struct pass *pass)
{
	const struct time_bounder *bounder = pass->bounder;
	const struct timestamp *last =
		bounder->groups.count ? vec_last(&bounder->groups)->last : NULL;

	close_groups(pass, WHILE_IDLE);
	if (last && last->kind == TIMESTAMP_PERIODIC)
		add_wait(pass, BOUND_WAIT, pass->position);
	else if (!pass->has_distances && (!last || last->kind != TIMESTAMP_AT_NEXT))
		add_wait(pass, BOUND_POSSIBLE_WAIT, pass->position);
	pass->idle = false;
}

/*
 * With a CYC threshold, some timestamps have no cycle count. Interpolate it from
 * their neighbours.
 */
static void fill_in_cycles(struct time_bounder *bounder)
{
	struct time_bound *counted = bounder->bounds.items, *end = counted + bounder->bounds.count;

	for (struct time_bound *bound = counted; bound < end; bound++) {
		bool is_run = bound->kind == BOUND_TIMESTAMP && counted->kind == BOUND_TIMESTAMP;

		if (is_run && bound->cycles == counted->cycles)
			continue;
		for (struct time_bound *between = counted + 1;
		     is_run && between < bound && bound->ticks > counted->ticks; between++)
			between->cycles += mul_div(bound->cycles - counted->cycles,
						   between->ticks - counted->ticks,
						   bound->ticks - counted->ticks);
		counted = bound;
	}
}

static void count_spacings(struct pass *pass)
{
	const struct moment *now = &(struct moment){ .stream = pass->request.chunk->span.stream };
	struct time_bounder *bounder = pass->bounder;

	for (size_t i = 1; i < bounder->bounds.count; i++) {
		const struct time_bound *bound = &bounder->bounds.items[i];
		u64 spacing;

		if (bound->kind != BOUND_TIMESTAMP || bound[-1].kind != BOUND_TIMESTAMP)
			continue;
		spacing = stream_time_of(now, bound->ticks) - stream_time_of(now, bound[-1].ticks);
		if (spacing)
			pass->curve->spacing.by_log2[63 - __builtin_clzll(spacing)]++;
	}
}

static void end_interval(struct pass *pass, bool extrapolate)
{
	struct time_bounder *bounder = pass->bounder;

	close_groups(pass, AT_EVENT);
	if (pass->cycles)
		fill_in_cycles(bounder);
	time_curve_extend(pass->curve, &(struct time_interval){
					       .bounds = bounder->bounds.items,
					       .count = bounder->bounds.count,
					       .end = pass->position,
					       .has_waits = pass->has_waits,
					       .extrapolate = extrapolate,
				       });
	if (pass->request.needs_spacing && pass->request.batch->timed)
		count_spacings(pass);
	bounder->bounds.count = 0;
	pass->has_waits = pass->idle = false;
}

/*
 * Only the clocks are carried past a sync point, so the result does not depend on how the
 * trace is cut into chunks. After a sync point without a timestamp, the time is unknown until
 * the next timestamp.
 */
static void take_sync(struct pass *pass, u32 sync)
{
	end_interval(pass, false);
	if (pass->has_distances || has_own_timestamp(pass->request.batch, sync, pass->timestamp))
		add_timestamp(pass, &(struct timestamp){}, pass->position, pass->position);
	else
		add_wait(pass, BOUND_WAIT, pass->position);
}

/* An ftrace event's time is exact. After the last timestamp, any wait may have preceded it. */
static void take_ftrace(struct pass *pass, const struct flow_event *time)
{
	close_groups(pass, AT_EVENT);
	if (pass->idle || pass->timestamp->at == U32_MAX)
		add_wait(pass, BOUND_WAIT, pass->position);
	add_timestamp(pass, &(struct timestamp){ .ticks = time->time.ticks }, pass->position,
		      pass->position);
}

static void take_event(struct pass *pass, const struct flow_event *event)
{
	const struct time_bounder *bounder = pass->bounder;

	switch (event->kind) {
	case FLOW_TIME:
		pass_timestamps(pass,
				pass->request.batch->timestamps.items + event->time.nr_timestamps,
				event->time.trace_event);
		break;
	case FLOW_CONTEXT:
		break;
	case FLOW_SYNC:
		take_sync(pass, event->sync);
		break;
	case FLOW_PATH_REFS:
		pass_path_refs(pass, event->path_refs);
		break;
	case FLOW_ENABLE:
		take_enable(pass);
		break;
	case FLOW_INTERRUPT:
		close_groups(pass, AT_EVENT);
		break;
	case FLOW_DISABLE:
	case FLOW_GAP:
		/* The lost trace may have begun before the timestamps that precede the gap. */
		close_groups(pass, event->kind == FLOW_GAP ? WHILE_IDLE : AT_EVENT);
		add_wait(pass, BOUND_WAIT, pass->position);
		pass->idle = true;
		break;
	case FLOW_NOTE:
		/* A note without an address is listed right after the branch before it. */
		if (bounder->groups.count && vec_last(&bounder->groups)->position < pass->position)
			close_groups(pass, AT_EVENT);
		break;
	case FLOW_FTRACE:
		take_ftrace(pass, event - 1);
		break;
	}
}

void time_bounder_run(struct time_bounder *bounder, const struct time_request *request,
		      struct time_curve *curve)
{
	const struct flow_batch *batch = request->batch;
	const struct chunk *chunk = request->chunk;
	const struct step *step = batch->steps.items;
	struct pass pass = {
		.bounder = bounder,
		.request = *request,
		.curve = curve,
		.blocks = request->flow->graph.blocks,
		.has_distances = rule_facts[batch->rules].has_distances,
		.timestamp = batch->timestamps.items,
		.ticks = request->start.ticks,
		.cycles = request->start.cycles,
	};

	time_curve_begin(curve, request->start);
	/* An interval may have no bounds, and C allows no arithmetic on a null pointer. */
	vec_reserve(&bounder->bounds, 1);
	bounder->bounds.count = 0;
	vec_for_each(event, &batch->events) {
		const struct step *after;

		pass_steps(&pass, step, batch->steps.items + event->step);
		step = batch->steps.items + event->step;
		*vec_push(&curve->event_positions) = pass.position;
		after = event->kind == FLOW_TIME ? pass_dated_branch(&pass, event) : NULL;
		if (after)
			step = after;
		else
			take_event(&pass, event);
	}
	pass_steps(&pass, step, batch->steps.items + batch->steps.count);
	*vec_push(&curve->event_positions) = pass.position;
	pass_timestamps(&pass, vec_last(&batch->timestamps), batch->trace_events.count - 1);
	end_interval(&pass, batch->timed && !pass.has_distances &&
				    chunk->until == chunk->span.stream->bytes.size);
	time_curve_end(curve);
}

void time_bounder_free(struct time_bounder *bounder)
{
	vec_free(&bounder->bounds);
	vec_free(&bounder->groups);
}

u64 timestamp_spacing_median(const struct timestamp_spacing *spacing)
{
	unsigned int bits = 0;
	u64 total = 0;

	for (size_t i = 0; i < ARRAY_SIZE(spacing->by_log2); i++)
		total += spacing->by_log2[i];
	if (total < MIN_SPACINGS)
		return 0;
	for (u64 count = 0; count <= total / 2 && bits < 60; bits++)
		count += spacing->by_log2[bits];
	return BIT(bits);
}
