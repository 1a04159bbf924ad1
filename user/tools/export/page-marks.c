// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the page's timeline shows beside the calls: events, gaps and waits, a bounded number each. */
#include "tools/export/page.h"

/* The limit applies separately to gaps, events and waits. */
#define MAX_MARKS 20000

struct placed_mark {
	u32 track;
	bool is_gap;
	struct mark mark;
	u64 end; /* of a gap: when its stack was seen again */
};

struct wait {
	u32 track;
	u64 time;
	u64 length;
};

void page_marks_add(struct page_marks *marks, u32 track, struct mark mark)
{
	bool is_gap = !strcmp(mark.category, CATEGORY_GAP);
	bool fits = (is_gap ? marks->nr_gaps++ : marks->nr_events++) < MAX_MARKS;

	if (fits)
		*vec_push(&marks->marks) = (struct placed_mark){ track, is_gap, mark, mark.time };
	else
		mark_free(&mark);
	if (is_gap)
		*vec_slot(&marks->last_gaps, track) = fits ? marks->marks.count : 0;
}

static void drop_short_waits(struct page_marks *marks)
{
	marks->shortest_wait = 2 * marks->shortest_wait + 1;
	vec_keep_if(&marks->waits, wait, wait->length > marks->shortest_wait);
}

void page_marks_wait(struct page_marks *marks, const struct stacks *stacks,
		     const struct call_stack *stack, u64 until)
{
	u64 from = clock_now(stacks, stack);
	u64 to = track_clock(stacks, until, stack->counters.instructions);
	u32 track = stack_index(stacks, stack);

	if (stack->state == STACK_LOST) {
		u32 gap = *vec_slot(&marks->last_gaps, track);

		if (gap)
			marks->marks.items[gap - 1].end = to;
		return;
	}
	if (!stack_depth(stack) || to - from <= marks->shortest_wait)
		return;
	*vec_push(&marks->waits) = (struct wait){ track, from, to - from };
	while (marks->waits.count > MAX_MARKS)
		drop_short_waits(marks);
}

void page_marks_write(const struct page_marks *marks, FILE *out)
{
	fputs(",\n\"marks\":[", out);
	vec_for_each(placed, &marks->marks) {
		fprintf(out, "%s[%u,%llu,%llu,%d", comma(placed > marks->marks.items),
			placed->track, placed->mark.time, placed->end, placed->is_gap);
		write_text(out, ",", placed->mark.name);
		write_text(out, ",", placed->mark.text);
		putc(']', out);
	}
	fputs("],\n\"waits\":[", out);
	vec_for_each(wait, &marks->waits)
		fprintf(out, "%s[%u,%llu,%llu]", comma(wait > marks->waits.items), wait->track,
			wait->time, wait->length);
	putc(']', out);
}

void page_marks_free(struct page_marks *marks)
{
	vec_free_each(&marks->marks, placed, mark_free(&placed->mark));
	vec_free(&marks->last_gaps);
	vec_free(&marks->waits);
}
