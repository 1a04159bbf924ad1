// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/coroutines.h"
#include "lib/stack/frames.h"
#include "lib/stack/future.h"

#define MAX_SHAPES	256
#define MAX_SHAPE_DEPTH 1024

struct parked_frame {
	struct function *function;
	u32 call;
	u32 returns_to;
};

struct shape {
	VEC(struct parked_frame) frames;
	u64 nr_waiting;
	u64 since; /* nr_switches when it began to wait, or was last resumed */
};

/* Shared by all threads, because a coroutine may be resumed on another thread. */
struct coroutines {
	struct shape shapes[MAX_SHAPES];
	size_t count;
	u64 nr_switches;
	struct shape *guess; /* the last one resumed */
};

static bool has_shape(const struct shape *shape, const struct frame *frames, size_t count)
{
	if (shape->frames.count != count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (shape->frames.items[i].function != frames[i].function ||
		    shape->frames.items[i].call != frames[i].call)
			return false;
	return true;
}

static struct shape *find_shape(struct coroutines *all, const struct frame *frames, size_t count)
{
	struct shape *shape = all->shapes;

	for (struct shape *known = all->shapes; known < all->shapes + all->count; known++) {
		if (has_shape(known, frames, count))
			return known;
		if (known->since < shape->since)
			shape = known;
	}
	if (all->count < MAX_SHAPES)
		shape = &all->shapes[all->count++];
	shape->frames.count = 0;
	shape->nr_waiting = 0;
	for (const struct frame *frame = frames; frame < frames + count; frame++)
		*vec_push(&shape->frames) =
			(struct parked_frame){ frame->function, frame->call, frame->returns_to };
	return shape;
}

void coroutine_suspend(struct stacks *stacks, struct call_stack *stack, size_t first)
{
	size_t count = min(stack->frames.count - first, (size_t)MAX_SHAPE_DEPTH);
	struct coroutines *all = stacks->coroutines ?: xcalloc(1, sizeof(*all));
	struct shape *shape = find_shape(all, top_frame(stack) + 1 - count, count);

	stacks->coroutines = all;
	if (!shape->nr_waiting++)
		shape->since = ++all->nr_switches;
	for (size_t i = first; i < stack->frames.count; i++)
		stack->frames.items[i].suspended = true;
	frames_unwind(stacks, stack, first, false);
}

/* The number of frames in @shape below the one that returns to @to, or 0 if none does. */
static size_t depth_after_return(struct stacks *stacks, const struct shape *shape, u32 to)
{
	size_t depth = shape->frames.count - 1;

	while (depth &&
	       !call_returns_to(&stacks->functions.names, shape->frames.items[depth].call, to))
		depth--;
	return depth;
}

static bool comes_before(const struct shape *shape, const struct shape *other)
{
	return !shape->nr_waiting == !other->nr_waiting ? shape->since < other->since :
							  shape->nr_waiting;
}

/* Undoes the last guess: a resumed frame that returns elsewhere belongs to another coroutine. */
static void take_back_guess(struct stacks *stacks, struct call_stack *stack)
{
	if (top_is(stack, FRAME_RESUMED) && stacks->coroutines->guess)
		stacks->coroutines->guess->nr_waiting++;
	while (top_is(stack, FRAME_RESUMED)) {
		top_frame(stack)->suspended = true;
		pop_frame(stacks, stack, false);
	}
}

static bool fits_future(struct stacks *stacks, const struct shape *shape, u32 to,
			struct returns seen)
{
	struct return_list due = {};
	bool fits;

	for (size_t depth = depth_after_return(stacks, shape, to); depth--;)
		add_return_of(stacks, &(struct frame){ .call = shape->frames.items[depth].call },
			      &due);
	fits = returns_fit(returns_from(&due, 0), seen);
	vec_free(&due.places);
	return fits;
}

static struct shape *choose_shape(struct stacks *stacks, const struct call_stack *stack, u32 from,
				  u32 to, bool *is_guess)
{
	struct coroutines *all = stacks->coroutines;
	struct shape *best = NULL;

	for (size_t i = 0; all && i < all->count; i++) {
		struct shape *shape = &all->shapes[i];
		struct returns seen;
		int lead;

		if (!depth_after_return(stacks, shape, to))
			continue;
		best = best ?: shape;
		if (best == shape)
			continue;
		seen = future_returns(stacks, stack, from, to);
		lead = fits_future(stacks, shape, to, seen) - fits_future(stacks, best, to, seen);
		*is_guess = lead < 0 ? *is_guess : !lead;
		if (lead ? lead > 0 : comes_before(shape, best))
			best = shape;
	}
	return best;
}

bool coroutine_resume(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	bool is_guess = false;
	struct shape *best = choose_shape(stacks, stack, from, to, &is_guess);
	struct coroutines *all = stacks->coroutines;
	size_t depth;

	if (!best)
		return false;
	frames_settle(stacks, stack);
	take_back_guess(stacks, stack);
	best->nr_waiting -= !!best->nr_waiting;
	best->since = ++all->nr_switches;
	all->guess = best;
	depth = depth_after_return(stacks, best, to);
	for (const struct parked_frame *frame = best->frames.items; depth--; frame++)
		push_frame(stacks, stack, FRAME_RESUMED, frame->function, frame->call,
			   frame->call ? frame->returns_to : NOWHERE);
	if (is_guess)
		frames_guess(stacks, stack, GUESS_COROUTINE);
	return true;
}

void coroutines_save(struct stacks *stacks, struct snapshot *snapshot)
{
	struct coroutines *all = stacks->coroutines ?: xcalloc(1, sizeof(*all));

	stacks->coroutines = all;
	snapshot_add(snapshot, &all->count);
	snapshot_add(snapshot, &all->nr_switches);
	snapshot_add(snapshot, &all->guess);
	for (size_t i = 0; i < all->count; i++) {
		snapshot_add(snapshot, &all->shapes[i]);
		snapshot_add_vec(snapshot, &all->shapes[i].frames);
	}
}

void coroutines_free(struct coroutines *coroutines)
{
	for (size_t i = 0; coroutines && i < MAX_SHAPES; i++)
		vec_free(&coroutines->shapes[i].frames);
	free(coroutines);
}
