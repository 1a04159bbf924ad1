// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A timestamp seldom says exactly at which instruction it occurred. So a line is extended for as
 * long as some slope passes within the bounds of all its timestamps, and bends only when none does.
 * Code that runs at an even speed thus gets even times, however its branches fall among the
 * timestamps. Speeds are in instructions per tick.
 */
#include "lib/time/curve.h"

/* The default speed: one instruction per tick, which is exactly the emulator's speed. */
#define USUAL_SPEED 1.0

struct fitter {
	struct time_curve *curve;
	struct time_point from; /* the curve's last */
	double speed;		/* of the whole interval */
	double flowing_speed; /* the same without its stalls, for code that no timestamp follows */
	bool is_uneven;	      /* a line has had to bend */
	/* The last timestamp that the line from @from fits, if any, and its range of speeds. */
	const struct time_bound *passed;
	double slowest;
	double fastest;
};

static double within(double value, double low, double high)
{
	value = value > low ? value : low;
	return value < high ? value : high;
}

/* Converts through s64, because that takes a single instruction. */
static double difference(u64 a, u64 b)
{
	return (double)(s64)(a - b);
}

static bool is_timestamp(const struct time_bound *bound)
{
	return bound->kind == BOUND_TIMESTAMP;
}

/* The speed nearest to USUAL_SPEED that fits the timestamps of the stretches between waits. */
static double mean_speed(const struct time_interval *interval, bool with_stalls)
{
	const struct time_bound *end = interval->bounds + interval->count;
	double ticks = 0, fewest = 0, most = 0;

	for (const struct time_bound *first = interval->bounds, *last; first < end;
	     first = last + 1) {
		last = interval->has_waits || !with_stalls ? first : end - 1;
		while (last + 1 < end && is_timestamp(first) && is_timestamp(last + 1) &&
		       (with_stalls || !last->opens_pair))
			last++;
		if (last->ticks <= first->ticks)
			continue;
		ticks += difference(last->ticks, first->ticks);
		fewest += max(difference(last->first, first->last), 0.0);
		most += difference(last->last, first->first);
	}
	return most > 0 ? within(USUAL_SPEED, fewest / ticks, most / ticks) : USUAL_SPEED;
}

static inline void add_point(struct fitter *fitter, struct time_point point)
{
	struct time_curve *curve = fitter->curve;

	if (curve->points.count > 1 && vec_last(&curve->points)[-1].position == point.position)
		curve->points.count--;
	/* Rounding errors must not make a clock go backwards. */
	point.ticks = max(point.ticks, fitter->from.ticks);
	point.cycles = max(point.cycles, fitter->from.cycles);
	*vec_push(&curve->points) = fitter->from = point;
	fitter->passed = NULL;
}

/* The point within @bound, and not before @position, that is nearest to where @speed leads. */
static struct time_point aim(const struct fitter *fitter, const struct time_bound *bound,
			     u64 position, double speed)
{
	u64 first = max(bound->first, position), last = max(bound->last, position);
	double ahead = speed * difference(bound->ticks, fitter->from.ticks) + 0.5;

	ahead = within(ahead, difference(first, fitter->from.position),
		       difference(last, fitter->from.position));
	return (struct time_point){ fitter->from.position + (s64)ahead, bound->ticks,
				    bound->cycles };
}

/* If the speed is uneven, the interval's mean says little, so take the middle of the range. */
static void end_line(struct fitter *fitter)
{
	double speed = fitter->is_uneven ? (fitter->slowest + fitter->fastest) / 2 :
					   within(fitter->speed, fitter->slowest, fitter->fastest);

	if (fitter->passed)
		add_point(fitter, aim(fitter, fitter->passed, fitter->from.position, speed));
}

/* Narrows the line's range of speeds so that it also fits @bound. Fails if no speed does. */
static __always_inline bool draw_through(struct fitter *fitter, const struct time_bound *bound)
{
	double ticks = difference(bound->ticks, fitter->from.ticks);
	double slowest, fastest;

	if (unlikely(ticks <= 0))
		return false;
	slowest = difference(bound->first, fitter->from.position) / ticks;
	fastest = difference(bound->last, fitter->from.position) / ticks;
	if (fitter->passed) {
		slowest = max(slowest, fitter->slowest);
		fastest = min(fastest, fitter->fastest);
	}
	if (slowest > fastest)
		return false;
	fitter->passed = bound;
	fitter->slowest = slowest;
	fitter->fastest = fastest;
	return true;
}

static __always_inline void take_timestamp(struct fitter *fitter, const struct time_bound *bound)
{
	bool is_exact = bound->first == bound->last;

	if (fitter->passed && !draw_through(fitter, bound)) {
		fitter->is_uneven = true;
		end_line(fitter);
	}
	if (is_exact)
		add_point(fitter, (struct time_point){ max(bound->last, fitter->from.position),
						       bound->ticks, bound->cycles });
	else if (!fitter->passed)
		draw_through(fitter, bound);
}

/*
 * With cycle counts, nearly every timestamp is exact and later than the last, so it simply
 * becomes the next point. Adds such timestamps from @bound on, and returns the first other bound.
 * No line may be open.
 */
static const struct time_bound *
take_exact_run(struct fitter *fitter, const struct time_bound *bound, const struct time_bound *end)
{
	struct time_curve *curve = fitter->curve;
	struct time_point from = fitter->from, *point;

	vec_reserve(&curve->points, curve->points.count + (end - bound));
	point = curve->points.items + curve->points.count;
	for (; bound < end && is_timestamp(bound) && !bound->opens_pair &&
	       bound->first == bound->last && bound->last > from.position;
	     bound++)
		*point++ = from = (struct time_point){ bound->last, max(bound->ticks, from.ticks),
						       max(bound->cycles, from.cycles) };
	curve->points.count = point - curve->points.items;
	fitter->from = from;
	return bound;
}

/* The clocks halfway from @bound to its @neighbour, but at most @most / 2 ticks away. */
static struct time_point toward(const struct time_bound *bound, const struct time_bound *neighbour,
				u64 most, u64 position)
{
	double ticks = difference(neighbour->ticks, bound->ticks);
	double distance = ticks < 0 ? -ticks : ticks;
	double part = distance > (double)most ? (double)most / distance / 2 : 0.5;

	return (struct time_point){
		position,
		bound->ticks + (s64)(part * ticks),
		bound->cycles + (s64)(part * difference(neighbour->cycles, bound->cycles)),
	};
}

/*
 * Code that runs for several timestamp periods without a branch is often a stall. On average it
 * began half a period before its first timestamp and ended half a period after its last. Dividing
 * that time by instruction count would wrongly charge it to the fast code around the stall. Needs a
 * timestamp on either side of @pair.
 */
static void take_pair(struct fitter *fitter, const struct time_bound *pair)
{
	u64 ticks = pair[1].ticks - pair[0].ticks;

	end_line(fitter);
	add_point(fitter,
		  toward(&pair[0], &pair[-1], ticks, max(pair[0].first, fitter->from.position)));
	add_point(fitter,
		  toward(&pair[1], &pair[2], ticks, max(pair[1].last, fitter->from.position)));
}

/* @whole * @parts / @all, which is 0 without any parts even if @all is 0. */
static u64 share(u64 whole, u64 parts, u64 all)
{
	return parts ? mul_div(whole, parts, all) : 0;
}

/*
 * Between the last point and @to, the code takes the time that it needs at the interval's speed.
 * The rest goes to the waits, in equal parts, as nothing tells which of them was the long one.
 */
static void take_waits(struct fitter *fitter, const struct time_bound *waits,
		       const struct time_bound *end, struct time_point to)
{
	const struct time_point from = fitter->from;
	u64 instructions = to.position - from.position;
	u64 ticks = to.ticks - from.ticks, cycles = to.cycles - from.cycles;
	double needed = (double)instructions / fitter->flowing_speed + 0.5;
	u64 running = needed < (double)ticks ? (u64)needed : ticks;
	enum bound_kind kind = BOUND_POSSIBLE_WAIT;
	size_t count = 0, passed = 0;

	for (const struct time_bound *wait = waits; wait < end; wait++)
		count += wait->kind == BOUND_WAIT;
	if (count)
		kind = BOUND_WAIT;
	else
		count = end - waits;
	for (const struct time_bound *wait = waits; wait < end; wait++) {
		u64 position = max(wait->first, fitter->from.position);
		u64 ran = share(running, position - from.position, instructions);

		if (wait->kind != kind)
			continue;
		/* Add two points: the wait's beginning and its end. */
		for (size_t waited = passed++; waited <= passed; waited++) {
			u64 elapsed = ran + share(ticks - running, waited, count);

			add_point(fitter, (struct time_point){
						  position, from.ticks + elapsed,
						  from.cycles + share(cycles, elapsed, ticks) });
		}
	}
	add_point(fitter, to);
}

/* After the last timestamp, the clocks run on at the interval's speed, or else stand still. */
static void end_interval(struct fitter *fitter, const struct time_interval *interval)
{
	struct time_point point;
	double needed;

	end_line(fitter);
	point = fitter->from;
	if (point.position >= interval->end)
		return;
	needed = difference(interval->end, point.position) / fitter->flowing_speed;
	if (interval->extrapolate && needed < U32_MAX)
		point.ticks += min((u64)needed, U64_MAX - point.ticks);
	point.position = interval->end;
	add_point(fitter, point);
}

void time_curve_extend(struct time_curve *curve, const struct time_interval *interval)
{
	struct fitter fitter = { curve, .from = *vec_last(&curve->points) };
	const struct time_bound *end = interval->bounds + interval->count;

	fitter.speed = fitter.flowing_speed = mean_speed(interval, true);
	if (interval->has_waits || interval->extrapolate)
		fitter.flowing_speed = mean_speed(interval, false);
	for (const struct time_bound *bound = interval->bounds; bound < end; bound++) {
		const struct time_bound *waits = bound;
		u64 position;

		if (unlikely(bound->opens_pair) && fitter.is_uneven && end - bound > 2 &&
		    is_timestamp(bound - 1) && is_timestamp(bound + 2)) {
			take_pair(&fitter, bound++);
			continue;
		}
		if (likely(is_timestamp(bound))) {
			take_timestamp(&fitter, bound);
			if (!fitter.passed)
				bound = take_exact_run(&fitter, bound + 1, end) - 1;
			continue;
		}
		end_line(&fitter);
		for (position = fitter.from.position; bound < end && !is_timestamp(bound); bound++)
			position = max(position, bound->first);
		if (bound == end)
			break;
		take_waits(&fitter, waits, bound,
			   aim(&fitter, bound, position, fitter.flowing_speed));
	}
	end_interval(&fitter, interval);
}

void time_curve_begin(struct time_curve *curve, struct time_point start)
{
	curve->points.count = curve->event_positions.count = 0;
	curve->spacing = (struct timestamp_spacing){};
	*vec_push(&curve->points) = start;
}

/* A last, level line saves the cursor a test for the end. */
void time_curve_end(struct time_curve *curve)
{
	struct time_point last = *vec_last(&curve->points);

	last.position = U64_MAX;
	*vec_push(&curve->points) = last;
}

void time_curve_free(struct time_curve *curve)
{
	vec_free(&curve->points);
	vec_free(&curve->event_positions);
}

/* The fraction is rounded up, so that the clock reads exactly @to after all the instructions. */
static struct linear_clock linear_clock(u64 from, u64 to, u64 instructions)
{
	struct linear_clock clock = { .start = from };
	u64 rest;

	if (to == from)
		return clock;
	clock.whole = (to - from) / instructions;
	rest = (to - from) % instructions;
	if (rest && instructions < BIT(RATE_SHIFT))
		clock.fraction = ((rest << RATE_SHIFT) + instructions - 1) / instructions;
	return clock;
}

static __always_inline void draw_line(struct time_line *line, const struct moment *from,
				      const struct moment *to)
{
	u64 instructions = to->position - from->position;

	line->start = from->position;
	line->end = to->position;
	line->ticks = linear_clock(from->ticks, to->ticks, instructions);
	line->time = from->stream->clock.count || from->time != from->ticks ?
			     linear_clock(from->time, to->time, instructions) :
			     line->ticks;
	line->cycles = linear_clock(from->cycles, to->cycles, instructions);
}

void time_line_between(struct time_line *line, const struct moment *from, const struct moment *to)
{
	draw_line(line, from, to);
}

static __always_inline void go_to(const struct time_cursor *cursor, struct moment *now,
				  const struct time_point *point)
{
	if (cursor->timed)
		moment_advance(now, point->ticks);
	now->cycles = max(now->cycles, cursor->earlier_cycles + point->cycles);
	now->position = point->position;
}

void time_cursor_load(struct time_cursor *cursor, struct moment *now, u64 position)
{
	struct moment end;

	while (cursor->next->position < position)
		cursor->next++;
	go_to(cursor, now, cursor->next - 1);
	end = *now;
	go_to(cursor, &end, cursor->next);
	draw_line(&cursor->line, now, &end);
	now->line = &cursor->line;
}

struct time_point time_cursor_wait_end(const struct time_cursor *cursor, const struct moment *now)
{
	const struct time_point *point = cursor->next;

	if (point->position != now->position)
		return (struct time_point){ now->position, now->ticks, now->cycles };
	point += point[1].position == point->position;
	return (struct time_point){ point->position, point->ticks,
				    cursor->earlier_cycles + point->cycles };
}

void time_cursor_begin(struct time_cursor *cursor, const struct time_curve *curve, bool timed,
		       u64 earlier_cycles, struct moment *now)
{
	*cursor = (struct time_cursor){
		.next = curve ? curve->points.items : NULL,
		.line.end = curve ? 0 : U64_MAX,
		.earlier_cycles = earlier_cycles,
		.timed = timed,
	};
	now->line = NULL;
	now->position = 0;
}
