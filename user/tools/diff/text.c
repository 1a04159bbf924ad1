// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A comparison for people. Lines of the first run begin with '-', and of the second with '+'. */
#include <string.h>

#include "console/terminal.h"
#include "lib/base/text.h"
#include "tools/diff/describe.h"

/* Limits on the text. The JSON has none. */
#define MAX_DIVERGENCES 8
#define MAX_FRAMES	24
#define MAX_FUNCTIONS	25

static const char signs[NR_RUNS] = { '-', '+' };

static void __printf(1, 2) say(const char *format, ...)
{
	__autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	printf("%s%s%s\n",
	       colour(*text == signs[0] ? COLOUR_RED :
		      *text == signs[1] ? COLOUR_GREEN :
					  COLOUR_NONE),
	       make_printable(text), colour(COLOUR_NONE));
}

static char *name_location(const struct source_place *location)
{
	if (location->file)
		return xasprintf("%s at %s:%d", location->function, location->file, location->line);
	if (location->code)
		return xasprintf("%s in %s+0x%llx", location->function, location->code->whole.name,
				 location->offset);
	return xstrdup(location->function ?: "");
}

static char *name_thread(const struct thread_log *thread_log)
{
	const struct moment *first = &thread_log->first;

	return first->thread->id ? xasprintf("%s-%llu", first->thread->comm, first->thread->tid) :
				   xstrdup(basename(first->stream->name));
}

static void print_side(char sign, const struct position *position,
		       const struct description *description)
{
	static const char *const phrases[] = {
		[MOVE_NOT_TAKEN] = "does not take the branch",
		[MOVE_TAKEN] = "takes the branch",
		[MOVE_INDIRECT] = "branches indirectly",
		[MOVE_ENTER] = "enters a function",
		[MOVE_END] = "ends",
	};
	__autofree char *thread = name_thread(position->thread_log);
	__autofree char *target = name_location(&description->target);
	__autofree char *when =
		xasprintf(" at %llu.%09llu s", description->nanoseconds / NSEC_PER_SEC,
			  description->nanoseconds % NSEC_PER_SEC);
	size_t shown = 0;

	say("%c %s%s %s%s%s", sign, thread, description->timed ? when : "",
	    phrases[position->move.kind], *target ? ", and goes on in " : "", target);
	for (size_t i = 0; i < description->stack.count; i++) {
		const struct source_place *frame = &description->stack.items[i];
		__autofree char *location = NULL;

		if (i >= MAX_FRAMES && !frame->is_own)
			continue;
		location = name_location(frame);
		say("%c     #%-2zu %s", sign, i, location);
		shown++;
	}
	if (shown < description->stack.count)
		say("%c     and %zu more", sign, description->stack.count - shown);
}

static bool have_same_bytes(const struct code_file *a, const struct code_file *b)
{
	return a->bytes.size == b->bytes.size &&
	       !memcmp(a->bytes.data, b->bytes.data, a->bytes.size);
}

/* If the difference is in a library, says which of the user's lines led there. */
static void print_own_frames(const struct description *sides)
{
	const struct source_place *a = own_frame(&sides[0]), *b = own_frame(&sides[1]);
	__autofree char *first = a ? name_location(a) : NULL, *second = b ? name_location(b) : NULL;

	if (!a || !b || (a == sides[0].stack.items && b == sides[1].stack.items))
		return;
	if (strcmp(first, second) != 0)
		say("  reached from %s, and from %s", first, second);
	else
		say("  reached from %s", first);
}

static void print_heading(const struct divergence *divergence, const struct description *sides)
{
	const struct source_place *a = sides[0].stack.items, *b = sides[1].stack.items;
	bool placed = sides[0].stack.count && sides[1].stack.count && a->code && b->code;
	__autofree char *place = NULL;

	if (!divergence->sides[0].thread_log || !divergence->sides[1].thread_log) {
		say("Only one run has this thread%s:",
		    divergence->after_gap ? ", but the other has gaps" : "");
		return;
	}
	if (placed && !strcmp(a->function, b->function) && a->line == b->line)
		place = name_location(a);
	say("The runs %s%s%s, after %llu equal branch%s:",
	    divergence->after_gap ? "are out of step after a gap" : "part", place ? " in " : "",
	    place ?: "", divergence->nr_equal, divergence->nr_equal == 1 ? "" : "es");
	print_own_frames(sides);
	if (placed && !strcmp(a->function, b->function) && !have_same_bytes(a->code, b->code))
		say("  (%s is not the same file in both, so it may be the code that differs here.)",
		    a->code->whole.name);
}

static void print_divergence(struct source_lines *lines, struct run *runs,
			     const struct divergence *divergence)
{
	struct description sides[NR_RUNS] = {};

	for (int i = 0; i < NR_RUNS; i++)
		sides[i] = describe_position(lines, &runs[i], &divergence->sides[i]);
	putchar('\n');
	print_heading(divergence, sides);
	for (int i = 0; i < NR_RUNS; i++) {
		if (divergence->sides[i].thread_log)
			print_side(signs[i], &divergence->sides[i], &sides[i]);
		vec_free(&sides[i].stack);
	}
}

static void print_functions(const struct diff *diff)
{
	size_t count = diff->functions.count, shown = min(count, (size_t)MAX_FUNCTIONS);

	if (!count)
		return;
	printf("\nFunctions whose counts differ:\n%10s %10s %12s %12s %12s  FUNCTION\n", "CALLS -",
	       "CALLS +", "INSNS -", "INSNS +", "CHANGE");
	for (size_t i = 0; i < shown; i++) {
		const struct function_counts *counts = &diff->functions.items[i];

		say("%10llu %10llu %12llu %12llu %+12lld  %s", counts->calls[0], counts->calls[1],
		    counts->instructions[0], counts->instructions[1],
		    (s64)(counts->instructions[1] - counts->instructions[0]), counts->name);
	}
	if (shown < count)
		say("and %zu more; --json lists all", count - shown);
}

void diff_print(const struct diff *diff)
{
	size_t count = diff->divergences.count, shown = min(count, (size_t)MAX_DIVERGENCES);
	struct source_lines lines = {};

	if (diff_verdict(diff) == VERDICT_EQUAL)
		return;
	say("--- %s", diff->runs[0].name);
	say("+++ %s", diff->runs[1].name);
	for (size_t i = 0; i < shown; i++)
		print_divergence(&lines, diff->runs, &diff->divergences.items[i]);
	if (shown < count)
		printf("\nand %zu more thread%s; --json lists all\n", count - shown,
		       plural(count - shown));
	print_functions(diff);
	source_lines_free(&lines);
}
