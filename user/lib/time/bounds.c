// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A traced branch is one that takes a bit or a cue. A timestamp has its place among those, so it
 * came after one of them and no later than the next. Steps and strides must give the same bounds.
 */
#include "lib/time/bounds.h"

/* So many traced branches are summed at once at most, which keeps the totals of routes apart. */
#define MAX_SKIPPED_BRANCHES 16384
/* No processor is known to hold back more. */
#define MAX_DEFERRED_TARGETS 4
/* Fewer might all be stalls. */
#define MIN_SPACINGS 16

struct pass {
	struct time_bounder *bounder;
	struct time_request request;
	struct time_curve *curve;
	const struct block *blocks;
	bool measured;
	const struct stamp *stamp; /* the first that has not been passed */
	size_t first_group;	   /* that is open */
	u64 position;
	u64 branches; /* traced ones so far */
	/* The latest so far. */
	u64 ticks;
	u64 cycles;
	bool idle; /* tracing is off, or the flow is lost */
	bool has_waits;
};

/* What tells that a group of timestamps has come. */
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
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
		*vec_push(&bounder->bounds) =
			(struct time_bound){ position, position, .kind = kind };
}

static __always_inline void add_timestamp(struct pass *pass, const struct stamp *stamp, u64 first,
					  u64 last)
{
	pass->ticks = max(pass->ticks, stamp->ticks);
	pass->cycles = max(pass->cycles, pass->request.earlier_cycles + stamp->cycles);
	*vec_push(&pass->bounder->bounds) =
		(struct time_bound){ first, last, pass->ticks, pass->cycles,
				     .kind = BOUND_TIMESTAMP };
}

static void add_idle_group(struct pass *pass, const struct stamp_group *group, u64 position)
{
	add_wait(pass, BOUND_WAIT, position);
	add_timestamp(pass, group->first, position, position);
	if (group->last != group->first) {
		add_wait(pass, BOUND_WAIT, position);
		add_timestamp(pass, group->last, position, position);
	}
}

/* Of N timestamps at even distances, the first came in the first Nth of the code, and so on. */
static __always_inline void add_running_group(struct pass *pass, const struct stamp_group *group,
					      u64 position, bool is_exact)
{
	u64 first = min(group->position + 1, position);

	if (unlikely(group->last != group->first)) {
		u64 part = (position - group->position) / max(group->nr_periodic, 1U);

		add_timestamp(pass, group->first, group->position, group->position + part);
		vec_last(&pass->bounder->bounds)->opens_pair =
			!group->may_overtake && group->first->kind == STAMP_PERIODIC &&
			group->last->kind == STAMP_PERIODIC;
		first = position - part;
	}
	add_timestamp(pass, group->last, is_exact ? position : first, position);
}

/* The oldest open group came no later than @position. */
static __always_inline void close_group(struct pass *pass, u64 position, enum group_end end)
{
	struct time_bounder *bounder = pass->bounder;
	const struct stamp_group *group = &bounder->groups.items[pass->first_group++];

	/* The branch itself ran after the sleep, and may lead to another function. */
	if (unlikely(group->woke || end == WHILE_IDLE))
		add_idle_group(pass, group, position - (end == AT_BRANCH));
	else
		add_running_group(pass, group, position,
				  group->last->kind == STAMP_AT_NEXT &&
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

static void join_group(struct stamp_group *group, const struct stamp *stamp)
{
	/* A count of cycles is the time of the timing packet that follows it. */
	bool replaces = group->last->kind == STAMP_AT_NEXT && stamp->cycles &&
			stamp->cycles == group->last->cycles;

	if (replaces && group->last == group->first)
		group->first = stamp;
	group->nr_periodic += stamp->kind == STAMP_PERIODIC;
	group->last = stamp;
	group->woke |= stamp->kind == STAMP_AFTER_SLEEP;
}

/* How many branches that ran before @stamp may follow it in the trace. A target sends all bits. */
static u32 branches_overtaken(const struct pass *pass, const struct stamp *stamp)
{
	const struct cue *first = &pass->request.batch->cues.items[stamp->cue], *cue = first;
	u32 bits = (first->at - stamp->at) / BIT_WIDTH;

	/* Targets at the end of the next full packet of bits may have been deferred past it. */
	if (!bits || bits > pass->request.held_bits + 1)
		return min(bits, pass->request.held_bits);
	while (is_target(cue) && cue[1].at == cue->at && cue - first < MAX_DEFERRED_TARGETS)
		cue++;
	return bits + (cue - first);
}

/* @stamp comes after so many traced @branches, the last of which ended at @position. */
static void open_group(struct pass *pass, const struct stamp *stamp, u64 position, u64 branches)
{
	struct time_bounder *bounder = pass->bounder;
	struct stamp_group *last = bounder->groups.count ? vec_last(&bounder->groups) : NULL;
	u32 overtaken;
	u64 due;

	if (unlikely(stamp->kind == STAMP_AT_LAST) && !pass->idle) {
		add_timestamp(pass, stamp, position, position);
		return;
	}
	if (last && last->position == position) {
		join_group(last, stamp);
		return;
	}
	overtaken = pass->request.held_bits ? branches_overtaken(pass, stamp) : 0;
	due = max(branches + 1 + overtaken, last ? last->due : 0);
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&bounder->groups) = (struct stamp_group){
		.first = stamp,
		.last = stamp,
		.nr_periodic = stamp->kind == STAMP_PERIODIC,
		.woke = stamp->kind == STAMP_AFTER_SLEEP,
		.may_overtake = overtaken,
		.position = position,
		.due = due,
	};
}

/*
 * Passes the timestamps before @end, with @cue the next to be taken. One that came before an earlier
 * cue lies in a gap, or else dates a target that was deferred, and then has no place in the flow.
 */
static void pass_stamps(struct pass *pass, const struct stamp *end, u32 cue)
{
	bool in_gap = false;

	for (; pass->stamp < end && pass->stamp->cue < cue; pass->stamp++) {
		if (pass->idle || pass->measured)
			open_group(pass, pass->stamp, pass->position, pass->branches);
		in_gap = pass->idle;
	}
	if (in_gap)
		close_groups(pass, WHILE_IDLE);
	if (in_gap && !pass->measured)
		add_wait(pass, BOUND_POSSIBLE_WAIT, pass->position);
	for (; pass->stamp < end; pass->stamp++)
		open_group(pass, pass->stamp, pass->position, pass->branches);
}

/* Timestamps that were due came while the CPU slept, unless one dates the branch that follows. */
static void take_halt(struct pass *pass)
{
	const struct time_bounder *bounder = pass->bounder;
	const struct stamp_group *group = bounder->groups.count ? vec_last(&bounder->groups) : NULL;

	if (group && (group->first != group->last || group->last->kind != STAMP_AT_NEXT ||
		      bounder->groups.count > pass->first_group + 1))
		close_groups(pass, WHILE_IDLE);
	add_wait(pass, BOUND_WAIT, pass->position);
}

/* Passes steps for as long as a group is open, and returns the first other. */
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
		/* In a measured segment, the walker lists a time just before the block that it dates. */
		pass->branches += pass->measured || needs_trace(block->kind);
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
 * Saves making a group for the commonest @time in a trace with cycle counts: one timestamp, which
 * dates a branch before the next event. Passes the steps up to and with that, or else returns NULL.
 */
static __always_inline const struct step *pass_dated_branch(struct pass *pass,
							    const struct flow_event *time)
{
	const struct flow_batch *batch = pass->request.batch;
	const struct stamp *stamp = pass->stamp;
	const struct step *step = batch->steps.items + time->step;
	u64 position = pass->position;

	if (stamp->kind != STAMP_AT_NEXT ||
	    stamp + 1 != batch->stamps.items + time->time.nr_stamps ||
	    (stamp->cue < time->time.cue && !pass->measured) || pass->idle ||
	    pass->request.held_bits || pass->bounder->groups.count ||
	    time == vec_last(&batch->events))
		return NULL;
	while (step < batch->steps.items + time[1].step) {
		const struct block *block = &pass->blocks[step++->block];

		position += block->nr_instructions;
		if (unlikely(block->halts))
			break;
		if (pass->measured || needs_trace(block->kind)) {
			add_timestamp(pass, pass->stamp++, position, position);
			pass->position = position;
			return step;
		}
	}
	return NULL;
}

/* How many bits and cues of the segment come before the position that @stamp is known by. */
static __always_inline u64 branches_before(const struct stamp *stamp)
{
	return ((u64)stamp->at + STAMP_IS_LATE) / BIT_WIDTH + stamp->cue;
}

/* A place in a range of strides. */
struct stride_place {
	const u32 *stride;
	u64 position;
	u64 branches; /* bits and cues of the segment */
	u32 cue;
};

/* The routes on the way to @stride have these @totals. */
static __always_inline void move_place(struct stride_place *place, const u32 *stride, u64 totals)
{
	place->stride = stride;
	place->position += (u32)totals;
	place->cue += (u16)(totals >> ROUTE_CUES_SHIFT);
	place->branches += totals >> ROUTE_BRANCHES_SHIFT;
}

/*
 * Moves on to the stride with the branch that makes @branches, and returns its route; or to @end,
 * and returns NULL. This loop also brings the routes into the cache for the view.
 */
static __always_inline const struct route *
skip_strides(struct pass *pass, struct stride_place *place, const u32 *end, u64 branches)
{
	struct time_bounder *bounder = pass->bounder;
	const u32 *by_stride = bounder->routes->by_stride, *stride = place->stride;
	const char *memory = bounder->routes->memory;

	for (;;) {
		u64 left = min(branches - place->branches, (u64)MAX_SKIPPED_BRANCHES);
		u64 limit = (left << ROUTE_BRANCHES_SHIFT) - 1, room = limit, totals;
		const struct route *route;

		for (; likely(stride < end); stride++)
			if (__builtin_sub_overflow(
				    room, *(const u64 *)(memory + by_stride[*stride]), &room))
				break;
		route = stride < end ? (const void *)(memory + by_stride[*stride]) : NULL;
		totals = limit - room - (route ? route->totals : 0);
		move_place(place, stride, totals);
		if (!route)
			return NULL;
		if (unlikely(!route_instructions(route)))
			routes_learn(bounder->routes, bounder->functions, bounder->flow, *stride,
				     pass->measured);
		else if (likely(left < MAX_SKIPPED_BRANCHES))
			return route;
	}
}

static __always_inline void pass_in_stride(struct pass *pass, u64 position, u64 branches, u32 cue)
{
	for (; branches_before(pass->stamp) <= branches; pass->stamp++) {
		if (pass->measured)
			add_timestamp(pass, pass->stamp, position, position);
		else if (pass->stamp->cue >= cue)
			open_group(pass, pass->stamp, position, branches);
	}
}

/* Makes the open groups count from @branches. */
static void recount(struct pass *pass, u64 branches)
{
	vec_for_each(group, &pass->bounder->groups)
		group->due += branches - pass->branches;
	pass->branches = branches;
}

/*
 * The next few take the commonest timestamps, those with branches between them, without making
 * groups. They only save time, and fail where pass_strides() is needed.
 */
static __always_inline bool pass_periodic(struct pass *pass, struct stride_place *place,
					  const u32 *end, const struct stamp *stamp, u64 branches)
{
	const struct route *route = skip_strides(pass, place, end, branches);
	u64 index = branches - place->branches - 1, first;

	if (!route || stamp->cue < place->cue + (index == route->cue_branch))
		return false;
	first = place->position + route->ends[index++] + 1;
	if (index == route->totals >> ROUTE_BRANCHES_SHIFT) {
		struct stride_place ahead = *place;

		route = skip_strides(pass, &ahead, end, branches + 1);
		if (!route)
			return false;
		*place = ahead;
		index = 0;
	}
	add_timestamp(pass, stamp, first, place->position + route->ends[index]);
	return true;
}

static __attribute__((noinline)) void pass_periodic_stamps(struct pass *pass,
							   struct stride_place *at, const u32 *end)
{
	const struct stamp *stamp = pass->stamp;
	struct stride_place place = *at;

	for (; stamp->at != U32_MAX && stamp->kind == STAMP_PERIODIC; stamp++) {
		u64 branches = branches_before(stamp);

		if (branches_before(stamp + 1) <= branches ||
		    !pass_periodic(pass, &place, end, stamp, branches))
			break;
	}
	pass->stamp = stamp;
	*at = place;
}

/*
 * Each of these dates a branch: the one before it in a @measured segment, or else the next. There is
 * about one to a stride, so the strides' totals stay in their one word until the end.
 */
static __always_inline void pass_exact_stamps(struct pass *pass, struct stride_place *place,
					      const u32 *end, bool measured)
{
	struct time_bounder *bounder = pass->bounder;
	const u32 *by_stride = bounder->routes->by_stride, *stride = place->stride;
	const char *memory = bounder->routes->memory;
	const struct stride_place start = *place;
	const struct stamp *stamp = pass->stamp;
	u64 before = branches_before(stamp), after, passed = 0;
	u64 ticks = pass->ticks, cycles = pass->cycles;
	struct time_bound *bound;

	/* Each has a branch of its own. */
	vec_reserve(&bounder->bounds, bounder->bounds.count + MAX_SKIPPED_BRANCHES);
	bound = bounder->bounds.items + bounder->bounds.count;
	for (; stamp->at != U32_MAX; stamp++, before = after) {
		u64 index = before - measured - start.branches, totals = passed, position;
		const struct route *route = NULL;
		const u32 *ahead = stride;

		after = branches_before(stamp + 1);
		if (after <= before || index >= MAX_SKIPPED_BRANCHES ||
		    (measured ? stamp->kind == STAMP_PERIODIC : stamp->kind != STAMP_AT_NEXT))
			break;
		for (index -= totals >> ROUTE_BRANCHES_SHIFT; ahead < end; ahead++) {
			route = (const void *)(memory + by_stride[*ahead]);
			if (index < route->totals >> ROUTE_BRANCHES_SHIFT)
				break;
			index -= route->totals >> ROUTE_BRANCHES_SHIFT;
			totals += route->totals;
		}
		if (ahead >= end || !route_instructions(route) ||
		    (!measured && stamp->cue < start.cue + (u16)(totals >> ROUTE_CUES_SHIFT)))
			break;
		stride = ahead;
		passed = totals;
		position = start.position + (u32)totals + route->ends[index];
		ticks = max(ticks, stamp->ticks);
		cycles = max(cycles, pass->request.earlier_cycles + stamp->cycles);
		*bound++ = (struct time_bound){ position, position, ticks, cycles,
						.kind = BOUND_TIMESTAMP };
	}
	bounder->bounds.count = bound - bounder->bounds.items;
	pass->stamp = stamp;
	pass->ticks = ticks;
	pass->cycles = cycles;
	move_place(place, stride, passed);
}

static __attribute__((noinline)) void pass_lone_stamps(struct pass *pass,
						       struct stride_place *place, const u32 *end)
{
	if (pass->stamp->kind == STAMP_PERIODIC)
		pass_periodic_stamps(pass, place, end);
	else if (pass->measured)
		pass_exact_stamps(pass, place, end, true);
	else
		pass_exact_stamps(pass, place, end, false);
}

static void pass_strides(struct pass *pass, struct stride_range range)
{
	const u32 *strides = pass->request.batch->lanes[range.lane].strides.items;
	struct stride_place place = { strides + range.first, pass->position,
				      range.at / BIT_WIDTH + (u64)range.cue, range.cue };

	pass->idle = false;
	recount(pass, place.branches);
	pass_in_stride(pass, place.position, place.branches, place.cue);
	for (;;) {
		u64 due = next_due(pass), next, index, position;
		const struct route *route;

		if (due == U64_MAX && !pass->request.held_bits)
			pass_lone_stamps(pass, &place, strides + range.end);
		next = min(due, branches_before(pass->stamp));
		route = skip_strides(pass, &place, strides + range.end, next);
		if (!route)
			break;
		index = next - place.branches - 1;
		position = place.position + route->ends[index];
		if (due == next)
			close_group(pass, position, AT_BRANCH);
		/* Only a stride's last branch takes a cue. */
		pass_in_stride(pass, position, next, place.cue + (index == route->cue_branch));
	}
	pass->position = place.position;
	pass->branches = place.branches;
}

/* Tracing may have stayed off for a while after the last timestamp, unless that dates its return. */
static void take_enable(struct pass *pass)
{
	const struct time_bounder *bounder = pass->bounder;
	const struct stamp *last = bounder->groups.count ? vec_last(&bounder->groups)->last : NULL;

	close_groups(pass, WHILE_IDLE);
	if (last && last->kind == STAMP_PERIODIC)
		add_wait(pass, BOUND_WAIT, pass->position);
	else if (!pass->measured && (!last || last->kind != STAMP_AT_NEXT))
		add_wait(pass, BOUND_POSSIBLE_WAIT, pass->position);
	pass->idle = false;
}

/* Under a threshold, some timestamps come without their cycles. They get them from those around. */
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
 * Nothing but the clocks is carried past a sync point, so the result does not depend on the chunks.
 * After one without a timestamp, the time is unknown until the next.
 */
static void end_interval(struct pass *pass, bool extrapolate)
{
	struct time_bounder *bounder = pass->bounder;
	bool is_dated = pass->measured || (bounder->groups.count &&
					   vec_last(&bounder->groups)->last->kind == STAMP_AT_NEXT);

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
	if (!pass->request.chunk->in_strides && pass->request.batch->timed)
		count_spacings(pass);
	bounder->bounds.count = 0;
	pass->has_waits = pass->idle = false;
	if (is_dated)
		add_timestamp(pass, &(struct stamp){}, pass->position, pass->position);
	else
		add_wait(pass, BOUND_WAIT, pass->position);
}

/* Its time is exact. One that comes after the last timestamp may be any time later. */
static void take_ftrace(struct pass *pass, const struct flow_event *time)
{
	close_groups(pass, AT_EVENT);
	if (pass->idle || pass->stamp->at == U32_MAX)
		add_wait(pass, BOUND_WAIT, pass->position);
	add_timestamp(pass, &(struct stamp){ .ticks = time->time.ticks }, pass->position,
		      pass->position);
}

static void take_event(struct pass *pass, const struct flow_event *event)
{
	const struct time_bounder *bounder = pass->bounder;

	switch (event->kind) {
	case FLOW_TIME:
		pass_stamps(pass, pass->request.batch->stamps.items + event->time.nr_stamps,
			    event->time.cue);
		break;
	case FLOW_SCENE:
		break;
	case FLOW_SYNC:
		end_interval(pass, false);
		break;
	case FLOW_STRIDES:
		pass_strides(pass, event->strides);
		break;
	case FLOW_ENABLE:
		take_enable(pass);
		break;
	case FLOW_INTERRUPT:
		close_groups(pass, AT_EVENT);
		break;
	case FLOW_DISABLE:
	case FLOW_GAP:
		/* What is lost may have begun before the timestamps that lead up to a gap. */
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
		.measured = batch->measured,
		.stamp = batch->stamps.items,
		.ticks = request->now->ticks,
		.cycles = request->now->cycles,
	};

	time_curve_begin(curve, request->now);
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
	pass_stamps(&pass, vec_last(&batch->stamps), batch->cues.count - 1);
	end_interval(&pass, batch->timed && !batch->measured &&
				    chunk->until == chunk->span.stream->bytes.size);
}

void time_bounder_free(struct time_bounder *bounder)
{
	vec_free(&bounder->bounds);
	vec_free(&bounder->groups);
}

u64 stamp_spacing_median(const struct stamp_spacing *spacing)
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
