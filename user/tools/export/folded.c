// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One line for each path of calls, "thread;outer;inner weight", from which flame graphs are made. */
#include <string.h>

#include "tools/analysis/call-tree.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/export/export.h"
#include "tools/export/tracks.h"
#include "lib/merge/samples.h"
#include "tools/views/figures.h"

/* Each line repeats its whole path, so the file grows with the square of the depth. */
#define MAX_FOLDED_DEPTH 1000
#define MERGED		 "[merged]"

struct folded_node {
	const char *name; /* NULL in the root, and where paths have been merged already */
	u32 depth;	  /* 0 in the root */
	u32 gaps;	  /* a bit for each cause */
	u64 weight;
	/* Sums over the node's subtree, filled in by folded_write(). */
	u64 total;
	size_t count;
	u32 all_gaps;
};

struct folded_tree {
	VEC(struct folded_node) nodes; /* in preorder */
};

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

/* Merges the lightest paths until the lines fit the size limit. Frees @tree. */
static void folded_write(struct folded_tree *tree, const struct export_options *options)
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

struct folded {
	struct stacks stacks;
	struct exporter exporter;
	const struct export_options *options;
	struct call_tree tree;
	struct table gap_causes; /* by node: a bit for each */
};

static struct folded *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct folded, stacks);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct folded *folded = from_stacks(stacks);

	if (folded->options->max_size)
		call_tree_bound(&folded->tree, stacks);
	call_tree_enter(&folded->tree, stack);
}

static bool take_call(struct stacks *stacks, struct call_stack *stack,
		      const struct paired_call *call)
{
	struct folded *folded = from_stacks(stacks);

	if (folded->options->max_size && call_tree_is_full(&folded->tree, call->size))
		return false;
	call_tree_add_call(&folded->tree, stacks, stack->data, call, NULL);
	return true;
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	call_tree_leave(&from_stacks(stacks)->tree, stack);
}

static void take_gap(struct stacks *stacks, struct call_stack *stack, const struct gap *gap)
{
	struct folded *folded = from_stacks(stacks);
	size_t node = (size_t)(stack->data ?: &folded->tree.root);
	void **causes = table_slot(&folded->gap_causes, &node, sizeof(node));

	*causes = (void *)((size_t)*causes | BIT(gap->cause));
	call_tree_pin(stack->data);
}

static const char *name_of(const struct call_node *node)
{
	if (!node->parent || node->function == &merged_paths)
		return NULL;
	return node->function ? node->function->name : node->thread->comm;
}

static u64 weight_of(const struct folded *folded, const struct call_node *node)
{
	switch (folded->options->weight) {
	case WEIGHT_CALLS:
		return node->calls;
	case WEIGHT_TIME:
		return clock_length(folded->stacks.timeline->trace, node->self.time);
	default:
		return node->self.instructions;
	}
}

static size_t causes_at(const struct folded *folded, const struct call_node *node)
{
	size_t key = (size_t)node;

	return (size_t)table_get(&folded->gap_causes, &key, sizeof(key));
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct folded *folded = container_of(exporter, struct folded, exporter);
	struct folded_tree tree = {};

	call_tree_sort(&folded->tree, folded->options->weight == WEIGHT_TIME);
	for (struct call_node *node = &folded->tree.root; node; node = call_tree_next(node, false))
		*vec_push(&tree.nodes) = (struct folded_node){
			.name = name_of(node),
			.depth = node->depth,
			.gaps = causes_at(folded, node),
			.weight = node->function ? weight_of(folded, node) : 0,
		};
	folded_write(&tree, folded->options);
	table_free(&folded->gap_causes, NULL);
	call_tree_free(&folded->tree);
	stacks_free(&folded->stacks);
	free(folded);
	return 0;
}

struct exporter *folded_exporter(const struct export_options *options)
{
	static const struct stack_view ops = {
		.enter = enter,
		.leave = leave,
		.takes_call = take_call,
		.gap = take_gap,
		.by_thread = true,
	};
	struct folded *folded = xcalloc(1, sizeof(*folded));

	stacks_init(&folded->stacks, &ops);
	folded->exporter = (struct exporter){ &folded->stacks.view, finish };
	folded->options = options;
	folded->tree.by_thread = true;
	return &folded->exporter;
}

struct sampled_paths {
	struct call_tree tree; /* identity is a name, and instructions a weight */
	/* Weights of different events cannot be added, so only the first sample's event is used. */
	u32 event;
	u64 nr_others;
};

static void add_sample(void *context, const struct located_sample *sample)
{
	struct sampled_paths *paths = context;
	struct call_node *node = &paths->tree.root;

	if (!node->child)
		paths->event = sample->sample->event;
	if (sample->sample->event != paths->event) {
		paths->nr_others++;
		return;
	}
	node = call_tree_child(&paths->tree, node, sample->now.thread->comm);
	for (size_t i = sample->nr_frames; i--;) {
		const struct symbol *symbol = sample->frames[i].place.symbol;

		node = call_tree_child(&paths->tree, node, symbol ? symbol->name : "");
	}
	node->self.instructions += sample->sample->period;
}

u64 fold_samples(const struct export_options *options)
{
	struct sampled_paths paths = {};
	u64 count = samples_run(options->trace, options->selection, true, add_sample, &paths);
	struct folded_tree tree = {};

	for (struct call_node *node = &paths.tree.root; node; node = call_tree_next(node, false))
		*vec_push(&tree.nodes) = (struct folded_node){
			.name = node->identity,
			.depth = node->depth,
			.weight = node->self.instructions,
		};
	folded_write(&tree, options);
	if (paths.nr_others)
		notice("left out %llu sample%s of other events than %s", paths.nr_others,
		       plural(paths.nr_others),
		       options->trace->capture.samples->events.items[paths.event].name);
	call_tree_free(&paths.tree);
	return count;
}
