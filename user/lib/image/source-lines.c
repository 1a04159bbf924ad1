// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/image/debug-info.h"
#include "lib/image/dwarf-units.h"
#include "lib/image/go-table.h"
#include "lib/image/source-lines.h"
#include "lib/image/symbol-names.h"

/* A file's line information. Its units come from DWARF, or else one from each Go function. */
struct line_file {
	struct elf_module module;
	struct debug_file debug;
	struct dwarf_units dwarf;
	struct go_table go;
	size_t nr_units;
	bool is_mapped;
	struct address_map unit_map;	 /* to the complement of a unit's index */
	VEC(struct source_unit *) units; /* NULL until one is needed */
};

bool is_from_distribution(const char *path)
{
	return has_prefix(path, "/lib") || has_prefix(path, "/bin/") ||
	       has_prefix(path, "/sbin/") ||
	       (has_prefix(path, "/usr/") && !has_prefix(path, "/usr/local/")) || *path == '[';
}

/*
 * Says why a file has no lines, and returns whether it did. It keeps quiet about a distribution's
 * files, which all link to debug files that few people install.
 */
static bool explain_absence(const struct line_file *known, const struct code_file *file)
{
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(known->module.elf, &checksum);

	if (known->debug.elf)
		return false;
	if (known->debug.other_build)
		notice("%s lacks lines: its debug file %s is from another build; supply the right one",
		       file->path, known->debug.other_build);
	else if (file->debug_file)
		notice("%s lacks lines: its debug file %s has gone since the recording; put it back",
		       file->path, file->debug_file);
	else if (link && !is_from_distribution(file->path))
		notice("%s lacks lines: its debug file %s is missing; put it in the same folder",
		       file->path, link);
	else
		return false;
	return true;
}

static void open_dwarf(struct source_lines *lines, struct line_file *known,
		       const struct code_file *file)
{
	Elf *elf = known->module.elf;

	if (!elf_has_dwarf(elf)) {
		known->debug = debug_file_open(&known->module, file, true);
		elf = known->debug.elf;
	}
	if (elf_has_dwarf(elf)) {
		dwarf_units_open(&known->dwarf, elf, known->debug.path ?: file->path, file->path);
		/* With --symfs, the file may not be at the path where the program ran. */
		if (*file->location == '/' && known->dwarf.dwarf)
			split_find_package(&known->dwarf.split, file->location);
	} else if (!lines->is_quiet) {
		lines->has_explained |= explain_absence(known, file);
	}
	known->nr_units = known->dwarf.roots.count;
	lines->has_explained |= known->dwarf.has_complained;
}

static struct line_file *lines_of(struct source_lines *lines, const struct code_file *file)
{
	void **slot = table_slot(&lines->files, &file, sizeof(void *));
	struct line_file *known = *slot;

	if (known)
		return known;
	*slot = known = xcalloc(1, sizeof(*known));
	if (file->kernel_build) {
		code_file_segments(file, &known->module.segments);
		lines->has_explained |= kernel_dwarf_open(&known->dwarf, file, lines->is_quiet);
		known->nr_units = known->dwarf.roots.count;
		return known;
	}
	if (!elf_module_open(&known->module, file))
		return known;
	open_dwarf(lines, known, file);
	if (!known->nr_units && go_table_find(known->module.elf, &known->go))
		known->nr_units = known->go.nr_functions;
	return known;
}

static void read_unit(struct source_lines *lines, struct line_file *known, size_t index,
		      struct source_unit *unit)
{
	if (known->dwarf.roots.count)
		dwarf_unit_read(&known->dwarf, index, unit);
	else
		go_table_read(&known->go, index, unit);
	lines->has_explained |= known->dwarf.has_complained;
}

static void map_units(struct source_lines *lines, struct line_file *known)
{
	known->is_mapped = true;
	dwarf_units_map(&known->dwarf, &known->unit_map);
	for (size_t i = known->dwarf.roots.count; i < known->nr_units; i++) {
		struct go_function function = go_table_function(&known->go, i);

		address_map_add(&known->unit_map, function.start, function.end, ~i);
	}
	address_map_sort(&known->unit_map);
	lines->has_explained |= known->dwarf.has_complained;
}

const struct source_unit *source_unit_at(struct source_lines *lines, const struct code_file *file,
					 u64 offset, u64 *address)
{
	struct line_file *known = lines_of(lines, file);
	const struct map_range *range = NULL;
	struct source_unit **unit;

	if (!known->is_mapped)
		map_units(lines, known);
	vec_for_each(segment, &known->module.segments.list) {
		if (range || offset - segment->offset >= segment->size)
			continue;
		*address = offset - segment->offset + segment->address;
		range = address_map_find(&known->unit_map, *address);
	}
	if (!range)
		return NULL;
	unit = vec_slot(&known->units, ~range->value);
	if (!*unit) {
		*unit = xcalloc(1, sizeof(**unit));
		read_unit(lines, known, ~range->value, *unit);
	}
	return *unit;
}

struct source_row source_row_at(struct source_lines *lines, const struct code_file *file,
				u64 offset)
{
	u64 address = 0;
	const struct source_unit *unit = source_unit_at(lines, file, offset, &address);
	const struct line_row *row = unit ? source_unit_row(unit, address) : NULL;

	if (!row)
		return (struct source_row){};
	return (struct source_row){
		unit, address, row->address, { row->path, unit->directory, row->line }
	};
}

bool source_line_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		    struct source_line *line)
{
	struct source_row row = source_row_at(lines, file, offset);

	if (row.spot.path)
		*line = (struct source_line){ row.spot.path, row.spot.line, row.start };
	return row.spot.path;
}

static void add_frame(struct source_stack *stack, struct source_spot spot)
{
	*vec_push(&stack->frames) =
		(struct source_frame){ source_short_path(spot), spot.line, NULL };
}

const char *source_scope_name(struct source_lines *lines, const struct source_scope *scope)
{
	const struct source_origin *origin = scope->origin;
	void **name;

	if (!origin || !scope->name || !symbol_names_are_short() || !is_long_name(scope->name))
		return scope->name ?: "?";
	name = table_slot(&lines->short_names, &origin, sizeof(void *));
	*name = *name ?:
			symbol_shown_name(origin->linker_name		 ?:
						  origin->qualified_name ?:
									   scope->name);
	return *name;
}

void source_stack_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		     struct source_stack *stack)
{
	struct source_row row = source_row_at(lines, file, offset);
	const struct source_unit *unit = row.unit;

	if (!unit)
		return;
	add_frame(stack, row.spot);
	for (const struct source_scope *scope = source_unit_scope(unit, row.address);
	     scope && scope->caller; scope = &unit->scopes.items[scope->caller - 1]) {
		vec_last(&stack->frames)->inlined = source_scope_name(lines, scope);
		add_frame(stack, (struct source_spot){ scope->path, unit->directory, scope->line });
	}
}

void source_lines_visit(struct source_lines *lines, const struct code_file *file,
			struct unit_visitor *visitor)
{
	struct line_file *known = lines_of(lines, file);

	for (size_t i = 0; i < known->nr_units; i++) {
		struct source_unit unit = {};

		if (known->dwarf.roots.count)
			dwarf_unit_identify(&known->dwarf, i, &unit);
		if (!visitor->wants(visitor, &unit))
			continue;
		read_unit(lines, known, i, &unit);
		visitor->visit(visitor, &unit);
		source_unit_free(&unit);
	}
}

static void close_lines(void *pointer)
{
	struct line_file *known = pointer;

	vec_for_each(unit, &known->units) {
		if (*unit)
			source_unit_free(*unit);
		free(*unit);
	}
	vec_free(&known->units);
	vec_free(&known->unit_map.ranges);
	dwarf_units_close(&known->dwarf);
	debug_file_close(&known->debug);
	elf_module_close(&known->module);
	free(known);
}

void source_lines_free(struct source_lines *lines)
{
	table_free(&lines->files, close_lines);
	table_free(&lines->short_names, free);
}
