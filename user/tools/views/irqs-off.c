// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The longest stretches with interrupts off, as text or JSON. */
#include "lib/base/text.h"
#include "lib/image/source-lines.h"
#include "tools/views/report.h"
#include "tools/views/source.h"

#define MAX_SHOWN_FRAMES 6

struct reporter {
	struct irqs_off *irqs;
	const struct trace *trace;
	enum unit unit;
	struct names *names;
	struct source_lines lines;
};

static struct figure figure_of(const struct reporter *reporter, struct cost cost)
{
	u64 length = measure(reporter->irqs->by_time, cost);

	return unit_figure(reporter->unit, in_unit(reporter->trace, reporter->unit, length));
}

/* The line is the function's own: the kernel turns interrupts off in helpers that it inlines. */
static void show_spot(struct spot spot)
{
	__autofree char *path = xstrdup(spot.outer.path ?: "");

	printf("%s", spot.place.symbol->name);
	if (spot.place.offset)
		printf("+0x%llx", spot.place.offset);
	if (spot.outer.path)
		printf(" (%s:%d)", make_printable(path), spot.outer.number);
}

static void show_end(struct reporter *reporter, const char *label, const struct stretch_end *end)
{
	printf("     %-18s ", label);
	show_spot(find_spot(&reporter->lines, reporter->names, end->block, end->offset));
	if (end->call != NOWHERE) {
		printf(", called at ");
		show_spot(find_branch_spot(&reporter->lines, reporter->names, end->call));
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
	u64 start = time_in_unit(reporter->trace, reporter->unit, stretch->start);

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

static json_t *spot_json(struct spot spot)
{
	return place_json(spot.place, spot.outer.path, spot.outer.number);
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
	return json_pack(
		"{s:b, s:o, s:o, s:o}", "seen", end->is_seen, "at",
		spot_json(find_spot(&reporter->lines, reporter->names, end->block, end->offset)),
		"called_at",
		end->call == NOWHERE ?
			json_null() :
			spot_json(find_branch_spot(&reporter->lines, reporter->names, end->call)),
		"path", path_json(end->path));
}

static json_t *site_json(struct reporter *reporter, const struct irqs_off_site *site)
{
	const struct irqs_off_stretch *stretch = &site->longest;
	json_t *code = json_array(), *object;

	for (size_t i = 0; i < site->nr_paths; i++) {
		object = json_pack("{s:o}", "path", path_json(site->paths[i].path));
		json_set_cost(object, "", reporter->trace, reporter->unit, site->paths[i].self);
		json_array_append_new(code, object);
	}
	object = json_pack("{s:I, s:o, s:I, s:I, s:I, s:o, s:o, s:o}", "cpu",
			   stretch->stream->info.cpu, "comm", json_text(stretch->thread->comm),
			   "pid", stretch->thread->pid, "tid", stretch->thread->tid, "count",
			   site->count, "first", end_json(reporter, &stretch->first), "last",
			   end_json(reporter, &stretch->last), "code", code);
	if (reporter->unit != UNIT_INSTRUCTIONS)
		json_set_figure(object, "start_", reporter->unit,
				time_in_unit(reporter->trace, reporter->unit, stretch->start));
	json_set_cost(object, "", reporter->trace, reporter->unit, stretch->cost);
	json_set_cost(object, "total_", reporter->trace, reporter->unit, site->total);
	return object;
}

static void show_json(struct reporter *reporter, size_t count)
{
	const struct irqs_off *irqs = reporter->irqs;
	json_t *summary =
		json_pack("{s:I, s:I, s:I, s:I}", "count", irqs->count, "refuted", irqs->nr_refuted,
			  "kernel_instructions", irqs->kernel_instructions, "unknown_instructions",
			  irqs->unknown_instructions);

	json_set_cost(summary, "total_", reporter->trace, reporter->unit, irqs->total);
	json_line(summary);
	for (size_t i = 0; i < count; i++)
		json_line(site_json(reporter, &irqs->sites.items[i]));
}

void show_irqs_off(struct irqs_off *irqs, enum unit unit, u64 top, bool json)
{
	struct reporter reporter = { irqs, irqs->stacks.timeline->trace, unit,
				     .names = &irqs->stacks.functions.names };

	(json ? show_json : show_text)(&reporter, min((u64)irqs->sites.count, top));
	source_lines_free(&reporter.lines);
}
