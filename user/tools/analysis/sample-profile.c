// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tools/analysis/sample-profile.h"

#define UNKNOWN "[unknown]"

struct sampled_function {
	struct function function;
	struct source_line line;
};

/* Returns a placeholder that holds only the path, which is known even if the file is missing. */
static struct code_file *find_file(struct sample_profile *profile, const struct mapping *mapping)
{
	const char *path = mapping ? mapping->path : UNKNOWN;
	void **file = table_slot(&profile->files, path, strlen(path) + 1);

	if (!*file)
		*file = code_file_in_memory(path, NULL, 0);
	return *file;
}

static struct source_line find_line(struct sample_profile *profile, const struct location *location)
{
	const struct mapping *mapping = location->mapping;
	struct source_line line;

	if (profile->by_line && mapping && mapping->file &&
	    source_line_at(&profile->lines, mapping->file,
			   location->address - location->is_return - mapping->start +
				   mapping->offset,
			   &line))
		return line;
	return (struct source_line){};
}

/* All addresses of a file that have no symbol count as one function. */
static struct function *find_function(struct sample_profile *profile,
				      const struct location *location)
{
	const struct symbol *symbol = location->place.named ? location->place.symbol : NULL;
	struct source_line line = find_line(profile, location);
	const void *place = symbol ? (const void *)symbol : find_file(profile, location->mapping);
	u64 key[] = { (size_t)place, line.number,
		      line.path ? hash_bytes(line.path, strlen(line.path)) : 0 };
	void **slot = table_slot(&profile->functions_by_place, key, sizeof(key));
	struct sampled_function *new;

	if (*slot)
		return *slot;
	*slot = new = xcalloc(1, sizeof(*new));
	new->function.name = symbol ? symbol->name : UNKNOWN;
	new->function.place.symbol = symbol;
	new->function.file = find_file(profile, location->mapping);
	new->function.id = profile->functions.all.count;
	new->line = line;
	*vec_push(&profile->functions.all) = &new->function;
	return &new->function;
}

/* Returns a lasting copy of @thread, updated to its latest name. */
static const struct thread *keep_thread(struct sample_profile *profile, const struct thread *thread)
{
	u64 key[] = { thread->id, thread->pid, thread->tid };
	void **kept = table_slot(&profile->threads, key, sizeof(key));

	if (!*kept)
		*kept = xcalloc(1, sizeof(*thread));
	return memcpy(*kept, thread, sizeof(*thread));
}

static struct call_node *enter(struct sample_profile *profile, struct call_tree *tree,
			       struct call_node *parent, const struct location *location)
{
	const struct function *function;

	/* Most samples share most of their path with the one before. */
	if (parent->recent && location->place.named && !profile->by_line &&
	    parent->recent->function->place.symbol == location->place.symbol)
		return parent->recent;
	function = find_function(profile, location);
	parent->recent = call_tree_child(tree, parent, function);
	parent->recent->function = function;
	return parent->recent;
}

void sample_profile_add(void *context, const struct located_sample *located)
{
	struct sample_profile *profile = context;
	struct call_tree **tree = vec_slot(&profile->trees, located->sample->event);
	struct cost cost = { .time = 1, .instructions = located->sample->period };
	struct call_node *node;

	if (!*tree)
		*tree = xcalloc(1, sizeof(**tree));
	node = &(*tree)->root;
	cost_add(&node->total, cost);
	if (profile->by_thread) {
		const struct thread *thread = keep_thread(profile, located->now.thread);

		node = call_tree_child(*tree, node, thread);
		node->thread = thread;
		cost_add(&node->total, cost);
		return;
	}
	for (size_t i = located->nr_frames; i--;) {
		node = enter(profile, *tree, node, &located->frames[i]);
		cost_add(&node->total, cost);
	}
	cost_add(&node->self, cost);
}

void sample_profile_set_lines(struct profile *profile)
{
	vec_for_each(row, &profile->rows) {
		const struct sampled_function *origin = (const void *)row->origin;

		row->file = origin->line.path;
		row->line = origin->line.number;
	}
}

void sample_profile_free(struct sample_profile *profile)
{
	vec_for_each(tree, &profile->trees) {
		if (*tree)
			call_tree_free(*tree);
		free(*tree);
	}
	vec_free(&profile->trees);
	vec_free(&profile->functions.all);
	table_free(&profile->functions_by_place, free);
	table_free(&profile->files, code_file_free);
	table_free(&profile->threads, free);
	source_lines_free(&profile->lines);
}
