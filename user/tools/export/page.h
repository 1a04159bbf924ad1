/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writes the parts of the JSON within the page. It is too large to be built in memory first. */
#ifndef SPT_TOOLS_EXPORT_PAGE_H
#define SPT_TOOLS_EXPORT_PAGE_H

#include "tools/export/export.h"
#include "tools/export/period-profile.h"
#include "tools/export/tracks.h"

/* With commas between them. fprintf() would take several times as long for a page's millions. */
void write_number_list(FILE *out, const char *before, const u64 *numbers, size_t count);
#define write_numbers(out, before, ...)                              \
	write_number_list(out, before, (const u64[]){ __VA_ARGS__ }, \
			  ARRAY_SIZE(((const u64[]){ __VA_ARGS__ })))
/* Writes @before as it is, and then @text as a string. */
void write_text(FILE *out, const char *before, const char *text);
/* Writes the members from "periods" to "parts". Afterwards @profile can only be freed. */
void write_profile(FILE *out, struct period_profile *profile, const struct trace *trace);

static inline const char *comma(bool wanted)
{
	return wanted ? "," : "";
}

/* Writes the member "sources", for the functions of @shown. This decodes its trace once more. */
void write_sources(const struct export_options *options, const struct stacks *shown);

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
