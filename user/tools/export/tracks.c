// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "lib/capture/ftrace-events.h"
#include "tools/export/tracks.h"

u64 clock_length(const struct trace *trace, u64 time)
{
	return in_unit(trace, clock_unit(trace), time);
}

u64 clock_at(const struct stacks *stacks, u64 time, u64 instructions)
{
	const struct trace *trace = stacks->timeline->trace;

	if (trace->origin == UNKNOWN_TIME)
		return instructions;
	return clock_length(trace, time - min(time, trace->origin));
}

u64 clock_now(const struct stacks *stacks, const struct call_stack *stack)
{
	return clock_at(stacks, stack->counters.time, stack->counters.instructions);
}

struct track *track_of(struct tracks *tracks, const struct call_stack *stack)
{
	const struct stacks *stacks = &tracks->stacks;
	struct track *track = vec_slot(&tracks->all, stack_index(stacks, stack));
	const struct moment *now = &stack->now;

	if (likely(track->name))
		return track;
	if (stack->goroutine) {
		track->name = xasprintf("%s-%llu goroutine %u", now->thread->comm, now->thread->pid,
					stack->goroutine);
	} else if (now->thread->id) {
		track->thread = now->thread;
		track->name = xasprintf("%s-%llu", now->thread->comm, now->thread->tid);
	} else if (now->stream->info.cpu >= 0) {
		track->name = xasprintf("CPU %lld", now->stream->info.cpu);
	} else {
		track->name = make_printable(xstrdup(basename(now->stream->name)));
	}
	return track;
}

bool track_enter(struct tracks *tracks, const struct call_stack *stack)
{
	struct track *track = track_of(tracks, stack);
	bool fits = stack_depth(stack) <= MAX_TRACK_DEPTH;

	if (fits)
		*vec_push(&track->calls_before) = track->calls;
	track->calls++;
	tracks->calls++;
	tracks->too_deep += !fits;
	return fits;
}

bool track_leave(struct tracks *tracks, const struct call_stack *stack, bool returned,
		 struct slice *slice)
{
	const struct stacks *stacks = &tracks->stacks;
	struct track *track = &tracks->all.items[stack_index(stacks, stack)];
	const struct frame *frame = top_frame(stack);
	u64 start = clock_at(stacks, frame->entered.time, frame->entered.instructions);

	if (stack_depth(stack) > MAX_TRACK_DEPTH)
		return false;
	*slice = (struct slice){
		.time = start,
		.instruction = frame->entered.instructions,
		.length = { clock_now(stacks, stack) - start, top_cost(stack).instructions },
		.calls = track->calls - *vec_last(&track->calls_before),
		.function = frame->function,
		.depth = --track->calls_before.count,
		.flags = (is_call(frame) ? 0 : SLICE_START_UNSEEN) |
			 (has_ended(stack, returned) ? 0 : SLICE_END_UNSEEN) |
			 (frame->kind == FRAME_INTERRUPT ? SLICE_ASYNCHRONOUS : 0) |
			 (stack->frames.count > stack->nr_doubtful ? 0 : SLICE_SPANS_GAP),
	};
	return true;
}

void tracks_free(struct tracks *tracks)
{
	vec_for_each(track, &tracks->all) {
		free(track->name);
		vec_free(&track->calls_before);
	}
	vec_free(&tracks->all);
	stacks_free(&tracks->stacks);
}

static void add_mark(struct stacks *stacks, const struct call_stack *stack, struct mark mark)
{
	container_of(stacks, struct tracks, stacks)->mark(stacks, stack, mark);
}

static void take_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	add_mark(stacks, stack,
		 (struct mark){ clock_now(stacks, stack), CATEGORY_GAP,
				xasprintf("gap: %s", gap_cause_name(gap->cause)),
				make_printable(gap_describe(stack->now.stream, gap)) });
}

static void take_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	const struct note *note = &event->note;
	char *text;

	if (event->kind != FLOW_NOTE)
		return;
	text = note->format == NOTE_PLAIN ?
		       xstrdup("") :
		       xasprintf(note->format == NOTE_HEX ? "0x%llx" : "%llu", note->value);
	add_mark(stacks, stack,
		 (struct mark){ clock_now(stacks, stack), "note", xstrdup(note->label), text });
}

static void take_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	struct stacks *stacks = to_stacks(view);
	struct call_stack *stack = stack_at(stacks, now);
	u64 time = clock_at(stacks, event->time, stack->counters.instructions);
	char *text;

	if (!stack_is_selected(stacks, stack))
		return;
	/* The track of a CPU does not say which thread the event is of. */
	text = now->thread->id ? xstrdup(event->text) :
				 xasprintf("%s-%llu: %s", event->comm, event->tid, event->text);
	add_mark(stacks, stack, (struct mark){ time, "ftrace", xstrdup(event->name), text });
}

void tracks_init(struct tracks *tracks, struct stack_view ops)
{
	ops.event = take_event;
	ops.gap = take_gap;
	ops.by_thread = true;
	stacks_init(&tracks->stacks, &ops);
	tracks->stacks.view.ftrace = take_ftrace;
}

void mark_free(struct mark *mark)
{
	free(mark->name);
	free(mark->text);
}
