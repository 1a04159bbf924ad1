// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/put.h"
#include "lib/base/text.h"
#include "tools/export/page.h"
#include "tools/export/tracks.h"

#define MAX_NODES	    100000
#define MAX_SHOWN_PATH_ROWS 50000

/* Escapes '<' too, so that no text can close the <script> element or open an HTML comment. */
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

void write_number_list(FILE *out, const char *before, const u64 *numbers, size_t count)
{
	fputs_unlocked(before, out);
	for (size_t i = 0; i < count; i++) {
		char text[MAX_DECIMAL_DIGITS], *end = put_decimal(text, numbers[i]);

		if (i)
			putc_unlocked(',', out);
		for (const char *at = text; at < end; at++)
			putc_unlocked(*at, out);
	}
}

/* Times stay on the sideband's clock, so that the page's sums lose nothing to rounding. */
static void write_usage(FILE *out, struct usage usage)
{
	write_numbers(out, ",", usage.instructions, usage.running, usage.waiting);
}

/* Writes the start of each period, and the end of the last. */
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

static int order_by_caller(const void *left, const void *right)
{
	const struct booking *a = *(const struct booking *const *)left;
	const struct booking *b = *(const struct booking *const *)right;

	return compare(a->caller, b->caller) ?: compare(a->function, b->function);
}

struct tree_writer {
	FILE *out;
	const struct path_table *tree;
	VEC(const struct booking *) by_caller;
	u32 *numbers; /* by the index of a path: from 1, in the order of writing */
	u32 count;
};

static void write_callees(struct tree_writer *writer, u64 caller, unsigned int depth)
{
	size_t i = vec_partition_point(&writer->by_caller, item, (*item)->caller < caller);

	for (; i < writer->by_caller.count && depth < MAX_PATH_DEPTH; i++) {
		const struct booking *key = writer->by_caller.items[i];
		size_t index = key - writer->tree->recent;
		const struct path *path = &writer->tree->paths[index];

		if (key->caller != caller)
			break;
		write_numbers(writer->out, comma(writer->count), depth, key->function, path->calls);
		write_usage(writer->out, path->total);
		writer->numbers[index] = ++writer->count;
		write_callees(writer, key->path, depth + 1);
	}
}

/* Also replaces the path hash in each row by its node's index, and drops rows without a node. */
static void write_tree(FILE *out, struct period_profile *profile)
{
	const struct path_table *tree = &profile->tree;
	struct tree_writer writer = { out, tree, .numbers = xcalloc(tree->count + 1, sizeof(u32)) };

	for (size_t i = 0; i < tree->count; i++)
		*vec_push(&writer.by_caller) = &tree->recent[i];
	vec_sort(&writer.by_caller, order_by_caller);
	fputs(",\n\"tree\":[", out);
	write_callees(&writer, 0, 0);
	fprintf(out, "],\n\"prunedPaths\":%d,\"droppedPaths\":%d", tree->has_lost_costs,
		profile->nr_ranks < NR_RANKS);
	vec_for_each(row, &profile->paths.rows) {
		const struct path *path = path_table_find(tree, row->key.subject);
		u32 number = path ? writer.numbers[path - tree->paths] : 0;

		if (number)
			row->key.subject = number - 1;
		else
			*row = (struct period_row){};
	}
	period_table_rebuild(&profile->paths);
	vec_free(&writer.by_caller);
	free(writer.numbers);
}

/* Writes the rows of one process and period, from *@index on. Subjects are delta-encoded. */
static void write_rows(FILE *out, const struct period_table *table, size_t *index,
		       struct period_key key, bool has_self)
{
	fputs(",[", out);
	for (size_t first = *index; *index < table->rows.count; ++*index) {
		const struct period_row *row = &table->rows.items[*index];

		if (row->key.process != key.process || row->key.period != key.period)
			break;
		write_numbers(out, comma(*index > first), row->key.subject - key.subject,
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

	period_profile_end(profile, MAX_NODES, MAX_SHOWN_PATH_ROWS);
	write_periods(out, profile, trace);
	write_tree(out, profile);
	period_table_sort(&profile->functions);
	period_table_sort(&profile->paths);
	fputs(",\n\"parts\":[", out);
	/* Every process and period with path rows also has function rows, so none is missed. */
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
