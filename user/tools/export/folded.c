// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One line for each path of calls, "thread;outer;inner weight", from which flame graphs are made. */
#include <string.h>

#include "tools/analysis/call-tree.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/export/export.h"
#include "tools/export/tracks.h"
#include "lib/merge/samples.h"

/* Each line repeats its whole path, so the file grows with the square of the depth. */
#define MAX_FOLDED_DEPTH 1000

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
	call_tree_enter(&from_stacks(stacks)->tree, stack);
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
}

/* The format has no way to quote its separator. */
static void write_name(FILE *out, const char *name)
{
	for (name = *name ? name : "[unknown]"; *name; name++)
		putc_unlocked(*name == ';' ? ':' : *name, out);
}

static void write_path(FILE *out, const struct call_node *node)
{
	if (!node->parent)
		return;
	write_path(out, node->parent);
	if (node->depth > 1)
		putc_unlocked(';', out);
	write_name(out, node->function ? node->function->name : node->thread->comm);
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

/* A gap's line weighs nothing: what it hides is unknown, and the totals stay exact. */
static void write_node(FILE *out, const struct call_node *node, u64 weight, size_t causes)
{
	if (weight) {
		write_path(out, node);
		fprintf(out, " %llu\n", weight);
	}
	for (; causes; causes &= causes - 1) {
		write_path(out, node);
		fprintf(out, "%s[gap: %s] 0\n", node->parent ? ";" : "",
			gap_cause_name(__builtin_ctzll(causes)));
	}
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct folded *folded = container_of(exporter, struct folded, exporter);
	const struct call_node *node = &folded->tree.root, *next;
	bool cut = false;

	call_tree_sort(&folded->tree, folded->options->weight == WEIGHT_TIME);
	for (; node; node = next) {
		u64 weight = node->function ? weight_of(folded, node) : 0;
		size_t causes = causes_at(folded, node);

		next = call_tree_next(node, false);
		for (; next && next->depth > MAX_FOLDED_DEPTH; next = call_tree_next(next, false)) {
			weight += weight_of(folded, next);
			causes |= causes_at(folded, next);
			cut = true;
		}
		write_node(folded->options->out, node, weight, causes);
	}
	if (cut)
		notice("paths are cut at %d names; the last has the weight of all below it",
		       MAX_FOLDED_DEPTH);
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
	VEC(const char *) names; /* of the present sample, the outermost first */
	struct table weights;	 /* by such a list */
	VEC(struct sampled_path *) all;
	/* Weights of different events do not add up, so only the first sample's is taken. */
	u32 event;
	u64 nr_others;
};

struct sampled_path {
	u64 weight;
	size_t length;
	const char *names[];
};

static void add_sample(void *context, const struct located_sample *sample)
{
	struct sampled_paths *paths = context;
	struct sampled_path *path;
	size_t size;
	void **slot;

	if (!paths->all.count)
		paths->event = sample->sample->event;
	if (sample->sample->event != paths->event) {
		paths->nr_others++;
		return;
	}
	paths->names.count = 0;
	*vec_push(&paths->names) = sample->now.thread->comm;
	for (size_t i = sample->nr_frames; i--;) {
		const struct symbol *symbol = sample->frames[i].place.symbol;

		*vec_push(&paths->names) = symbol ? symbol->name : "";
	}
	size = paths->names.count * sizeof(char *);
	slot = table_slot(&paths->weights, paths->names.items, size);
	if (!*slot) {
		*slot = path = xcalloc(1, sizeof(*path) + size);
		path->length = paths->names.count;
		memcpy(path->names, paths->names.items, size);
		*vec_push(&paths->all) = path;
	}
	path = *slot;
	path->weight += sample->sample->period;
}

u64 fold_samples(const struct export_options *options, const struct selection *selection)
{
	struct sampled_paths paths = {};
	u64 count = samples_run(options->trace, selection, true, add_sample, &paths);

	vec_for_each(path, &paths.all) {
		for (size_t i = 0; i < (*path)->length; i++) {
			fputs(i ? ";" : "", options->out);
			write_name(options->out, (*path)->names[i]);
		}
		fprintf(options->out, " %llu\n", (*path)->weight);
	}
	if (paths.nr_others)
		notice("left out %llu sample%s of other events than %s", paths.nr_others,
		       plural(paths.nr_others),
		       options->trace->capture.samples->events.items[paths.event].name);
	table_free(&paths.weights, free);
	vec_free(&paths.names);
	vec_free(&paths.all);
	return count;
}
