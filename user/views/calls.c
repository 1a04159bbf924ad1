// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The call trace, indented in the manner of ftrace's function graph. */
#include "timeline/stack.h"
#include "views/listing.h"
#include "views/views.h"

#define NUMBER_WIDTH	   10
#define INDENT		   2
#define MAX_INDENTED_DEPTH 100

struct calls {
	struct listing listing;
	struct stacks stacks;
	/* An entry that is held back, so that a function that calls nothing takes one line. */
	const struct call_stack *held;
	struct moment held_moment;
	size_t held_depth;
};

static struct calls *from_stacks(struct stacks *stacks)
{
	return (struct calls *)((char *)stacks - offsetof(struct calls, stacks));
}

static char *put_indent(char *at, size_t depth)
{
	at = put_spaces(at, INDENT * (1 + min(depth, (size_t)MAX_INDENTED_DEPTH)));
	return depth > MAX_INDENTED_DEPTH ? put_text(put_decimal(put_text(at, "<"), depth), "> ") :
					    at;
}

/* Begins a line that has no figures. */
static char *begin_plain_line(struct calls *calls, const struct moment *now, size_t depth)
{
	char *at = put_prefix(line_begin(), &calls->listing, now);

	return put_indent(put_spaces(at, NUMBER_WIDTH * (2 + calls->listing.shows_cycles)), depth);
}

static char *put_figure(char *at, u64 figure)
{
	return put_decimal_field(put_text(at, " "), figure, NUMBER_WIDTH - 1, ' ');
}

static char *put_figures(char *at, const struct listing *listing, const struct call_stack *stack)
{
	const struct mileage *from = &vec_last(&stack->frames)->entered, *to = &stack->mileage;

	if (stack->now.timed)
		at = put_figure(at, listing_duration(listing, from->time, to->time));
	else
		at = put_text(put_spaces(at, NUMBER_WIDTH - 1), "-");
	if (listing->shows_cycles)
		at = put_figure(at, to->cycles - from->cycles);
	return put_figure(at, to->instructions - from->instructions);
}

static char *put_call(char *at, const struct frame *frame, const char *ending)
{
	at = put_place(at, frame->function);
	/* A demangled name brings its own parentheses. */
	if (!frame->function.symbol || !strchr(frame->function.symbol->name, '('))
		at = put_text(at, "()");
	at = put_text(at, ending);
	if (frame->kind == FRAME_INTERRUPT)
		return put_text(at, " /* asynchronous */");
	return put_text(at, frame->kind == FRAME_INFERRED ? " /* already running */" : "");
}

static void release(struct calls *calls)
{
	if (!calls->held)
		return;
	line_end(put_call(begin_plain_line(calls, &calls->held_moment, calls->held_depth),
			  &calls->held->frames.items[calls->held_depth], " {"));
	calls->held = NULL;
}

static void enter(struct stacks *stacks, const struct call_stack *stack)
{
	struct calls *calls = from_stacks(stacks);

	release(calls);
	calls->held = stack;
	calls->held_moment = stack->now;
	calls->held_depth = stack->frames.count - 1;
}

static void leave(struct stacks *stacks, const struct call_stack *stack, bool returned)
{
	struct calls *calls = from_stacks(stacks);
	const struct frame *frame = vec_last(&stack->frames);
	bool leaf = calls->held == stack && returned;
	char *at;

	if (!leaf)
		release(calls);
	calls->held = NULL;
	at = put_prefix(line_begin(), &calls->listing, leaf ? &calls->held_moment : &stack->now);
	at = put_indent(put_figures(at, &calls->listing, stack), stack->frames.count - 1);
	if (leaf) {
		line_end(put_call(at, frame, ";"));
		return;
	}
	at = put_place(put_text(at, "} /* "), frame->function);
	line_end(put_text(at, returned ? " */" : ", no return seen */"));
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct calls *calls = (struct calls *)view;
	struct listing *listing = &calls->listing;
	__autofree char *columns = NULL;

	listing_begin(listing, timeline);
	stacks_init(&calls->stacks, timeline->trace, &listing->names);
	columns = xasprintf("%*s%*s%*s  FUNCTION", NUMBER_WIDTH,
			    listing->raw_ticks ? "TICKS" : "NANOSEC",
			    NUMBER_WIDTH * listing->shows_cycles,
			    listing->shows_cycles ? "CYCLES" : "", NUMBER_WIDTH, "INSNS");
	listing_heading(listing, columns);
}

static void show_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct stacks *stacks = &((struct calls *)view)->stacks;

	stack_run(stacks, stack_at(stacks, now), steps, count);
}

static void show_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct calls *calls = (struct calls *)view;
	struct call_stack *stack = stack_at(&calls->stacks, now);

	stack_event(stack, event);
	if (event->kind != FLOW_NOTE)
		return;
	release(calls);
	line_end(put_note(begin_plain_line(calls, now, stack->frames.count), &event->note));
}

static void show_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct calls *calls = (struct calls *)view;
	struct call_stack *stack = stack_at(&calls->stacks, now);

	stack_gap(stack);
	release(calls);
	line_end(put_gap(begin_plain_line(calls, now, stack->frames.count), gap));
}

static void end(struct view *view)
{
	struct stacks *stacks = &((struct calls *)view)->stacks;
	struct moment last = {};

	/* The lines that close each thread's open calls all bear the last time. */
	for (size_t i = 0; i < stacks->count; i++)
		if (stacks->all[i].now.time >= last.time && stacks->all[i].now.timed)
			last = stacks->all[i].now;
	for (size_t i = 0; i < stacks->count; i++) {
		stacks->all[i].now.time = last.time;
		stacks->all[i].now.ticks = last.ticks;
	}
	stacks_finish(stacks);
	listing_end(view);
}

struct view *calls_view(const struct view_options *options)
{
	struct calls *calls = xcalloc(1, sizeof(*calls));

	calls->listing.view = (struct view){
		.begin = begin,
		.steps = show_steps,
		.event = show_event,
		.gap = show_gap,
		.end = end,
	};
	calls->listing.raw_ticks = options->raw_ticks;
	calls->stacks.enter = enter;
	calls->stacks.leave = leave;
	return &calls->listing.view;
}
