// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast path of bounds.c: finds the bounds of the timestamps that fall among path references. */
#include "lib/time/pass.h"

/* The most traced branches summed at once, so that the packed totals cannot overflow. */
#define MAX_SKIPPED_BRANCHES 16384
#define MAX_SKIPPED_PATHS    (MAX_SKIPPED_BRANCHES / (PATH_BITS + 1))

/* The number of branch bits and trace events in the segment before @timestamp. */
static __always_inline u64 branches_before(const struct timestamp *timestamp)
{
	return ((u64)timestamp->at + TIMESTAMP_IS_LATE) / BIT_WIDTH + timestamp->trace_event;
}

/* A place in a range of path references. */
struct path_ref_place {
	const struct path_ref *ref;
	u64 position;
	u64 branches; /* bits and trace events of the segment */
	u32 trace_event;
};

/* Moves @place on to @ref. */
static __always_inline void move_place(struct path_ref_place *place, const struct path_ref *ref)
{
	u64 totals = ref->before - place->ref->before;

	place->ref = ref;
	place->position += (u32)totals;
	place->trace_event += (u16)(totals >> TOTALS_TRACE_EVENTS_SHIFT);
	place->branches += totals >> TOTALS_BRANCHES_SHIFT;
}

/*
 * Advances to the path reference in which the branch count reaches @branches, or else to @end.
 * Returns whether there is one.
 */
static __always_inline bool skip_path_refs(struct path_ref_place *place, const struct path_ref *end,
					   u64 branches)
{
	for (;;) {
		u64 left = min(branches - place->branches, (u64)MAX_SKIPPED_BRANCHES);
		const struct path_ref *ref = place->ref;
		u64 limit = ref->before + (left << TOTALS_BRANCHES_SHIFT);

		while (likely(ref < end) && (s64)(ref[1].before - limit) < 0)
			ref++;
		move_place(place, ref);
		if (likely(ref == end || left < MAX_SKIPPED_BRANCHES))
			return ref < end;
	}
}

/* The position after the branch that brings the count to @branches, within @place's path. */
static __always_inline u64 position_after(const struct pass *pass,
					  const struct path_ref_place *place, u64 branches)
{
	return place->position + summary_of(pass->request.summaries, place->ref)
					 ->ends[branches - place->branches - 1];
}

/* The index of the next trace event there. Only a path's last branch can take one. */
static __always_inline u32 trace_event_after(const struct path_ref_place *place, u64 branches)
{
	struct path_ref_place after = *place;

	move_place(&after, place->ref + 1);
	return branches == after.branches ? after.trace_event : place->trace_event;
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

static __always_inline bool is_below(const struct path_ref *ref, u64 limit)
{
	return (s64)(ref->before - limit) < 0;
}

/* Takes up to 7 steps of @stride. Its loads do not depend on each other, and it has no branch. */
static __always_inline const struct path_ref *stride_below(const struct path_ref *ref, u64 limit,
							   size_t stride)
{
	size_t steps = 0;

#pragma GCC unroll 7
	for (size_t i = 1; i < 8; i++)
		steps += is_below(ref + i * stride, limit);
	return ref + steps * stride;
}

/* The last from @ref on whose totals are below @limit. Those of @end must not be. */
static __always_inline const struct path_ref *last_below(const struct path_ref *ref,
							 const struct path_ref *end, u64 limit)
{
	if (likely(end - ref >= 64))
		ref = stride_below(ref, limit, 8);
	if (likely(end - ref >= 8))
		ref = stride_below(ref, limit, 1);
	while (unlikely(is_below(ref + 1, limit)))
		ref++;
	return ref;
}

/*
 * The next few functions are fast paths for the commonest timestamps, those with branches between
 * them, which need no groups. They stop wherever pass_path_refs() is needed.
 */
static __attribute__((noinline)) void
pass_periodic_timestamps(struct pass *pass, struct path_ref_place *at, const struct path_ref *end)
{
	const struct timestamp *timestamp = pass->timestamp;
	const struct path_ref_place start = *at;
	const struct path_ref *ref = start.ref;
	u64 branches = branches_before(timestamp), after;
	struct path_ref_place last = start;

	end = ref + min(end - ref, (long)MAX_SKIPPED_PATHS);
	move_place(&last, end);
	for (; branches < last.branches && timestamp->kind == TIMESTAMP_PERIODIC;
	     timestamp++, branches = after) {
		u64 limit =
			start.ref->before + ((branches - start.branches) << TOTALS_BRANCHES_SHIFT);
		const struct path_ref *found = last_below(ref, end, limit), *next;
		struct path_ref_place place = start, ahead = start;

		/* The next branch is in the same path or else, as a rule, in the one after it. */
		limit += BIT(TOTALS_BRANCHES_SHIFT);
		next = found + is_below(found + 1, limit);
		move_place(&place, found);
		move_place(&ahead, next);
		after = branches_before(timestamp + 1);
		if (unlikely(after <= branches || is_below(next + 1, limit) ||
			     timestamp->trace_event < ahead.trace_event))
			break;
		add_timestamp(pass, timestamp, position_after(pass, &place, branches) + 1,
			      position_after(pass, &ahead, branches + 1));
		ref = next;
	}
	pass->timestamp = timestamp;
	move_place(at, ref);
}

/*
 * Handles timestamps that each belong to one branch: the previous one in a distance-based segment,
 * or else the next. There is about one for each path reference.
 */
static __always_inline void pass_exact_timestamps(struct pass *pass, struct path_ref_place *at,
						  const struct path_ref *end, bool has_distances)
{
	const struct timestamp *timestamp = pass->timestamp;
	u64 before = branches_before(timestamp), after;
	struct path_ref_place place = *at;

	for (; timestamp->at != U32_MAX; timestamp++, before = after) {
		u64 branches = before + !has_distances, position;
		struct path_ref_place ahead = place;

		after = branches_before(timestamp + 1);
		if (after <= before || branches <= place.branches ||
		    (has_distances ? timestamp->kind == TIMESTAMP_PERIODIC :
				     timestamp->kind != TIMESTAMP_AT_NEXT) ||
		    !skip_path_refs(&ahead, end, branches) ||
		    (!has_distances && timestamp->trace_event < ahead.trace_event))
			break;
		place = ahead;
		position = position_after(pass, &place, branches);
		add_timestamp(pass, timestamp, position, position);
	}
	pass->timestamp = timestamp;
	*at = place;
}

static __attribute__((noinline)) void
pass_lone_timestamps(struct pass *pass, struct path_ref_place *place, const struct path_ref *end)
{
	if (pass->timestamp->kind == TIMESTAMP_PERIODIC)
		pass_periodic_timestamps(pass, place, end);
	else if (pass->has_distances)
		pass_exact_timestamps(pass, place, end, true);
	else
		pass_exact_timestamps(pass, place, end, false);
}

void pass_path_refs(struct pass *pass, struct path_ref_range range)
{
	const struct path_ref *first = pass->request.refs + range.index;
	const struct path_ref *end = first + range_length(&range);
	struct path_ref_place place = { first, pass->position,
					range.at / BIT_WIDTH + (u64)range.trace_event,
					range.trace_event };

	pass->idle = false;
	recount(pass, place.branches);
	pass_in_path_ref(pass, place.position, place.branches, place.trace_event);
	for (;;) {
		u64 due = next_due(pass), next, position;

		if (due == U64_MAX && !pass->request.held_bits)
			pass_lone_timestamps(pass, &place, end);
		next = min(due, branches_before(pass->timestamp));
		if (!skip_path_refs(&place, end, next))
			break;
		position = position_after(pass, &place, next);
		if (due == next)
			close_group(pass, position, AT_BRANCH);
		pass_in_path_ref(pass, position, next, trace_event_after(&place, next));
	}
	pass->position = place.position;
	pass->branches = place.branches;
}
