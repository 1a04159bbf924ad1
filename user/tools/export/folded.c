// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One line for each path of calls, "thread;outer;inner weight", from which flame graphs are made. */
#include "tools/analysis/call-tree.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/export/folded-lines.h"
#include "tools/export/tracks.h"
#include "lib/merge/samples.h"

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
