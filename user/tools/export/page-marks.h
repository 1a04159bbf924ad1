/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the page's timeline shows beside the calls: events, gaps and waits, a bounded number each. */
#ifndef SPT_TOOLS_EXPORT_PAGE_MARKS_H
#define SPT_TOOLS_EXPORT_PAGE_MARKS_H

#include "tools/export/tracks.h"

/* All zeroes to begin with. */
struct page_marks {
	VEC(struct placed_mark) marks;
	u64 nr_events; /* both include the marks dropped at the limit */
	u64 nr_gaps;
	VEC(u32) last_gaps; /* by track: 1 + the index of the mark, or 0 if it was past the limit */
	VEC(struct wait) waits;
	u64 shortest_wait;
};

/* Takes over the mark's texts. */
void page_marks_add(struct page_marks *marks, u32 track, struct mark mark);
/* For a stack view's wait. */
void page_marks_wait(struct page_marks *marks, const struct stacks *stacks,
		     const struct call_stack *stack, u64 until);
/* Writes the members "marks" and "waits". */
void page_marks_write(const struct page_marks *marks, FILE *out);
void page_marks_free(struct page_marks *marks);

#endif
