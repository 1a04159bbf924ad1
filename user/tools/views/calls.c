// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The call trace, indented in the manner of ftrace's function graph. */
#include <limits.h>

#include "lib/base/text.h"
#include "lib/calls/inlined.h"
#include "lib/stack/stack.h"
#include "tools/views/listing.h"

#define NUMBER_WIDTH	   10
#define NUMBER_LIMIT	   1000000000 /* the first number too wide for its column */
#define INDENT		   2
#define MAX_INDENTED_DEPTH 100

struct calls {
	struct stacks stacks;
	struct listing listing;
	/* The latest call, not yet printed, so that a leaf function takes only one line. */
	const struct call_stack *held;
	struct moment held_moment;
	size_t held_index;
	/* Of the last line. */
	u64 last_time;
	u64 last_ticks;
};

static struct calls *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct calls, stacks);
}

static __always_inline char *put_indent(char *at, size_t depth)
{
	at = put_spaces(at, INDENT * (1 + min(depth, (size_t)MAX_INDENTED_DEPTH)));
	return depth > MAX_INDENTED_DEPTH ? put_text(put_decimal(put_text(at, "<"), depth), "> ") :
					    at;
}

/*
 * Keeps the printed times from going backwards. Streams are merged by the end times of their
 * blocks, so a frame found at a block's start may be slightly earlier than another stream's last
 * line. It is then shown with that line's time.
 */
static __attribute__((noinline)) char *begin_late_line(struct calls *calls,
						       const struct moment *now)
{
	struct moment later = *now;

	later.time = calls->last_time;
	later.ticks = calls->last_ticks;
	return put_prefix(line_begin(), &calls->listing, &later);
}

static __always_inline char *begin_line(struct calls *calls, const struct moment *now)
{
	if (unlikely(now->time < calls->last_time && now->timed))
		return begin_late_line(calls, now);
	calls->last_time = now->time;
	calls->last_ticks = now->ticks;
	return put_prefix(line_begin(), &calls->listing, now);
}

/* Begins a line that has no figures. */
static char *begin_plain_line(struct calls *calls, const struct moment *now, size_t depth)
{
	char *at = begin_line(calls, now);

	/* With a constant size, the compiler inlines the fill. */
	put_spaces(at, (size_t)NUMBER_WIDTH * 3);
	return put_indent(at + (size_t)NUMBER_WIDTH * (2 + calls->listing.shows_cycles), depth);
}

static __always_inline char *put_figure(char *at, u64 figure)
{
	char *end = put_spaces(at, NUMBER_WIDTH), *digit = end;

	if (unlikely(figure >= NUMBER_LIMIT))
		return put_decimal(at + 1, figure);
	for (; figure >= 10; figure /= 10)
		*--digit = (char)('0' + figure % 10);
	digit[-1] = (char)('0' + figure);
	return end;
}

static char *put_figures(char *at, const struct listing *listing, const struct call_stack *stack)
{
	const struct counters *from = &top_frame(stack)->entered, *to = &stack->counters;

	if (stack->now.timed)
		at = put_figure(at, listing_duration(listing, from->time, to->time));
	else
		at = put_text(put_spaces(at, NUMBER_WIDTH - 1), "-");
	if (listing->shows_cycles)
		at = put_figure(at, to->cycles - from->cycles);
	return put_figure(at, to->instructions - from->instructions);
}

static char *put_inlined_remark(char *at, const struct calls *calls, const struct frame *frame)
{
	static const char *const remarks[FRAME_THUNK] = {
		[FRAME_INFERRED] = ", already running",
		[FRAME_RESUMED] = ", resumed",
		[FRAME_INHERITED] = ", inherited",
	};
	__autofree char *path = NULL;

	at = put_text(put_text(put_text(at, " /* inlined"), remarks[frame->kind] ?: ""), " */");
	if (!calls->listing.shows_source || !frame->copy->call.path)
		return at;
	path = xasprintf("%.*s:%d", PATH_MAX, source_short_path(frame->copy->call),
			 frame->copy->call.line);
	return put_text(put_text(at, SOURCE_LEAD), make_printable(path));
}

static __always_inline char *put_call(char *at, struct calls *calls, const struct frame *frame,
				      const char *ending)
{
	static const char *const remarks[] = {
		[FRAME_INTERRUPT] = " /* asynchronous */",
		[FRAME_INFERRED] = " /* already running */",
		[FRAME_RESUMED] = " /* resumed */",
		[FRAME_INHERITED] = " /* inherited */",
	};

	at = put_place(at, frame->function->place);
	/* A demangled name brings its own parentheses. */
	if (!strchr(frame->function->name, '('))
		at = put_text(at, "()");
	at = put_text(at, ending);
	if (unlikely(frame->function->inlined))
		return put_inlined_remark(at, calls, frame);
	if (unlikely(remarks[frame->kind]))
		at = put_text(at, remarks[frame->kind]);
	if (likely(!calls->listing.shows_source) || frame->call == NOWHERE)
		return at;
	return put_branch_source(at, &calls->listing.source, &calls->stacks.blocks[frame->call]);
}

static void release(struct calls *calls)
{
	const struct call_stack *stack = calls->held;

	if (!stack)
		return;
	line_end(put_call(
		begin_plain_line(calls, &calls->held_moment, calls->held_index - stack->base),
		calls, &stack->frames.items[calls->held_index], " {"));
	calls->held = NULL;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct calls *calls = from_stacks(stacks);

	release(calls);
	calls->held = stack;
	calls->held_moment = stack->now;
	calls->held_index = stack->frames.count - 1;
}

static const char *closing_remark(const struct call_stack *stack, bool returned)
{
	if (!returned)
		return top_frame(stack)->suspended ? ", suspended */" : ", no return seen */";
	return stack->frames.count <= stack->nr_doubtful ? ", across a gap */" : " */";
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct calls *calls = from_stacks(stacks);
	const struct frame *frame = top_frame(stack);
	bool leaf = calls->held == stack &&
		    (returned || (frame->function->inlined && frame->suspended));
	char *at;

	if (!leaf)
		release(calls);
	calls->held = NULL;
	at = begin_line(calls, leaf ? &calls->held_moment : &stack->now);
	at = put_indent(put_figures(at, &calls->listing, stack), stack_depth(stack) - 1);
	if (leaf) {
		line_end(put_call(at, calls, frame, ";"));
		return;
	}
	at = put_place(put_text(at, "} /* "), frame->function->place);
	line_end(put_text(at, closing_remark(stack, returned)));
}

static void begin(struct stacks *stacks, const struct timeline *timeline)
{
	struct listing *listing = &from_stacks(stacks)->listing;
	__autofree char *columns = NULL;

	listing_begin(listing, timeline);
	columns = xasprintf("%*s%*s%*s  FUNCTION", NUMBER_WIDTH,
			    listing->raw_ticks ? "TICKS" : "NANOSEC",
			    NUMBER_WIDTH * listing->shows_cycles,
			    listing->shows_cycles ? "CYCLES" : "", NUMBER_WIDTH, "INSNS");
	listing_heading(listing, columns);
}

/* Begins a line that is indented like the top frame's callees. */
static char *begin_remark(struct stacks *stacks, const struct call_stack *stack)
{
	release(from_stacks(stacks));
	return begin_plain_line(from_stacks(stacks), &stack->now,
				min(stack_depth(stack), stacks->max_depth));
}

static void show_event(struct stacks *stacks, struct call_stack *stack,
		       const struct flow_event *event)
{
	if (event->kind == FLOW_NOTE)
		line_end(put_note(begin_remark(stacks, stack), &event->note));
}

static void show_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	line_end(put_gap(begin_remark(stacks, stack), gap));
}

static void show_switch(struct stacks *stacks, struct call_stack *from, struct call_stack *to)
{
	const struct call_stack *stack = to->goroutine ? to : from;
	char *at;

	if (stack->frames.count < stack->base)
		return;
	at = put_text(begin_remark(stacks, stack), to->goroutine ? "[on" : "[off");
	line_end(put_text(put_decimal(put_text(at, " goroutine "), stack->goroutine), "]"));
}

static void show_guess(struct stacks *stacks, struct call_stack *stack, enum guess guess)
{
	static const char *const remarks[] = {
		[GUESS_LONG_JUMP] = "[inferred: the jump fits an outer frame too]",
		[GUESS_GOROUTINE] = "[inferred: the switch fits another goroutine too]",
		[GUESS_COROUTINE] = "[inferred: the switch fits another coroutine too]",
	};

	line_end(put_text(begin_remark(stacks, stack), remarks[guess]));
}

static void show_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	struct stacks *stacks = to_stacks(view);
	const struct call_stack *stack = stack_at(stacks, now);

	if (stack->frames.count >= stack->base)
		line_end(put_ftrace(begin_remark(stacks, stack), event));
}

/* Gives the lines that close all threads' open calls the same, final time. */
static void align_endings(struct stacks *stacks)
{
	struct moment last = {};

	vec_for_each(stack, &stacks->all)
		if ((*stack)->now.time >= last.time && (*stack)->now.timed)
			last = (*stack)->now;
	vec_for_each(stack, &stacks->all) {
		(*stack)->now.time = last.time;
		(*stack)->now.ticks = last.ticks;
	}
}

static void end(struct stacks *stacks)
{
	listing_end(&from_stacks(stacks)->listing.view);
	stacks_free(stacks);
}

struct view *calls_view(const struct view_options *options)
{
	static const struct stack_view ops = {
		.begin = begin,
		.enter = enter,
		.leave = leave,
		.event = show_event,
		.guessed = show_guess,
		.switched = show_switch,
		.gap = show_gap,
		.ending = align_endings,
		.end = end,
	};
	struct calls *calls = xcalloc(1, sizeof(*calls));

	stacks_init(&calls->stacks, &ops);
	calls->listing.raw_ticks = options->raw_ticks;
	calls->listing.shows_source = options->source;
	calls->stacks.view.ftrace = show_ftrace;
	return &calls->stacks.view;
}
