// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/kept-run.h"

/* From the start of the cursor's line to the first point past @end. A curve ends with such a one. */
static void keep_curve(struct kept_run *kept, u64 end)
{
	const struct time_point *first = kept->cursor.next - 1, *last = kept->cursor.next;
	size_t size;

	while (last->position <= end)
		last++;
	size = (last + 1 - first) * sizeof(*first);
	kept->points = xmemdup(first, size, size);
	kept->cursor.next = kept->points + 1;
}

struct kept_run *kept_run_new(const struct path_ref_run *run, const struct moment *now)
{
	size_t refs_size = (run->end + 1 - run->first) * sizeof(struct path_ref);
	size_t edges_size = (run->end_edge - run->first_edge) * sizeof(struct call_edge);
	struct kept_run *kept = xcalloc(1, sizeof(*kept));
	struct path_ref *refs =
		xmemdup(run->first, refs_size, refs_size + PREFETCH_REFS * sizeof(*refs));

	kept->run = (struct path_ref_run){
		.first = refs,
		.end = refs + (run->end - run->first),
		.summaries = run->summaries,
		.edges = edges_size ?
				 xmemdup(run->edges + run->first_edge, edges_size, edges_size) :
				 xcalloc(1, sizeof(struct call_edge)),
		.end_edge = run->end_edge - run->first_edge,
		.cursor = &kept->cursor,
	};
	kept->cursor = *run->cursor;
	if (kept->cursor.next)
		keep_curve(kept, now->position + run_instructions(run));
	return kept;
}

void kept_run_free(struct kept_run *kept)
{
	free((void *)kept->run.first);
	free((void *)kept->run.edges);
	free(kept->points);
	free(kept);
}
