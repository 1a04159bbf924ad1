// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints a call stack as a debugger does, from the innermost frame out. */
#include "lib/base/text.h"
#include "tools/views/crashes.h"
#include "tools/views/listing.h"

/* A recursion through at most this many functions is shown only once. */
#define MAX_CYCLE   16
#define MIN_REPEATS 3
/* Of a longer backtrace, the middle is left out. */
#define INNER_LINES 200
#define OUTER_LINES 30

struct backtrace_line {
	struct place place;
	bool has_address;
	u64 address;
	const char *remark; /* a constant */
};

struct backtrace {
	const struct stacks *stacks;
	const struct image *image;
	const struct moment *now;
	VEC(struct backtrace_line) lines;
};

static struct backtrace_line line_at(const struct backtrace *trace, u64 address)
{
	return (struct backtrace_line){
		place_at(trace->image, trace->now->space, address, known_time(trace->now)),
		true,
		address,
		"",
	};
}

/* Finds the address at which offset 0 of @function's file would be mapped. */
static bool find_file(const struct backtrace *trace, const struct function *function, u64 *start)
{
	u32 region = trace->stacks->blocks[function->block].region;

	if (!region || !image_locate(trace->image, trace->now->space, region, start))
		return false;
	*start -= image_region(trace->image, region)->offset;
	return true;
}

/* Returns the line for @frame, at the place where it made its call or was interrupted. */
static struct backtrace_line line_of_caller(const struct backtrace *trace,
					    const struct frame *frame)
{
	const struct frame *callee = frame + 1;
	const struct block *call = &trace->stacks->blocks[callee->call];
	struct backtrace_line line = { frame->function->place, .remark = "" };
	u64 start;

	if (callee->kind == FRAME_INTERRUPT && callee->resume.symbol) {
		if (find_file(trace, frame->function, &start))
			line = line_at(trace, start + callee->resume.symbol->offset +
						      callee->resume.offset);
		line.has_address &= line.place.symbol == callee->resume.symbol;
		line.place = callee->resume;
	} else if (callee->call != NOWHERE &&
		   image_locate(trace->image, trace->now->space, call->region, &start)) {
		line = line_at(trace, start + call->offset + branch_offset(call));
	}
	if (callee->kind == FRAME_INTERRUPT)
		line.remark = " /* interrupted by a signal */";
	else if (callee->kind == FRAME_TAIL)
		line.remark = " /* tail call */";
	else if (callee->call == NOWHERE)
		line.remark = " /* inferred */";
	return line;
}

static void gather(struct backtrace *trace, const struct call_stack *stack, u64 address,
		   u64 last_branch)
{
	const struct frame *frames = stack->frames.items;
	struct backtrace_line top = line_at(trace, address);
	size_t depth = stack->frames.count;

	while (depth && frames[depth - 1].function->in_kernel)
		depth--;
	/* A signal handler returned, and the same instruction faulted again: drop its frame. */
	if (depth && frames[depth - 1].finished &&
	    frames[depth - 1].resume.symbol == top.place.symbol &&
	    frames[depth - 1].resume.offset == top.place.offset)
		depth--;
	*vec_push(&trace->lines) = top;
	/*
	 * A branch to an invalid address has no frame, so show the branch too. If it was a return,
	 * the frame that it returned from is already gone.
	 */
	if (!top.place.symbol && last_branch) {
		top = line_at(trace, last_branch);
		*vec_push(&trace->lines) = top;
	}
	if (depth && top.place.symbol != frames[depth - 1].function->place.symbol &&
	    (!top.place.symbol || !trace->lines.items->place.symbol))
		*vec_push(&trace->lines) =
			(struct backtrace_line){ frames[depth - 1].function->place, .remark = "" };
	for (; depth > 1; depth--) {
		const struct frame *frame = &frames[depth - 2];
		struct backtrace_line line = line_of_caller(trace, frame);

		if (depth - 1 <= stack->nr_doubtful && !*line.remark)
			line.remark = " /* from before a gap */";
		else if (depth - 1 <= stack->nr_guessed && !*line.remark)
			line.remark = " /* inferred */";
		if (!frame->function->in_kernel &&
		    (frame->function->role != ROLE_STUB || line.has_address))
			*vec_push(&trace->lines) = line;
	}
}

static bool is_same_line(const struct backtrace_line *a, const struct backtrace_line *b)
{
	return a->address == b->address && a->place.symbol == b->place.symbol;
}

/* How many lines from @first on only repeat the *@cycle lines before it. */
static size_t count_repeats(const struct backtrace *trace, size_t first, size_t *cycle)
{
	const struct backtrace_line *lines = trace->lines.items;

	for (*cycle = 1; *cycle <= min(first, (size_t)MAX_CYCLE); ++*cycle) {
		size_t end = first;

		while (end < trace->lines.count && is_same_line(&lines[end], &lines[end - *cycle]))
			end++;
		if (end - first >= MIN_REPEATS * *cycle)
			return end - first - (end - first) % *cycle;
	}
	return 0;
}

static void show_line(const struct backtrace *trace, struct source_column *source, size_t number)
{
	const struct backtrace_line *line = &trace->lines.items[number];
	char *start = line_begin(), *at = put_decimal(put_text(start, "#"), number);

	at = put_padding(put_text(at, " "), start, snprintf(NULL, 0, "#%zu ", trace->lines.count));
	at = line->has_address ? put_hex_field(at, line->address, 16) : put_spaces(at, 16);
	at = put_text(put_place(put_text(at, " "), line->place), line->remark);
	if (line->has_address)
		at = source_column_put(at, source, SOURCE_LEAD, trace->now->space, line->address,
				       UNKNOWN_TIME);
	line_end(at);
}

void show_backtrace(struct stacks *stacks, const struct moment *now, u64 address, u64 last_branch)
{
	struct backtrace trace = { stacks, &stacks->timeline->trace->image, now, {} };
	struct source_column source = { .image = trace.image, .found_any = true };
	size_t shown = 0;

	gather(&trace, stack_at(stacks, now), address, last_branch);
	for (size_t number = 0, cycle; number < trace.lines.count; shown++) {
		size_t skipped = count_repeats(&trace, number, &cycle);
		size_t left = trace.lines.count - number;
		char *at = line_begin();

		if (skipped) {
			line_end(at + sprintf(at, "#    the last %zu frame%s, %zu more times",
					      cycle, plural(cycle), skipped / cycle));
		} else if (shown >= INNER_LINES && left > OUTER_LINES) {
			skipped = left - OUTER_LINES;
			line_end(at +
				 sprintf(at, "#    %zu more frame%s", skipped, plural(skipped)));
		} else {
			show_line(&trace, &source, number);
		}
		number += skipped ?: 1;
	}
	source_column_end(&source);
	vec_free(&trace.lines);
}
