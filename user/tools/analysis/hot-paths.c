// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/deferred.h"
#include "lib/stack/fast-path.h"
#include "tools/analysis/hot-paths.h"

#define MAX_NODES 200000
/* For a smaller share, the samples would outgrow the tree. */
#define MIN_SHARE 0.00005
/* A path with the least share gets at least so many samples, and is likely from a fifth of them. */
#define SAMPLES_OF_LEAST 20
#define MARGIN		 5
/* Between two samples, in path references or steps. */
#define MIN_PERIOD 1024

/* The same path among the samples. */
static struct call_node *guide_of(struct hot_paths *paths, const struct call_node *node)
{
	return node->parent ? table_get(&paths->guides, &node, sizeof(void *)) :
			      &paths->samples.root;
}

static bool takes_samples(const struct hot_paths *paths)
{
	return paths->replay.timeline && paths->counts != PATHS_LIKELY;
}

static void add_sample(struct hot_paths *paths, const struct call_stack *stack, struct cost cost)
{
	size_t depth = min(stack_depth(stack), paths->stacks->max_depth);
	struct call_node *node = &paths->samples.root;

	for (size_t i = stack->base; i < stack->base + depth; i++) {
		const struct function *function = stack->frames.items[i].function;

		if (!node->recent || node->recent->identity != function)
			node->recent = call_tree_child(&paths->samples, node, function);
		node = node->recent;
		cost_add(&node->total, cost);
	}
}

/* A sample stands for all that its stack has done since the last one. */
static void sample_if_due(struct hot_paths *paths, const struct moment *now)
{
	struct stacks *stacks = paths->stacks;
	const struct call_stack *stack;
	struct cost cost, *sampled;
	u64 period;

	if (paths->progress < paths->next_sample)
		return;
	stack = stacks->threads[thread_index(stacks->timeline->trace, now)].running;
	sampled = vec_slot(&paths->sampled, stack->index);
	cost = (struct cost){ stack->counters.instructions, stack->counters.time };
	cost_subtract(&cost, *sampled);
	cost_add(sampled, cost);
	add_sample(paths, stack, cost);
	period = (u64)((double)paths->progress * paths->least_share / SAMPLES_OF_LEAST);
	paths->next_sample = paths->progress + max(period, (u64)MIN_PERIOD) + stack->frames.count;
}

static void take_wait(struct stacks *stacks, struct call_stack *stack, u64 until)
{
	struct hot_paths *paths = stacks->data;
	struct cost wait = { .time = until - stack->counters.time };

	if (!paths->by_time || !takes_samples(paths))
		return;
	add_sample(paths, stack, wait);
	cost_add(vec_slot(&paths->sampled, stack->index), wait);
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct hot_paths *paths = to_stacks(view)->data;

	deferred_steps(view, now, steps, count);
	if (!takes_samples(paths))
		return;
	paths->progress += count;
	sample_if_due(paths, now);
}

static void take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run)
{
	struct hot_paths *paths = stacks->data;

	stacks_take_path_refs(stacks, now, run);
	if (!takes_samples(paths))
		return;
	paths->progress += run->end - run->first;
	sample_if_due(paths, now);
}

static void clear_tree(struct hot_paths *paths)
{
	call_tree_free(paths->tree);
	*paths->tree = (struct call_tree){};
	table_free(&paths->guides, NULL);
}

static void take_pause(struct view *view, struct timeline *timeline)
{
	struct hot_paths *paths = to_stacks(view)->data;

	if (!paths->replay.timeline && paths->least_share >= MIN_SHARE)
		replay_note(&paths->replay, paths->stacks, timeline, 0);
	if (paths->replay.timeline && paths->counts == PATHS_ALL &&
	    paths->tree->count > MAX_NODES) {
		paths->counts = PATHS_SAMPLED;
		clear_tree(paths);
		paths->stacks->ops.needs_only_costs = true;
		stacks_set_view(paths->stacks, &paths->stacks->ops);
	}
}

static bool ignores_callees(struct stacks *stacks, struct call_stack *stack)
{
	struct hot_paths *paths = stacks->data;
	struct call_node *node = stack->data;

	if (paths->counts != PATHS_LIKELY)
		return paths->counts == PATHS_SAMPLED;
	if (!node || !node->parent || node->is_pinned)
		return false;
	node->lacks_callees = true;
	return true;
}

/*
 * The callees of a pinned node get nodes too. Below a pinned sample, the samples have failed, and
 * every node is pinned.
 */
static void find_guide(struct tree_watch *watch, struct call_node *node)
{
	struct hot_paths *paths = container_of(watch, struct hot_paths, watch);
	struct call_node *outer = guide_of(paths, node->parent);
	struct call_node *guide =
		outer->is_pinned ? outer : call_tree_child(&paths->samples, outer, node->function);

	*table_slot(&paths->guides, &node, sizeof(void *)) = guide;
	node->is_pinned =
		guide->is_pinned || measure(paths->by_time, guide->total) > paths->least_sampled;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct hot_paths *paths = stacks->data;
	size_t count = paths->tree->count;
	struct call_node *node;

	if (ignores_callees(stacks, stack))
		return;
	node = call_tree_enter(paths->tree, stack);
	if (paths->counts == PATHS_LIKELY && paths->tree->count > count)
		find_guide(&paths->watch, node);
}

static bool take_call(struct stacks *stacks, struct call_stack *stack,
		      const struct paired_call *call)
{
	struct hot_paths *paths = stacks->data;

	if (paths->counts != PATHS_SAMPLED)
		call_tree_add_call(paths->tree, stacks, stack->data, call,
				   paths->counts == PATHS_LIKELY ? &paths->watch : NULL);
	return true;
}

void hot_paths_leave(struct hot_paths *paths, struct call_stack *stack)
{
	const struct call_node *node = stack->data;

	if (paths->counts == PATHS_ALL ||
	    (paths->counts == PATHS_LIKELY && node->depth == stack_depth(stack)))
		call_tree_leave(paths->tree, stack);
}

/*
 * Returns whether there was any costly path without its callees. The samples often miss a short
 * function that calls nothing, but its figures are complete.
 */
static bool pin_missed_paths(struct hot_paths *paths, double least)
{
	bool missed = false;

	for (struct call_node *node = paths->tree->root.child; node;
	     node = call_tree_next(node, false)) {
		if (!node->lacks_callees || (double)measure(paths->by_time, node->total) < least)
			continue;
		guide_of(paths, node)->is_pinned = missed = true;
	}
	return missed;
}

static void end(struct stacks *stacks)
{
	struct hot_paths *paths = stacks->data;
	double least =
		paths->least_share * (double)measure(paths->by_time, paths->stacks->selected);

	if (paths->counts == PATHS_SAMPLED) {
		paths->counts = PATHS_LIKELY;
		paths->least_sampled = (u64)(least / MARGIN);
		stacks->ops.needs_only_costs = false;
		stacks->ops.skips_callees = ignores_callees;
		stacks_set_view(stacks, &stacks->ops);
		do {
			clear_tree(paths);
			replay_jump(&paths->replay, paths->replay.points.items);
			while (replay_step(&paths->replay))
				;
		} while (pin_missed_paths(paths, least));
	}
	hot_paths_free(paths);
}

void hot_paths_attach(struct hot_paths *paths)
{
	struct stacks *stacks = paths->stacks;

	stacks->data = paths;
	stacks->ops.enter = enter;
	stacks->ops.takes_call = take_call;
	paths->watch.added = find_guide;
	stacks->ops.path_refs = take_path_refs;
	stacks->ops.wait = take_wait;
	stacks->ops.end = end;
	stacks->view.steps = take_steps;
	stacks->view.pause = take_pause;
	stacks->view.ignores_order = true;
}

void hot_paths_free(struct hot_paths *paths)
{
	replay_end(&paths->replay);
	call_tree_free(&paths->samples);
	table_free(&paths->guides, NULL);
	vec_free(&paths->sampled);
}
