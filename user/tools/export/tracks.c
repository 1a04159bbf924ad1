// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/text.h"
#include "lib/capture/ftrace-events.h"
#include "tools/export/tracks.h"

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
	u64 time = track_clock(stacks, event->time, stack->counters.instructions);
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
