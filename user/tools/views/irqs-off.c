// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "lib/image/source-lines.h"
#include "tools/analysis/causes.h"
#include "tools/views/irqs-off.h"

#define MAX_SHOWN_FRAMES 6

struct reporter {
	struct irqs_off *irqs;
	const struct trace *trace;
	enum unit unit;
	struct source_lines lines;
};

struct code_position {
	struct place place;
	/* Of the function itself: the kernel turns interrupts off in helpers that it inlines. */
	struct source_frame line;
};

static struct code_position position_of(struct reporter *reporter, u32 id, u32 offset)
{
	struct stacks *stacks = &reporter->irqs->stacks;
	const struct block *block = &stacks->blocks[id];
	const struct region *region = image_region(&reporter->trace->image, block->region);
	struct code_position position = { place_in_block(&stacks->functions.names, id, offset),
					  {} };
	struct source_stack stack = {};

	source_stack_at(&reporter->lines, region->file, region->offset + block->offset + offset,
			&stack);
	if (stack.frames.count)
		position.line = *vec_last(&stack.frames);
	vec_free(&stack.frames);
	return position;
}

static struct code_position position_of_call(struct reporter *reporter, u32 id)
{
	const struct block *block = &reporter->irqs->stacks.blocks[id];

	return position_of(reporter, id, block->size - block->last_length);
}

static u64 length_of(const struct reporter *reporter, struct cost cost)
{
	return in_unit(reporter->trace, reporter->unit, measure(reporter->irqs->by_time, cost));
}

static struct figure figure_of(const struct reporter *reporter, struct cost cost)
{
	return unit_figure(reporter->unit, length_of(reporter, cost));
}

/* As --time takes it. */
static u64 start_of(const struct reporter *reporter, const struct irqs_off_stretch *stretch)
{
	return reporter->unit == UNIT_NANOSECONDS ?
		       trace_nanoseconds(reporter->trace, stretch->start) :
		       stretch->start;
}

static void show_position(struct code_position position)
{
	__autofree char *path = xstrdup(position.line.path ?: "");

	printf("%s", position.place.symbol->name);
	if (position.place.offset)
		printf("+0x%llx", position.place.offset);
	if (position.line.path)
		printf(" (%s:%d)", make_printable(path), position.line.number);
}

static void show_end(struct reporter *reporter, const char *label, const struct stretch_end *end)
{
	printf("     %-18s ", label);
	show_position(position_of(reporter, end->block, end->offset));
	if (end->call != NOWHERE) {
		printf(", called at ");
		show_position(position_of_call(reporter, end->call));
	}
	putchar('\n');
}

static void show_path(const struct call_node *node, unsigned int room)
{
	if (node->parent->function && room == 1)
		printf("...");
	else if (node->parent->function)
		show_path(node->parent, room - 1);
	printf("%s%s", node->parent->function ? " > " : "", node->function->name);
}

static void show_site(struct reporter *reporter, const struct irqs_off_site *site, size_t number)
{
	const struct irqs_off_stretch *stretch = &site->longest;
	u64 start = start_of(reporter, stretch);

	printf("\n%zu. %s%s", number,
	       stretch->first.is_seen && stretch->last.is_seen ? "" : "at least ",
	       figure_of(reporter, stretch->cost).text);
	if (reporter->unit != UNIT_INSTRUCTIONS)
		printf(", %s", unit_figure(UNIT_INSTRUCTIONS, stretch->cost.instructions).text);
	if (reporter->unit == UNIT_NANOSECONDS)
		printf("; at %llu.%09llu", start / NSEC_PER_SEC, start % NSEC_PER_SEC);
	else if (reporter->unit == UNIT_TICKS)
		printf("; at %llu", start);
	if (stretch->stream->info.cpu >= 0)
		printf(" on CPU %lld", stretch->stream->info.cpu);
	if (stretch->thread->tid && *stretch->thread->comm)
		printf(" in %s-%llu", stretch->thread->comm, stretch->thread->tid);
	else if (stretch->thread->tid)
		printf(" in thread %llu", stretch->thread->tid);
	else if (*stretch->thread->comm)
		printf(" in %s", stretch->thread->comm);
	if (site->count > 1)
		printf("; the longest of %s from there", count_figure(site->count).text);
	putchar('\n');
	show_end(reporter, stretch->first.is_seen ? "turned off at" : "first known off at",
		 &stretch->first);
	show_end(reporter, stretch->last.is_seen ? "ended at" : "last known off at",
		 &stretch->last);
	for (size_t i = 0; i < site->nr_paths; i++) {
		printf("     %18s ", figure_of(reporter, site->paths[i].self).text);
		show_path(site->paths[i].path, MAX_SHOWN_FRAMES);
		putchar('\n');
	}
}

static void show_text(struct reporter *reporter, size_t count)
{
	const struct irqs_off *irqs = reporter->irqs;

	show_basis(irqs->stacks.timeline, reporter->unit);
	printf("Interrupts were off %s time%s, for %s in all.\n", count_figure(irqs->count).text,
	       plural(irqs->count), figure_of(reporter, irqs->total).text);
	if (irqs->unknown_instructions)
		printf("The code does not tell whether they were in %s of the kernel's %s instructions.\n",
		       count_figure(irqs->unknown_instructions).text,
		       count_figure(irqs->kernel_instructions).text);
	if (irqs->nr_refuted)
		printf("Left out: %s that an interrupt came in; the code may not be that which ran.\n",
		       count_figure(irqs->nr_refuted).text);
	for (size_t i = 0; i < count; i++)
		show_site(reporter, &irqs->sites.items[i], i + 1);
	if (count < irqs->sites.count)
		printf("\n# and %s more; see --top\n",
		       count_figure(irqs->sites.count - count).text);
	fflush(stdout);
}

static json_t *position_json(struct code_position position)
{
	return json_pack("{s:o, s:I, s:o, s:o}", "function", json_text(position.place.symbol->name),
			 "offset", position.place.offset, "file", json_text(position.line.path),
			 "line",
			 position.line.path ? json_integer(position.line.number) : json_null());
}

static json_t *path_json(const struct call_node *node)
{
	json_t *names = json_array();

	for (; node->function; node = node->parent)
		json_array_insert_new(names, 0, json_text(node->function->name));
	return names;
}

static json_t *end_json(struct reporter *reporter, const struct stretch_end *end)
{
	return json_pack("{s:b, s:o, s:o, s:o}", "seen", end->is_seen, "at",
			 position_json(position_of(reporter, end->block, end->offset)), "called_at",
			 end->call == NOWHERE ?
				 json_null() :
				 position_json(position_of_call(reporter, end->call)),
			 "path", path_json(end->path));
}

static json_t *with_cost(const struct reporter *reporter, json_t *object, const char *prefix,
			 struct cost cost)
{
	json_set_figure(object, prefix, UNIT_INSTRUCTIONS, cost.instructions);
	json_set_figure(object, prefix, reporter->unit, length_of(reporter, cost));
	return object;
}

static json_t *site_json(struct reporter *reporter, const struct irqs_off_site *site)
{
	const struct irqs_off_stretch *stretch = &site->longest;
	json_t *code = json_array(), *object;

	for (size_t i = 0; i < site->nr_paths; i++)
		json_array_append_new(
			code, with_cost(reporter,
					json_pack("{s:o}", "path", path_json(site->paths[i].path)),
					"", site->paths[i].self));
	object = json_pack("{s:I, s:o, s:I, s:I, s:I, s:o, s:o, s:o}", "cpu",
			   stretch->stream->info.cpu, "comm", json_text(stretch->thread->comm),
			   "pid", stretch->thread->pid, "tid", stretch->thread->tid, "count",
			   site->count, "first", end_json(reporter, &stretch->first), "last",
			   end_json(reporter, &stretch->last), "code", code);
	if (reporter->unit != UNIT_INSTRUCTIONS)
		json_set_figure(object, "start_", reporter->unit, start_of(reporter, stretch));
	return with_cost(reporter, with_cost(reporter, object, "", stretch->cost), "total_",
			 site->total);
}

static void show_json(struct reporter *reporter, size_t count)
{
	const struct irqs_off *irqs = reporter->irqs;

	json_line(with_cost(reporter,
			    json_pack("{s:I, s:I, s:I, s:I}", "count", irqs->count, "refuted",
				      irqs->nr_refuted, "kernel_instructions",
				      irqs->kernel_instructions, "unknown_instructions",
				      irqs->unknown_instructions),
			    "total_", irqs->total));
	for (size_t i = 0; i < count; i++)
		json_line(site_json(reporter, &irqs->sites.items[i]));
}

void show_irqs_off(struct irqs_off *irqs, enum unit unit, u64 top, bool json)
{
	struct reporter reporter = { irqs, irqs->stacks.timeline->trace, unit, {} };

	(json ? show_json : show_text)(&reporter, min((u64)irqs->sites.count, top));
	source_lines_free(&reporter.lines);
}
