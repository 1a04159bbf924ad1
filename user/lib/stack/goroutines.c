// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/queue.h>

#include "lib/stack/frame-search.h"
#include "lib/stack/future.h"
#include "lib/stack/goroutines.h"
#include "lib/stack/long-jumps.h"

/* Goroutines' stacks are compared only by this many of their innermost calls. */
#define MAX_COMPARED_CALLS 256

struct goroutine {
	struct call_stack stack;
	/* While it is parked. */
	struct queue *queue;
	TAILQ_ENTRY(goroutine) link;
	u64 parked_at; /* the value of stacks.nr_parkings when it parked */
};

/* The parked goroutines that have the same calls open, the one that has waited longest first. */
struct queue {
	struct return_list returns;
	TAILQ_HEAD(, goroutine) waiting;
	LIST_ENTRY(queue) link;
	u64 passed_over_at; /* a guess may have confused goroutines that parked up to this time */
};

struct go_process {
	LIST_HEAD(, queue) queues; /* those that are not empty */
	struct table queues_by_returns;
	VEC(struct goroutine *) ended; /* their stacks are used again */
	u32 nr_stacks;
};

static struct goroutine *to_goroutine(struct call_stack *stack)
{
	return container_of(stack, struct goroutine, stack);
}

static struct go_process *process_of(struct stacks *stacks, const struct call_stack *stack)
{
	void **slot = table_slot(&stacks->go_processes, &stack->now.thread->pid, sizeof(u64));

	return *slot ?: (*slot = xcalloc(1, sizeof(struct go_process)));
}

static struct goroutine *new_goroutine(struct stacks *stacks, const struct call_stack *thread)
{
	struct go_process *process = process_of(stacks, thread);
	size_t index = stacks->all.count - stacks->nr_threads;
	struct goroutine *goroutine;

	if (process->ended.count)
		return process->ended.items[--process->ended.count];
	/*
	 * Snapshots hold goroutines by address, so reuse one that was allocated
	 * before a restore.
	 */
	if (index == stacks->goroutines.count)
		*vec_push(&stacks->goroutines) = xcalloc(1, sizeof(*goroutine));
	goroutine = stacks->goroutines.items[index];
	vec_free(&goroutine->stack.frames);
	*goroutine = (struct goroutine){ .stack.goroutine = ++process->nr_stacks };
	stacks_add(stacks, &goroutine->stack);
	return goroutine;
}

static void park(struct stacks *stacks, struct goroutine *goroutine)
{
	struct go_process *process = process_of(stacks, &goroutine->stack);
	struct return_list returns = {};
	struct queue *queue;
	void **slot;
	u64 key;

	for_each_frame_down(frame, &goroutine->stack)
		if (add_return_of(stacks, frame, &returns) == MAX_COMPARED_CALLS)
			break;
	key = hash_bytes(returns.places.items, returns.places.count * sizeof(u64));
	slot = table_slot(&process->queues_by_returns, &key, sizeof(key));
	queue = *slot ?: (*slot = xcalloc(1, sizeof(*queue)));
	if (TAILQ_EMPTY(&queue->waiting)) {
		TAILQ_INIT(&queue->waiting);
		LIST_INSERT_HEAD(&process->queues, queue, link);
		queue->returns = returns;
	} else {
		vec_free(&returns.places);
	}
	TAILQ_INSERT_TAIL(&queue->waiting, goroutine, link);
	goroutine->queue = queue;
	goroutine->parked_at = ++stacks->nr_parkings;
}

static void unpark(struct goroutine *goroutine)
{
	struct queue *queue = goroutine->queue;

	TAILQ_REMOVE(&queue->waiting, goroutine, link);
	goroutine->queue = NULL;
	if (!TAILQ_EMPTY(&queue->waiting))
		return;
	LIST_REMOVE(queue, link);
	vec_free(&queue->returns.places);
}

static bool returns_first_to(const struct queue *queue, u64 target)
{
	return queue->returns.places.count && queue->returns.places.items[0] == target;
}

/*
 * Finds the parked goroutine that returns to @to and whose frames match the returns that
 * follow. Of several, the one that has waited longest is the likeliest, since Go's channels
 * and locks are fair.
 */
static struct goroutine *find_parked(struct stacks *stacks, const struct call_stack *thread,
				     u32 from, u32 to, bool *is_guess)
{
	struct returns seen = future_returns(stacks, thread, from, to);
	struct go_process *process = process_of(stacks, thread);
	u64 target = return_to_block(stacks, to);
	struct goroutine *best = NULL;
	struct queue *queue;

	LIST_FOREACH(queue, &process->queues, link)
	{
		struct goroutine *first = TAILQ_FIRST(&queue->waiting);

		if (!returns_first_to(queue, target) ||
		    !returns_fit(returns_from(&queue->returns, 1), seen))
			continue;
		if (best || TAILQ_NEXT(first, link))
			queue->passed_over_at = (best ?: first)->queue->passed_over_at =
				stacks->nr_parkings;
		if (!best || first->parked_at < best->parked_at)
			best = first;
	}
	*is_guess = best && best->parked_at <= best->queue->passed_over_at;
	return best;
}

static size_t count_calls_from(const struct call_stack *stack, size_t depth)
{
	size_t count = 0;

	for (; depth < stack->frames.count && count < MAX_COMPARED_CALLS; depth++)
		count += stack->frames.items[depth].call != NOWHERE;
	return count;
}

/*
 * If no parked goroutine matches, an earlier guess may have given the right one the wrong frames.
 * Finds the closest match among those with guessed frames.
 */
static struct goroutine *find_misguessed(struct stacks *stacks, const struct call_stack *thread,
					 u32 from, u32 to)
{
	struct returns seen = future_returns(stacks, thread, from, to);
	u64 target = return_to_block(stacks, to);
	struct goroutine *best = NULL;
	const struct queue *queue;
	size_t most = 0;

	LIST_FOREACH(queue, &process_of(stacks, thread)->queues, link)
	{
		struct goroutine *first = TAILQ_FIRST(&queue->waiting);
		size_t matched = 1 + returns_matched(returns_from(&queue->returns, 1), seen);

		/* The calls that it has made since the guess are certain, and must all match. */
		if (first->stack.nr_guessed && returns_first_to(queue, target) && matched > most &&
		    matched >= count_calls_from(&first->stack, first->stack.nr_guessed)) {
			best = first;
			most = matched;
		}
	}
	return best;
}

/* The frame of @stack that returns next after @count returns, or NULL. */
static const struct frame *frame_after_returns(struct stacks *stacks, struct call_stack *stack,
					       size_t count)
{
	const struct frame *found = NULL;
	struct return_list returns = {};

	for_each_frame_down(frame, stack) {
		if (add_return_of(stacks, frame, &returns) > count) {
			found = frame;
			break;
		}
	}
	vec_free(&returns.places);
	return found;
}

/*
 * Finds a parked goroutine that an earlier guess may have confused with @wrong: one with a frame of
 * @function from which the returns in @seen can follow. Sets @frame to that frame.
 */
static struct goroutine *find_passed_over(struct stacks *stacks, struct goroutine *wrong,
					  const struct function *function, struct returns seen,
					  const struct frame **frame)
{
	struct queue *queue;

	LIST_FOREACH(queue, &process_of(stacks, &wrong->stack)->queues, link)
	{
		struct goroutine *first = TAILQ_FIRST(&queue->waiting);

		if (first == wrong ||
		    (first->parked_at > queue->passed_over_at && !first->stack.nr_guessed))
			continue;
		for (size_t i = 0; i < queue->returns.places.count; i++) {
			if (!returns_fit(returns_from(&queue->returns, i), seen))
				continue;
			*frame = frame_after_returns(stacks, &first->stack, i);
			if (*frame && (*frame)->function == function)
				return first;
		}
	}
	return NULL;
}

static void exchange_frames(struct stacks *stacks, struct call_stack *pair[2],
			    const size_t depths[2])
{
	struct saved_frames saved[2] = {};

	for (int i = 0; i < 2; i++) {
		frames_save(pair[i], depths[i], &saved[i]);
		frames_unwind(stacks, pair[i], depths[i], false);
	}
	for (int i = 0; i < 2; i++) {
		frames_restore(stacks, pair[i], &saved[!i]);
		vec_free(&saved[!i].frames);
		unpark(to_goroutine(pair[i]));
		park(stacks, to_goroutine(pair[i]));
	}
}

/*
 * Corrects an earlier guess. Two goroutines were parked in the same function, the wrong one was
 * resumed, and it parked again before leaving that function. The return from the function now tells
 * them apart, so they swap the frames above it. Returns the goroutine to resume.
 */
static struct goroutine *mend_guess(struct stacks *stacks, struct goroutine *wrong,
				    struct returns seen)
{
	size_t matched = returns_matched(returns_from(&wrong->queue->returns, 1), seen);
	const struct frame *own = frame_after_returns(stacks, &wrong->stack, 1 + matched), *other;
	struct goroutine *right;

	if (!own || matched == seen.count)
		return wrong;
	right = find_passed_over(stacks, wrong, own->function,
				 (struct returns){ seen.places + matched, seen.count - matched },
				 &other);
	if (!right)
		return wrong;
	exchange_frames(stacks, (struct call_stack *[]){ &wrong->stack, &right->stack },
			(size_t[]){ depth_below(&wrong->stack, own) + 1,
				    depth_below(&right->stack, other) + 1 });
	return right;
}

/* Switches the thread to the stack @to, which is its own or a goroutine's. */
static struct call_stack *switch_stacks(struct stacks *stacks, struct call_stack *from,
					struct call_stack *to)
{
	to->thread = from->thread;
	to->thread->running = to;
	to->now = from->now;
	if (stacks->ops.wait && from->counters.time > to->counters.time)
		stacks->ops.wait(stacks, to, from->counters.time);
	to->counters.time = max(to->counters.time, from->counters.time);
	stacks->running[stream_index(stacks->timeline->trace, to->now.stream)] = to;
	if (stacks->ops.switched)
		stacks->ops.switched(stacks, from, to);
	return to;
}

/*
 * Moves a thread's frames to a new goroutine. This is needed if the trace began inside a goroutine,
 * or if C code called Go on a thread that Go did not create.
 */
static struct call_stack *adopt(struct stacks *stacks, struct call_stack *thread)
{
	struct call_stack *stack = &new_goroutine(stacks, thread)->stack;
	struct saved_frames saved = {};

	frames_save(thread, 0, &saved);
	frames_unwind(stacks, thread, 0, false);
	frames_restore(stacks, switch_stacks(stacks, thread, stack), &saved);
	vec_free(&saved.frames);
	return stack;
}

static bool is_called_by(const struct call_stack *stack, enum role role)
{
	size_t depth = depth_of_caller(stack);

	return depth && stack->frames.items[depth - 1].function->role == role;
}

struct call_stack *goroutine_leave(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	struct call_stack *own = &stack->thread->own;

	if (!stack->goroutine)
		stack = adopt(stacks, stack);
	stack->thread->left = stack;
	/* An exiting goroutine may first leave to grow its stack; only mcall() ends it. */
	if (is_called_by(stack, ROLE_GO_EXIT) &&
	    strstr(top_frame(stack)->function->name, "mcall")) {
		frames_abandon(stacks, stack, 0);
		*vec_push(&process_of(stacks, stack)->ended) = to_goroutine(stack);
	} else {
		park(stacks, to_goroutine(stack));
	}
	switch_stacks(stacks, stack, own);
	if (to != NOWHERE)
		push_at(stacks, own, FRAME_CALLED, to);
	return own;
}

/* After stack growth or recovery from a panic, the same goroutine resumes without scheduling. */
static struct goroutine *find_unscheduled(const struct call_stack *stack)
{
	struct call_stack *left = stack->thread->left;

	if (!left || left->thread != stack->thread || !to_goroutine(left)->queue ||
	    is_called_by(stack, ROLE_GO_EXECUTE))
		return NULL;
	return to_goroutine(left);
}

static struct goroutine *find_next(struct stacks *stacks, const struct call_stack *stack, u32 from,
				   u32 to, bool *is_guess)
{
	if (is_entry(bounds_of(stacks, to)))
		return NULL;
	return find_unscheduled(stack) ?: find_parked(stacks, stack, from, to, is_guess);
}

bool goroutine_is_missing(struct stacks *stacks, const struct call_stack *stack, u32 from, u32 to)
{
	bool is_guess = false;

	return to != NOWHERE && !is_entry(bounds_of(stacks, to)) &&
	       !find_next(stacks, stack, from, to, &is_guess);
}

/* Pops the call in which the goroutine parked or, after a panic, the frames that it unwound. */
static void resume(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	size_t depth = depth_of_caller(stack);

	if (call_returns_to(&stacks->functions.names, stack->frames.items[depth].call, to))
		frames_unwind(stacks, stack, depth, true);
	else if (!land_in_function(stacks, stack, from, to))
		frames_unwind(stacks, stack, 0, false);
}

struct call_stack *goroutine_enter(struct stacks *stacks, struct call_stack *stack, u32 from,
				   u32 to)
{
	struct goroutine *goroutine;
	bool is_guess = false;

	if (to == NOWHERE)
		return stack;
	/* A gap hid the switch away from the last goroutine, so its frames cannot be trusted. */
	if (stack->goroutine) {
		frames_unwind(stacks, stack, 0, false);
		*vec_push(&process_of(stacks, stack)->ended) = to_goroutine(stack);
		stack = switch_stacks(stacks, stack, &stack->thread->own);
	}
	goroutine = stack->frames.count ? find_next(stacks, stack, from, to, &is_guess) : NULL;
	if (!goroutine && !is_entry(bounds_of(stacks, to))) {
		goroutine = find_misguessed(stacks, stack, from, to);
		if (goroutine)
			goroutine = mend_guess(stacks, goroutine,
					       future_returns(stacks, stack, from, to));
		is_guess = true;
	}
	frames_abandon(stacks, stack, 0);
	stack = switch_stacks(stacks, stack, &(goroutine ?: new_goroutine(stacks, stack))->stack);
	if (goroutine) {
		unpark(goroutine);
		if (is_guess)
			frames_guess(stacks, stack, GUESS_GOROUTINE);
		resume(stacks, stack, from, to);
	}
	if (!stack->frames.count)
		push_at(stacks, stack,
			is_entry(bounds_of(stacks, to)) ? FRAME_CALLED : FRAME_INFERRED, to);
	return stack;
}

void goroutines_save(struct stacks *stacks, struct snapshot *snapshot)
{
	snapshot_add(snapshot, &stacks->nr_parkings);
	for (size_t i = stacks->nr_threads; i < stacks->all.count; i++)
		snapshot_add(snapshot, to_goroutine(stacks->all.items[i]));
	table_for_each(process_entry, &stacks->go_processes) {
		struct go_process *process = process_entry->value;

		snapshot_add(snapshot, &process->queues);
		snapshot_add(snapshot, &process->nr_stacks);
		snapshot_add_vec(snapshot, &process->ended);
		table_for_each(queue_entry, &process->queues_by_returns) {
			struct queue *queue = queue_entry->value;

			snapshot_add(snapshot, queue);
			snapshot_add_vec(snapshot, &queue->returns.places);
		}
	}
}

void goroutines_forget(struct stacks *stacks)
{
	table_for_each(process_entry, &stacks->go_processes) {
		struct go_process *process = process_entry->value;

		LIST_INIT(&process->queues);
		process->nr_stacks = 0;
		process->ended.count = 0;
		table_for_each(queue_entry, &process->queues_by_returns) {
			struct queue *queue = queue_entry->value;

			vec_free(&queue->returns.places);
			*queue = (struct queue){};
		}
	}
}

static void free_queue(void *pointer)
{
	struct queue *queue = pointer;

	vec_free(&queue->returns.places);
	free(queue);
}

static void free_process(void *pointer)
{
	struct go_process *process = pointer;

	table_free(&process->queues_by_returns, free_queue);
	vec_free(&process->ended);
	free(process);
}

void goroutines_free(struct stacks *stacks)
{
	table_free(&stacks->go_processes, free_process);
	vec_for_each(goroutine, &stacks->goroutines) {
		vec_free(&(*goroutine)->stack.frames);
		free(*goroutine);
	}
	vec_free(&stacks->goroutines);
}
