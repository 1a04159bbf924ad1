// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "tools/export/page-json.h"
#include "tools/export/tracks.h"

#define MAX_NODES	    100000
#define MAX_SHOWN_PATH_ROWS 50000

/* Without a '<', no text can end the element that holds the JSON, or begin a comment in it. */
void write_text(FILE *out, const char *before, const char *text)
{
	__autofree char *printable = make_printable(xstrdup(text));

	fprintf(out, "%s\"", before);
	for (const char *at = printable; *at; at++) {
		if (strchr("\"\\<", *at))
			fprintf(out, "\\u%04x", *at);
		else
			putc(*at, out);
	}
	putc('"', out);
}

/* Times stay on the sideband's clock, so that the page's sums lose nothing to rounding. */
static void write_usage(FILE *out, struct usage usage)
{
	fprintf(out, ",%llu,%llu,%llu", usage.instructions, usage.running, usage.waiting);
}

/* Writes when each begins, and when the last ends. */
static void write_periods(FILE *out, const struct period_profile *profile,
			  const struct trace *trace)
{
	u64 first = profile->first_time >> profile->shift;

	fputs(",\n\"periods\":[", out);
	for (u64 i = first; i <= profile->last_time >> profile->shift; i++)
		fprintf(out, "%llu,",
			clock_length(trace, max(i << profile->shift, profile->first_time)));
	fprintf(out, "%llu]", clock_length(trace, profile->last_time) + 1);
}

/* The next node that is pinned, or has one part in @parts of the time or of the instructions. */
static struct call_node *next_node(const struct call_tree *tree, const struct call_node *node,
				   u64 parts)
{
	struct call_node *next = call_tree_next(node, false);
	struct cost whole = tree->root.total;

	while (next &&
	       (next->function == &merged_paths ||
		(!next->is_pinned && next->total.instructions <= whole.instructions / parts &&
		 next->total.time <= whole.time / parts)))
		next = call_tree_next(next, true);
	return next;
}

static bool fits(const struct call_tree *tree, u64 parts)
{
	const struct call_node *node = &tree->root;

	for (size_t count = 0; node && count <= MAX_NODES; count++)
		node = next_node(tree, node, parts);
	return !node;
}

static void **slot_of(struct table *indexes, u64 number)
{
	return table_slot(indexes, &number, sizeof(number));
}

/* Leaves in each row of a path the index of its node, and empties those that have none. */
static void write_tree(FILE *out, struct period_profile *profile)
{
	struct call_tree *tree = &profile->tree;
	struct table indexes = {}; /* 1 + the index, by the number of the path */
	struct call_node *node;
	u64 parts = BIT(32);

	/* A path that is small in the whole may be most of a short process. */
	vec_for_each(row, &profile->paths.rows)
		*slot_of(&indexes, row->key.subject) = row;
	for (node = tree->root.child; node; node = call_tree_next(node, false))
		if (table_get(&indexes, &path_of(node)->number, sizeof(u64)))
			call_tree_pin(node);
	table_free(&indexes, NULL);
	while (parts > 1 && !fits(tree, parts))
		parts /= 2;
	fputs(",\n\"tree\":[", out);
	node = &tree->root;
	for (size_t count = 0; (node = next_node(tree, node, parts)); count++) {
		fprintf(out, "%s%u,%u,%llu", comma(count), node->depth - 1, node->function->id,
			node->calls);
		write_usage(out, path_of(node)->total);
		if (node->is_pinned)
			*slot_of(&indexes, path_of(node)->number) = (void *)(count + 1);
	}
	fprintf(out, "],\n\"slack\":%llu,\"droppedPaths\":%d", tree->slack.instructions,
		profile->has_dropped_paths);
	vec_for_each(row, &profile->paths.rows) {
		size_t index = (size_t)table_get(&indexes, &row->key.subject, sizeof(u64));

		if (index)
			row->key.subject = index - 1;
		else
			*row = (struct period_row){};
	}
	table_free(&indexes, NULL);
	period_table_rebuild(&profile->paths);
}

/* Writes the rows of one process and period, from *@index on. Each subject follows from the last. */
static void write_rows(FILE *out, const struct period_table *table, size_t *index,
		       struct period_key key, bool has_self)
{
	fputs(",[", out);
	for (size_t first = *index; *index < table->rows.count; ++*index) {
		const struct period_row *row = &table->rows.items[*index];

		if (row->key.process != key.process || row->key.period != key.period)
			break;
		fprintf(out, "%s%llu,%llu", comma(*index > first), row->key.subject - key.subject,
			row->calls);
		key.subject = row->key.subject;
		write_usage(out, row->total);
		if (has_self)
			write_usage(out, row->self);
	}
	putc(']', out);
}

void write_profile(FILE *out, struct period_profile *profile, const struct trace *trace)
{
	size_t function = 0, path = 0;

	period_profile_end(profile, MAX_SHOWN_PATH_ROWS);
	write_periods(out, profile, trace);
	write_tree(out, profile);
	period_table_sort(&profile->functions);
	period_table_sort(&profile->paths);
	fputs(",\n\"parts\":[", out);
	/* Wherever a path has a row, a function has one. */
	while (function < profile->functions.rows.count) {
		struct period_key key = profile->functions.rows.items[function].key;

		key.subject = 0;
		fprintf(out, "%s\n[%u,%llu", comma(function), key.process,
			(key.period >> profile->shift) - (profile->first_time >> profile->shift));
		write_rows(out, &profile->functions, &function, key, true);
		write_rows(out, &profile->paths, &path, key, false);
		putc(']', out);
	}
	putc(']', out);
}
