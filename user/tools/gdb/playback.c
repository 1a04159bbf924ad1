// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <signal.h>

#include "lib/base/text.h"
#include "tools/gdb/playback.h"

/* How far down the stack a step looks. Only a long jump removes more frames at once. */
#define NEARBY_FRAMES 8
/* How many frames are searched for the one that gdb waits to return to. */
#define MAX_AWAITED_DEPTH 256

static bool is_kernel_crash(const struct indexed_crash *crash)
{
	return crash && !crash->signal;
}

/* A panic is an ordinary call and leaves no event, so it is found by searching for its address. */
static struct stop crash_stop(const struct playback *playback)
{
	const struct scope *scope = &playback->scope;
	const struct indexed_crash *crash = scope->crash;
	__autovec struct addresses address = {};
	struct breakpoint_search search = { &address, scope->program->space, crash->thread,
					    .is_backwards = true };
	struct stop stop = stop_at_arrival(scope, crash->thread, &crash->arrival);

	*vec_push(&address.list) = scope->index.trace->capture.crash.address;
	if (!stop.thread && *address.list.items)
		stop = find_breakpoint(scope, &search, 0, U64_MAX);
	if (stop.address != *address.list.items && !crash->arrival.after)
		stop.thread = NULL;
	return stop.thread ? stop : stop_before(scope, crash->thread, U64_MAX);
}

void playback_go_to(struct playback *playback, struct stop stop)
{
	if (!stop.thread)
		return;
	playback->stop = stop;
	playback->frontier = stop.key;
	playback->stepped_back_from = 0;
	playback->has_jumped = true;
}

void playback_go_to_end(struct playback *playback)
{
	playback_go_to(playback, playback->crash.thread ?
					 playback->crash :
					 stop_before(&playback->scope, NULL, U64_MAX));
}

void playback_choose_program(struct playback *playback, const struct program *program)
{
	struct scope *scope = &playback->scope;

	scope->program = program;
	scope->mode = program->mode;
	scope->crash = NULL;
	vec_for_each(crash, &scope->index.crashes)
		if (crash->thread->program == program ||
		    (is_kernel_crash(crash) && scope->has_whole_kernel))
			scope->crash = crash;
	if (is_kernel_crash(scope->crash) &&
	    load_block(scope, vec_last(&scope->crash->thread->runs)->to - 1))
		scope->mode = current_block(scope)->mode;
	playback->space = program->space;
	playback->crash = scope->crash ? crash_stop(playback) : (struct stop){};
	playback_go_to_end(playback);
}

/* A wrapper or a shell usually ends last, so without a crash the busiest program is taken. */
void playback_start(struct playback *playback, const struct selection *selection)
{
	const struct trace_index *index = &playback->scope.index;
	const struct program *chosen = NULL;

	vec_for_each(each, &index->threads)
		if (selects_thread(selection, (*each)->thread) &&
		    (!chosen || (*each)->program->instructions > chosen->instructions))
			chosen = (*each)->program;
	vec_for_each(crash, &index->crashes)
		if (selects_thread(selection, crash->thread->thread) &&
		    (crash->signal != SIGPIPE || crash->thread->program == chosen))
			chosen = crash->thread->program;
	playback->scope.has_whole_kernel = !selects_some_threads(selection);
	if (chosen)
		playback_choose_program(playback, chosen);
}

void playback_free(struct playback *playback)
{
	vec_free(&playback->breakpoints.list);
	vec_free(&playback->long_jumps.list);
	free(playback->remarks);
}

bool playback_is_alive(const struct playback *playback, const struct traced_thread *thread)
{
	const struct program *program = thread->program;
	u64 now = max(playback->frontier, playback->stop.key);

	if (thread == playback->stop.thread)
		return true;
	if (!scope_has_thread(&playback->scope, thread) || key_of(thread->runs.items->from) > now)
		return !thread->thread->id && scope_has_thread(&playback->scope, thread);
	if (2 * vec_last(&thread->runs)->to >= playback->frontier)
		return true;
	return !program->is_replaced &&
	       (thread->exit_time == U64_MAX || thread->exit_time > playback->stop.code_time);
}

struct stop playback_stop_of(const struct playback *playback, struct traced_thread *thread)
{
	struct stop stop;

	if (thread == playback->stop.thread)
		return playback->stop;
	stop = stop_from(&playback->scope, thread, playback->frontier);
	return stop.thread ? stop : stop_before(&playback->scope, thread, U64_MAX);
}

/* Reports the gaps between two keys. A gap in a CPU's stream may affect any thread. */
static void tell_of_gaps(struct playback *playback, const struct traced_thread *thread, u64 from,
			 u64 to)
{
	const struct trace_index *index = &playback->scope.index;
	u64 low = min(from, to), high = max(from, to), count = 0;
	const struct indexed_gap *nearest = NULL;
	__autofree char *text = NULL;

	for (size_t i = vec_partition_point(&index->gaps, item, 2 * item->at < low);
	     i < index->gaps.count && 2 * index->gaps.items[i].at < high; i++) {
		const struct indexed_gap *gap = &index->gaps.items[i];

		if (gap->stream->info.cpu < 0 &&
		    (thread ? gap->thread != thread :
			      !scope_has_thread(&playback->scope, gap->thread)))
			continue;
		if (!count++ || from < to)
			nearest = gap;
	}
	if (!nearest)
		return;
	text = make_printable(gap_describe(nearest->stream, &nearest->gap));
	if (count == 1)
		xappendf(&playback->remarks, "[Crossed a gap in the trace: %s]\n", text);
	else
		xappendf(&playback->remarks, "[Crossed %llu gaps in the trace; the last: %s]\n",
			 count, text);
}

/* Counts the frames at depth @floor or more that gdb would not step into in a live program. */
static u32 count_hidden_frames(const struct iter *iter, u32 floor)
{
	const struct kept_frame *frames = iter->buffer.frames.items;
	u32 count = 0;

	for (u32 number = iter->current->frame; number && frames[number].depth >= floor;
	     number = frames[number].caller) {
		const struct frame *frame = &frames[number].frame;
		u32 caller = frames[number].caller;

		count += frame->kind == FRAME_INTERRUPT || frame->function->role == ROLE_RESOLVER ||
			 (caller && frame->function->in_kernel &&
			  !frames[caller].frame.function->in_kernel);
	}
	return count;
}

static bool is_in_stub(const struct scope *scope)
{
	enum role role = current_role(scope);

	return role == ROLE_THUNK || role == ROLE_STUB;
}

static struct stop neighbour(const struct scope *scope, const struct stop *stop, bool backwards)
{
	return backwards ? stop_before(scope, stop->thread, stop->key) :
			   stop_from(scope, stop->thread, stop->key + 1);
}

/* Moves @to on until it is out of any stub, and of any hidden frame entered since @from. */
static struct stop pass_hidden(const struct playback *playback, const struct stop *from,
			       struct stop to, bool backwards)
{
	const struct scope *scope = &playback->scope;
	u32 floor, count;

	if (!load_block(scope, (from->key - 1) / 2))
		return to;
	floor = scope->iter->event.depth - min(scope->iter->event.depth, (u64)NEARBY_FRAMES);
	count = count_hidden_frames(scope->iter, floor);
	while (to.key % 2 && to.key != playback->crash.key &&
	       !has_address(&playback->breakpoints, to.address) && load_block(scope, to.key / 2) &&
	       (count_hidden_frames(scope->iter, floor) > count || is_in_stub(scope))) {
		struct stop next = neighbour(scope, &to, backwards);

		if (!next.thread)
			break;
		to = next;
	}
	return to;
}

enum stop_reason playback_step(struct playback *playback, struct traced_thread *thread,
			       unsigned int flags)
{
	bool backwards = flags & STEP_BACKWARDS;
	struct stop from = playback_stop_of(playback, thread), to, last_run;
	u64 earlier_frontier = playback->frontier;

	if (!from.thread)
		return backwards ? STOP_BEGINNING : STOP_END;
	to = neighbour(&playback->scope, &from, backwards);
	if (!to.thread) {
		tell_of_gaps(playback, thread, from.key, backwards ? 0 : U64_MAX);
		playback->stop = from;
		if (backwards)
			return STOP_BEGINNING;
		return from.key == playback->crash.key ? STOP_CRASH : STOP_END;
	}
	last_run = from;
	if (flags & STEP_FOR_LINE) {
		u64 key = to.key;

		to = pass_hidden(playback, &from, to, backwards);
		if (!backwards && to.key != key)
			last_run = neighbour(&playback->scope, &to, true);
	}
	tell_of_gaps(playback, thread, from.key, to.key);
	playback->stop = to;
	/* Other threads go no further than they must, so that "continue" finds their breakpoints. */
	playback->frontier = backwards ? to.key : last_run.key + 1;
	playback->stepped_back_from = backwards && flags & STEP_ALONE ? earlier_frontier : 0;
	return STOP_STEPPED;
}

/*
 * To step over a call, gdb sets a breakpoint at its return address. Returns the depth of the
 * innermost frame that has such a breakpoint, or U64_MAX.
 */
static u64 awaited_depth(const struct playback *playback)
{
	__autofree struct stop_frame *frames = xcalloc(MAX_AWAITED_DEPTH, sizeof(*frames));
	size_t count = stop_frames(&playback->scope, &playback->stop, 0, frames, MAX_AWAITED_DEPTH);

	for (size_t i = 1; i < count; i++)
		if (has_address(&playback->breakpoints, frames[i].pc))
			return frames[i].depth;
	return U64_MAX;
}

/* Finds where the thread next leaves several frames at once, and sets *@depth to its new depth. */
static struct stop find_landing(const struct scope *scope, struct stop stop, u64 *depth)
{
	struct stop_frame frames[2];
	u64 caller = 0;

	for (; stop.thread; stop = neighbour(scope, &stop, false)) {
		size_t count = stop_frames(scope, &stop, 0, frames, ARRAY_SIZE(frames));

		*depth = count ? frames->depth : 0;
		if (*depth < caller)
			break;
		caller = count > 1 ? frames[1].depth : 0;
	}
	return stop;
}

/*
 * gdb's own breakpoints at long jumps are not reported, because it could not read their targets.
 * But if such a jump ends the call that gdb is stepping over, the thread stops at the target, as it
 * would in a live program.
 */
static struct stop run_forwards(struct playback *playback, struct breakpoint_search *search, u64 to,
				enum stop_reason *reason)
{
	const struct scope *scope = &playback->scope;
	u64 from = playback->frontier, depth;

	for (;;) {
		struct stop stop = find_breakpoint(scope, search, from, to), landing;
		u64 awaited;

		if (!stop.thread || !has_address(&playback->long_jumps, stop.address))
			return stop;
		from = stop.key + 1;
		awaited = stop.thread == playback->stop.thread ? awaited_depth(playback) : U64_MAX;
		if (awaited == U64_MAX)
			continue;
		landing = find_landing(scope, stop, &depth);
		if (landing.thread && landing.key < to && depth <= awaited) {
			*reason = STOP_UNWOUND;
			return landing;
		}
	}
}

static struct stop run_backwards(struct playback *playback, struct breakpoint_search *search)
{
	struct stop stop = { .key = max(playback->frontier, playback->stepped_back_from) };

	do
		stop = find_breakpoint(&playback->scope, search, 0, stop.key);
	while (stop.thread &&
	       (has_address(&playback->long_jumps, stop.address) ||
		(stop.thread == playback->stop.thread && stop.key >= playback->stop.key)));
	return stop;
}

enum stop_reason playback_continue(struct playback *playback, struct traced_thread *only,
				   bool backwards)
{
	const struct scope *scope = &playback->scope;
	struct breakpoint_search search = { &playback->breakpoints, playback->space, only,
					    backwards, .connection = playback->connection };
	bool meets_crash = !backwards && playback->crash.thread &&
			   playback->crash.key >= playback->frontier &&
			   playback->crash.key != playback->stop.key;
	enum stop_reason reason = STOP_BREAKPOINT;
	struct stop stop =
		backwards ? run_backwards(playback, &search) :
			    run_forwards(playback, &search,
					 meets_crash ? playback->crash.key : U64_MAX, &reason);
	u64 reached = stop.key;

	if (search.was_interrupted)
		return STOP_INTERRUPTED;
	if (stop.thread) {
		if (!stop.in_kernel && stop.space != playback->space &&
		    scope->program->changes_space)
			reason = STOP_OTHER_SPACE;
	} else if (meets_crash) {
		stop = playback->crash;
		reached = stop.key;
		reason = STOP_CRASH;
	} else {
		stop = backwards ? stop_from(scope, only, 0) : stop_before(scope, only, U64_MAX);
		reached = backwards ? 0 : U64_MAX;
		reason = backwards ? STOP_BEGINNING : STOP_END;
	}
	tell_of_gaps(playback, only, playback->stop.key, reached);
	playback_go_to(playback, stop);
	return reason;
}
