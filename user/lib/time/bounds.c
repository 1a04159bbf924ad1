// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A "traced branch" is one that uses a branch bit or a trace event. The trace orders each timestamp
 * only among those, so it occurred after one traced branch and no later than the next. That range
 * of instructions is its bounds. Steps and path references must give the same bounds.
 */
#include "lib/time/bounds.h"

/*
 * The most traced branches summed at once, so that the fields of path_summary.totals cannot
 * overflow into each other.
 */
#define MAX_SKIPPED_BRANCHES 16384
/* No processor is known to hold back more. */
#define MAX_DEFERRED_TARGETS 4
/* With fewer samples than this, they might all come from stalls. */
#define MIN_SPACINGS 16

struct pass {
	struct time_bounder *bounder;
	struct time_request request;
	struct time_curve *curve;
	const struct block *blocks;
	bool has_distances;
	const struct timestamp *timestamp; /* the first that has not been passed */
	size_t first_group;		   /* the oldest group that is still open */
	u64 position;
	u64 branches; /* traced ones so far */
	/* The latest so far. */
	u64 ticks;
	u64 cycles;
	bool idle; /* tracing is off, or the flow is lost */
	bool has_waits;
};

/* What closes a group of timestamps. */
enum group_end {
	AT_BRANCH,
	AT_EVENT,
	WHILE_IDLE,
};

static void add_wait(struct pass *pass, enum bound_kind kind, u64 position)
{
	struct time_bounder *bounder = pass->bounder;
	const struct time_bound *last = bounder->bounds.count ? vec_last(&bounder->bounds) : NULL;

	pass->has_waits = true;
	if (!last || last->kind != kind || last->first != position)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has no capacity then */
		*vec_push(&bounder->bounds) =
			(struct time_bound){ position, position, .kind = kind };
}

static __always_inline void add_timestamp(struct pass *pass, const struct timestamp *timestamp,
					  u64 first, u64 last)
{
	pass->ticks = max(pass->ticks, timestamp->ticks);
	pass->cycles = max(pass->cycles, pass->request.earlier_cycles + timestamp->cycles);
	*vec_push(&pass->bounder->bounds) =
		(struct time_bound){ first, last, pass->ticks, pass->cycles,
				     .kind = BOUND_TIMESTAMP };
}

static void add_idle_group(struct pass *pass, const struct timestamp_group *group, u64 position)
{
	add_wait(pass, BOUND_WAIT, position);
	add_timestamp(pass, group->first, position, position);
	if (group->last != group->first) {
		add_wait(pass, BOUND_WAIT, position);
		add_timestamp(pass, group->last, position, position);
	}
}

/* Of N evenly spaced timestamps, the first falls in the first Nth of the code, and so on. */
static __always_inline void add_running_group(struct pass *pass,
					      const struct timestamp_group *group, u64 position,
					      bool is_exact)
{
	u64 first = min(group->position + 1, position);

	if (unlikely(group->last != group->first)) {
		u64 part = (position - group->position) / max(group->nr_periodic, 1U);

		add_timestamp(pass, group->first, group->position, group->position + part);
		vec_last(&pass->bounder->bounds)->opens_pair =
			!group->may_overtake && group->first->kind == TIMESTAMP_PERIODIC &&
			group->last->kind == TIMESTAMP_PERIODIC;
		first = position - part;
	}
	add_timestamp(pass, group->last, is_exact ? position : first, position);
}

/* Closes the oldest open group, whose timestamps occurred no later than @position. */
static __always_inline void close_group(struct pass *pass, u64 position, enum group_end end)
{
	struct time_bounder *bounder = pass->bounder;
	const struct timestamp_group *group = &bounder->groups.items[pass->first_group++];

	/* The branch itself ran after the sleep, and may lead to another function. */
	if (unlikely(group->woke || end == WHILE_IDLE))
		add_idle_group(pass, group, position - (end == AT_BRANCH));
	else
		add_running_group(pass, group, position,
				  group->last->kind == TIMESTAMP_AT_NEXT &&
					  (end != AT_BRANCH || !group->may_overtake));
	if (pass->first_group == bounder->groups.count)
		pass->first_group = bounder->groups.count = 0;
}

static void close_groups(struct pass *pass, enum group_end end)
{
	while (pass->bounder->groups.count)
		close_group(pass, pass->position, pass->idle ? WHILE_IDLE : end);
}

static __always_inline u64 next_due(const struct pass *pass)
{
	const struct time_bounder *bounder = pass->bounder;

	return bounder->groups.count ? bounder->groups.items[pass->first_group].due : U64_MAX;
}

static void join_group(struct timestamp_group *group, const struct timestamp *timestamp)
{
	/* A timing packet after a cycle count gives the same moment, and replaces it. */
	bool replaces = group->last->kind == TIMESTAMP_AT_NEXT && timestamp->cycles &&
			timestamp->cycles == group->last->cycles;

	if (replaces && group->last == group->first)
		group->first = timestamp;
	group->nr_periodic += timestamp->kind == TIMESTAMP_PERIODIC;
	group->last = timestamp;
	group->woke |= timestamp->kind == TIMESTAMP_AFTER_SLEEP;
}

/*
 * How many branches that ran before @timestamp may follow it in the trace. A target flushes all
 * pending branch bits, which limits the number.
 */
static u32 branches_overtaken(const struct pass *pass, const struct timestamp *timestamp)
{
	const struct trace_event *first = &pass->request.batch->trace_events
						   .items[timestamp->trace_event],
				 *trace_event = first;
	u32 bits = (first->at - timestamp->at) / BIT_WIDTH;

	/* Targets at the end of the next full packet of bits may have been deferred past it. */
	if (!bits || bits > pass->request.held_bits + 1)
		return min(bits, pass->request.held_bits);
	while (is_target(trace_event) && trace_event[1].at == trace_event->at &&
	       trace_event - first < MAX_DEFERRED_TARGETS)
		trace_event++;
	return bits + (trace_event - first);
}

/* @timestamp follows this many traced @branches, the last of which ended at @position. */
static void open_group(struct pass *pass, const struct timestamp *timestamp, u64 position,
		       u64 branches)
{
	struct time_bounder *bounder = pass->bounder;
	struct timestamp_group *last = bounder->groups.count ? vec_last(&bounder->groups) : NULL;
	u32 overtaken;
	u64 due;

	if (unlikely(timestamp->kind == TIMESTAMP_AT_LAST) && !pass->idle) {
		add_timestamp(pass, timestamp, position, position);
		return;
	}
	if (last && last->position == position) {
		join_group(last, timestamp);
		return;
	}
	overtaken = pass->request.held_bits ? branches_overtaken(pass, timestamp) : 0;
	due = max(branches + 1 + overtaken, last ? last->due : 0);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&bounder->groups) = (struct timestamp_group){
		.first = timestamp,
		.last = timestamp,
		.nr_periodic = timestamp->kind == TIMESTAMP_PERIODIC,
		.woke = timestamp->kind == TIMESTAMP_AFTER_SLEEP,
		.may_overtake = overtaken,
		.position = position,
		.due = due,
	};
}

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

/* The number of branch bits and trace events in the segment before @timestamp. */
static __always_inline u64 branches_before(const struct timestamp *timestamp)
{
	return ((u64)timestamp->at + TIMESTAMP_IS_LATE) / BIT_WIDTH + timestamp->trace_event;
}

/* A place in a range of path references. */
struct path_ref_place {
	const u32 *path_ref;
	u64 position;
	u64 branches; /* bits and trace events of the segment */
	u32 trace_event;
};

/* Moves @place to @path_ref. @totals is the sum of the path summaries in between. */
static __always_inline void move_place(struct path_ref_place *place, const u32 *path_ref,
				       u64 totals)
{
	place->path_ref = path_ref;
	place->position += (u32)totals;
	place->trace_event += (u16)(totals >> SUMMARY_TRACE_EVENTS_SHIFT);
	place->branches += totals >> SUMMARY_BRANCHES_SHIFT;
}

/*
 * Advances to the path reference in which the branch count reaches @branches, and returns its
 * summary; or advances to @end, and returns NULL. This loop also brings the summaries into the
 * CPU's cache for the view.
 */
static __always_inline const struct path_summary *
skip_path_refs(struct pass *pass, struct path_ref_place *place, const u32 *end, u64 branches)
{
	struct time_bounder *bounder = pass->bounder;
	const u32 *by_ref = bounder->summaries->by_ref, *path_ref = place->path_ref;
	const char *memory = bounder->summaries->memory;

	for (;;) {
		u64 left = min(branches - place->branches, (u64)MAX_SKIPPED_BRANCHES);
		u64 limit = (left << SUMMARY_BRANCHES_SHIFT) - 1, room = limit, totals;
		const struct path_summary *summary;

		for (; likely(path_ref < end); path_ref++)
			if (__builtin_sub_overflow(room, *(const u64 *)(memory + by_ref[*path_ref]),
						   &room))
				break;
		summary = path_ref < end ? (const void *)(memory + by_ref[*path_ref]) : NULL;
		totals = limit - room - (summary ? summary->totals : 0);
		move_place(place, path_ref, totals);
		if (!summary)
			return NULL;
		if (unlikely(!summary_instructions(summary)))
			summaries_learn(bounder->summaries, bounder->functions, bounder->flow,
					*path_ref, pass->request.batch->rules);
		else if (likely(left < MAX_SKIPPED_BRANCHES))
			return summary;
	}
}

static __always_inline void pass_in_path_ref(struct pass *pass, u64 position, u64 branches,
					     u32 trace_event)
{
	for (; branches_before(pass->timestamp) <= branches; pass->timestamp++) {
		if (pass->has_distances)
			add_timestamp(pass, pass->timestamp, position, position);
		else if (pass->timestamp->trace_event >= trace_event)
			open_group(pass, pass->timestamp, position, branches);
	}
}

/* Rebases the branch count, and with it the open groups, to @branches. */
static void recount(struct pass *pass, u64 branches)
{
	vec_for_each(group, &pass->bounder->groups)
		group->due += branches - pass->branches;
	pass->branches = branches;
}

/*
 * The next few functions are fast paths for the commonest timestamps, those with branches between
 * them, which need no groups. They stop wherever pass_path_refs() is needed.
 */
static __always_inline bool pass_periodic(struct pass *pass, struct path_ref_place *place,
					  const u32 *end, const struct timestamp *timestamp,
					  u64 branches)
{
	const struct path_summary *summary = skip_path_refs(pass, place, end, branches);
	u64 index = branches - place->branches - 1, first;

	if (!summary ||
	    timestamp->trace_event < place->trace_event + (index == summary->trace_event_branch))
		return false;
	first = place->position + summary->ends[index++] + 1;
	if (index == summary->totals >> SUMMARY_BRANCHES_SHIFT) {
		struct path_ref_place ahead = *place;

		summary = skip_path_refs(pass, &ahead, end, branches + 1);
		if (!summary)
			return false;
		*place = ahead;
		index = 0;
	}
	add_timestamp(pass, timestamp, first, place->position + summary->ends[index]);
	return true;
}

static __attribute__((noinline)) void
pass_periodic_timestamps(struct pass *pass, struct path_ref_place *at, const u32 *end)
{
	const struct timestamp *timestamp = pass->timestamp;
	struct path_ref_place place = *at;

	for (; timestamp->at != U32_MAX && timestamp->kind == TIMESTAMP_PERIODIC; timestamp++) {
		u64 branches = branches_before(timestamp);

		if (branches_before(timestamp + 1) <= branches ||
		    !pass_periodic(pass, &place, end, timestamp, branches))
			break;
	}
	pass->timestamp = timestamp;
	*at = place;
}

/*
 * Handles timestamps that each belong to one branch: the previous one in a distance-based segment,
 * or else the next. There is about one for each path reference, so the totals stay packed in one
 * word until the end.
 */
static __always_inline void pass_exact_timestamps(struct pass *pass, struct path_ref_place *place,
						  const u32 *end, bool has_distances)
{
	struct time_bounder *bounder = pass->bounder;
	const u32 *by_ref = bounder->summaries->by_ref, *path_ref = place->path_ref;
	const char *memory = bounder->summaries->memory;
	const struct path_ref_place start = *place;
	const struct timestamp *timestamp = pass->timestamp;
	u64 before = branches_before(timestamp), after, passed = 0;
	u64 ticks = pass->ticks, cycles = pass->cycles;
	struct time_bound *bound;

	/* Each timestamp has its own branch, which limits their number. */
	vec_reserve(&bounder->bounds, bounder->bounds.count + MAX_SKIPPED_BRANCHES);
	bound = bounder->bounds.items + bounder->bounds.count;
	for (; timestamp->at != U32_MAX; timestamp++, before = after) {
		u64 index = before - has_distances - start.branches, totals = passed, position;
		const struct path_summary *summary = NULL;
		const u32 *ahead = path_ref;

		after = branches_before(timestamp + 1);
		if (after <= before || index >= MAX_SKIPPED_BRANCHES ||
		    (has_distances ? timestamp->kind == TIMESTAMP_PERIODIC :
				     timestamp->kind != TIMESTAMP_AT_NEXT))
			break;
		for (index -= totals >> SUMMARY_BRANCHES_SHIFT; ahead < end; ahead++) {
			summary = (const void *)(memory + by_ref[*ahead]);
			if (index < summary->totals >> SUMMARY_BRANCHES_SHIFT)
				break;
			index -= summary->totals >> SUMMARY_BRANCHES_SHIFT;
			totals += summary->totals;
		}
		if (ahead >= end || !summary_instructions(summary) ||
		    (!has_distances &&
		     timestamp->trace_event <
			     start.trace_event + (u16)(totals >> SUMMARY_TRACE_EVENTS_SHIFT)))
			break;
		path_ref = ahead;
		passed = totals;
		position = start.position + (u32)totals + summary->ends[index];
		ticks = max(ticks, timestamp->ticks);
		cycles = max(cycles, pass->request.earlier_cycles + timestamp->cycles);
		*bound++ = (struct time_bound){ position, position, ticks, cycles,
						.kind = BOUND_TIMESTAMP };
	}
	bounder->bounds.count = bound - bounder->bounds.items;
	pass->timestamp = timestamp;
	pass->ticks = ticks;
	pass->cycles = cycles;
	move_place(place, path_ref, passed);
}

static __attribute__((noinline)) void
pass_lone_timestamps(struct pass *pass, struct path_ref_place *place, const u32 *end)
{
	if (pass->timestamp->kind == TIMESTAMP_PERIODIC)
		pass_periodic_timestamps(pass, place, end);
	else if (pass->has_distances)
		pass_exact_timestamps(pass, place, end, true);
	else
		pass_exact_timestamps(pass, place, end, false);
}

static void pass_path_refs(struct pass *pass, struct path_ref_range range)
{
	const u32 *path_refs = pass->request.batch->lanes[range.lane].path_refs.items;
	struct path_ref_place place = { path_refs + range.first, pass->position,
					range.at / BIT_WIDTH + (u64)range.trace_event,
					range.trace_event };

	pass->idle = false;
	recount(pass, place.branches);
	pass_in_path_ref(pass, place.position, place.branches, place.trace_event);
	for (;;) {
		u64 due = next_due(pass), next, index, position;
		const struct path_summary *summary;

		if (due == U64_MAX && !pass->request.held_bits)
			pass_lone_timestamps(pass, &place, path_refs + range.end);
		next = min(due, branches_before(pass->timestamp));
		summary = skip_path_refs(pass, &place, path_refs + range.end, next);
		if (!summary)
			break;
		index = next - place.branches - 1;
		position = place.position + summary->ends[index];
		if (due == next)
			close_group(pass, position, AT_BRANCH);
		/* Only a path reference's last branch takes a trace event. */
		pass_in_path_ref(pass, position, next,
				 place.trace_event + (index == summary->trace_event_branch));
	}
	pass->position = place.position;
	pass->branches = place.branches;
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
	const struct moment *now = pass->request.now;
	struct time_bounder *bounder = pass->bounder;

	for (size_t i = 1; i < bounder->bounds.count; i++) {
		const struct time_bound *bound = &bounder->bounds.items[i];
		u64 spacing;

		if (bound->kind != BOUND_TIMESTAMP || bound[-1].kind != BOUND_TIMESTAMP)
			continue;
		spacing = stream_time_of(now, bound->ticks) - stream_time_of(now, bound[-1].ticks);
		if (spacing)
			bounder->spacing.by_log2[63 - __builtin_clzll(spacing)]++;
	}
}

/*
 * Only the clocks are carried past a sync point, so the result does not depend on how the
 * trace is cut into chunks. After a sync point without a timestamp, the time is unknown until
 * the next timestamp.
 */
static void end_interval(struct pass *pass, bool extrapolate)
{
	struct time_bounder *bounder = pass->bounder;
	bool is_dated = pass->has_distances ||
			(bounder->groups.count &&
			 vec_last(&bounder->groups)->last->kind == TIMESTAMP_AT_NEXT);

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
	if ((bounder->needs_spacing || !pass->request.chunk->as_path_refs) &&
	    pass->request.batch->timed)
		count_spacings(pass);
	bounder->bounds.count = 0;
	pass->has_waits = pass->idle = false;
	if (is_dated)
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
		end_interval(pass, false);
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
		.blocks = bounder->flow->graph.blocks,
		.has_distances = rule_facts[batch->rules].has_distances,
		.timestamp = batch->timestamps.items,
		.ticks = request->now->ticks,
		.cycles = request->now->cycles,
	};

	time_curve_begin(curve, request->now);
	/* An interval may have no bounds, and C allows no arithmetic on a null pointer. */
	vec_reserve(&bounder->bounds, 1);
	bounder->bounds.count = 0;
	curve->event_positions.count = 0;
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
