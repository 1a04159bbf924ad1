// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "tools/export/folded-lines.h"
#include "tools/views/figures.h"

/* Each line repeats its whole path, so the file grows with the square of the depth. */
#define MAX_FOLDED_DEPTH 1000
#define MERGED		 "[merged]"

struct writer {
	FILE *out;    /* NULL to measure only */
	u64 limit;    /* it gives up past this size */
	u64 lightest; /* a path with a smaller total is merged */
	VEC(char) path;
	u64 size;
	u64 merged; /* the total weight of the merged paths */
	bool is_cut;
};

static void sum_up(struct folded_tree *tree)
{
	for (size_t i = tree->nodes.count; i--;) {
		struct folded_node *node = &tree->nodes.items[i];

		node->total = node->weight;
		node->all_gaps = node->gaps;
		node->count = 1;
		while (i + node->count < tree->nodes.count &&
		       node[node->count].depth > node->depth) {
			const struct folded_node *child = node + node->count;

			node->total += child->total;
			node->all_gaps |= child->all_gaps;
			node->count += child->count;
		}
	}
}

/* The format cannot quote its separator, so ';' in a name becomes ':'. */
static void push_name(struct writer *writer, const char *name)
{
	if (writer->path.count)
		*vec_push(&writer->path) = ';';
	for (name = *name ? name : "[unknown]"; *name; name++)
		*vec_push(&writer->path) = (char)(*name == ';' ? ':' : *name);
}

static void write_line(struct writer *writer, const char *ending, int length)
{
	writer->size += writer->path.count + length;
	if (!writer->out)
		return;
	if (writer->path.count)
		fwrite(writer->path.items, 1, writer->path.count, writer->out);
	fputs(ending, writer->out);
}

/* A gap gets a line of weight 0: its cost is unknown, and this keeps the totals exact. */
static void write_lines(struct writer *writer, u64 weight, u32 gaps)
{
	char ending[128];

	if (weight)
		write_line(writer, ending, snprintf(ending, sizeof(ending), " %llu\n", weight));
	for (; gaps; gaps &= gaps - 1)
		write_line(writer, ending,
			   snprintf(ending, sizeof(ending), "%s[gap: %s] 0\n",
				    writer->path.count ? ";" : "",
				    gap_cause_name(__builtin_ctz(gaps))));
}

static void write_node(struct writer *writer, const struct folded_node *node)
{
	const struct folded_node *child, *end = node + node->count;
	size_t length = writer->path.count;
	u64 merged = 0;
	u32 gaps = 0;

	if (node->depth == MAX_FOLDED_DEPTH) {
		writer->is_cut |= node->count > 1;
		write_lines(writer, node->total, node->all_gaps);
		return;
	}
	write_lines(writer, node->weight, node->gaps);
	for (child = node + 1; child < end && writer->size <= writer->limit;
	     child += child->count) {
		if (!child->name || child->total < writer->lightest) {
			merged += child->total;
			gaps |= child->all_gaps;
			continue;
		}
		push_name(writer, child->name);
		write_node(writer, child);
		writer->path.count = length;
	}
	push_name(writer, MERGED);
	write_lines(writer, merged, gaps);
	writer->path.count = length;
	writer->merged += merged;
}

static bool fits(const struct folded_node *root, u64 lightest, u64 limit)
{
	struct writer trial = { .limit = limit, .lightest = lightest };

	write_node(&trial, root);
	vec_free(&trial.path);
	return trial.size <= limit;
}

/*
 * Binary search for the smallest merging threshold with which the output fits @limit, to within a
 * sixteenth. A threshold above the root's total merges everything into one line.
 */
static u64 find_lightest(const struct folded_node *root, u64 limit)
{
	u64 too_low = 0, enough = root->total + 1;

	if (!limit || fits(root, 0, limit))
		return 0;
	while (enough - too_low > enough / 16 + 1) {
		u64 middle = too_low + (enough - too_low) / 2;

		*(fits(root, middle, limit) ? &enough : &too_low) = middle;
	}
	return enough;
}

void folded_write(struct folded_tree *tree, const struct export_options *options)
{
	const struct folded_node *root = tree->nodes.items;
	struct writer writer = { .out = options->out, .limit = U64_MAX };

	sum_up(tree);
	writer.lightest = find_lightest(root, options->max_size);
	write_node(&writer, root);
	if (writer.is_cut)
		notice("paths are cut at %d names; the last has the weight of all below it",
		       MAX_FOLDED_DEPTH);
	if (writer.merged)
		notice("%s%s, with a weight of %s of %s in all, end in " MERGED
		       " to fit --max-size; '--max-size none' keeps them",
		       writer.lightest ? "the paths lighter than " : "the lightest paths",
		       writer.lightest ? count_figure(writer.lightest).text : "",
		       count_figure(writer.merged).text, count_figure(root->total).text);
	vec_free(&writer.path);
	vec_free(&tree->nodes);
}
