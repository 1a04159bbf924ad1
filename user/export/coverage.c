// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <string.h>

#include "base/text.h"
#include "export/coverage.h"

/* A row of a line table. */
struct row {
	Dwarf_Addr address;
	const char *path;
	int line;
	int column;
	bool is_statement;
	bool ends_sequence;
};

/* Reads one compilation unit at a time. */
struct reader {
	struct coverage *coverage;
	const struct executed_code *code;
	struct load_segments segments;
	const char *directory;
	bool unoptimised_gcc;
	VEC(struct row) rows; /* by address */
};

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Equal paths give the same pointer. */
static const char *full_path(struct reader *reader, const char *path)
{
	const char *directory = reader->directory;
	bool complete = *path == '/' || !directory || has_prefix(path, directory);
	char *full = complete ? xstrdup(path) : xasprintf("%s/%s", directory, path);
	void **slot = table_slot(&reader->coverage->paths, full, strlen(full));

	if (*slot)
		free(full);
	else
		*slot = full;
	return *slot;
}

/* Returns how many bytes of code follow @address: none for what the linker threw away. */
static u64 locate(const struct reader *reader, u64 address, u64 *offset)
{
	u64 file_size = reader->code->file->bytes.size;

	vec_for_each(segment, &reader->segments.list) {
		u64 distance = address - segment->address;

		*offset = segment->offset + distance;
		if (address && segment->executable && distance < segment->size &&
		    *offset < file_size)
			return min(segment->size - distance, file_size - *offset);
	}
	return 0;
}

static struct instruction_count count_at(const struct executed_code *code, u64 offset)
{
	size_t index = vec_partition_point(&code->counts, item, item->offset < offset);

	if (index < code->counts.count && code->counts.items[index].offset == offset)
		return code->counts.items[index];
	return (struct instruction_count){ .offset = offset };
}

static void read_rows(struct reader *reader, Dwarf_Die *unit)
{
	Dwarf_Lines *lines;
	size_t count;

	reader->rows.count = 0;
	if (dwarf_getsrclines(unit, &lines, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *line = dwarf_onesrcline(lines, i);
		struct row row = { .path = dwarf_linesrc(line, NULL, NULL) };

		dwarf_lineaddr(line, &row.address);
		dwarf_lineno(line, &row.line);
		dwarf_linecol(line, &row.column);
		dwarf_linebeginstatement(line, &row.is_statement);
		dwarf_lineendsequence(line, &row.ends_sequence);
		*vec_push(&reader->rows) = row;
	}
}

/*
 * As gcov does, give a function's prologue to the line with its name, and do not count the closing
 * brace of one that returns a value.
 */
static void follow_gcov(struct reader *reader, Dwarf_Die *function, int line, u64 start, u64 end)
{
	size_t first = vec_partition_point(&reader->rows, row,
					   row->address < start ||
						   (row->address == start && row->ends_sequence));
	size_t past = vec_partition_point(&reader->rows, row, row->address < end);
	struct row *rows = reader->rows.items;

	if (!reader->unoptimised_gcc || first >= past)
		return;
	if (dwarf_hasattr_integrate(function, DW_AT_type)) {
		struct row brace = rows[past - 1];

		while (--past > first && rows[past].line == brace.line &&
		       rows[past].column == brace.column)
			rows[past].line = 0;
	}
	rows[first].line = line;
}

static int add_function(Dwarf_Die *die, void *state)
{
	const char *name = text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_name);
	const char *path = dwarf_decl_file(die);
	struct reader *reader = state;
	Dwarf_Addr base, start, end;
	u64 offset;
	int line;

	if (!name || !path || dwarf_decl_line(die, &line) ||
	    dwarf_ranges(die, 0, &base, &start, &end) <= 0 || !locate(reader, start, &offset))
		return DWARF_CB_OK;
	*vec_push(&reader->coverage->points) = (struct cover_point){
		.path = full_path(reader, path),
		.kind = POINT_FUNCTION,
		.line = line,
		.function = name,
		.count = count_at(reader->code, offset),
	};
	follow_gcov(reader, die, line, start, end);
	return DWARF_CB_OK;
}

/*
 * A row runs when the instruction at its address does, even if that belongs to the next row, as in
 * optimised code. Its later ones may be glue that other paths jump to.
 */
static void add_row(struct reader *reader, const struct row *row, const char *path)
{
	const struct executed_code *code = reader->code;
	struct cover_point line = { .path = path, .kind = POINT_LINE, .line = row->line };
	u64 offset, left = locate(reader, row->address, &offset);

	if (!left)
		return;
	left = min(left, (u64)(row[1].address - row->address));
	line.count = count_at(code, offset);
	line.owner = code_file_symbol(code->file, offset)->offset;
	while (left) {
		struct instruction insn =
			isa_decode(code->mode, code->file->bytes.data + offset, left, 0);
		struct instruction_count count = count_at(code, offset);

		if (insn.kind == BRANCH_INVALID)
			break;
		if (insn.kind == BRANCH_CONDITIONAL)
			*vec_push(&reader->coverage->points) =
				(struct cover_point){ .path = path,
						      .kind = POINT_BRANCH,
						      .line = row->line,
						      .count = count };
		offset += insn.length;
		left -= insn.length;
	}
	*vec_push(&reader->coverage->points) = line;
}

/* An instruction that was moved away from its statement does not cover the statement's line. */
static void add_rows(struct reader *reader)
{
	const struct row *statement = NULL;
	const char *path = NULL;

	for (size_t i = 0; i + 1 < reader->rows.count; i++) {
		const struct row *row = &reader->rows.items[i];

		if (row->ends_sequence || row->line <= 0 || !row->path)
			continue;
		if (row->is_statement) {
			if (!statement || statement->path != row->path)
				path = full_path(reader, row->path);
			statement = row;
		}
		if (statement && statement->line == row->line && statement->path == row->path)
			add_row(reader, row, path);
	}
}

/* gcc lists its options after its name. Of several levels, the last holds. */
static bool is_unoptimised_gcc(const char *producer)
{
	const char *level = " -O0";

	if (!producer || !has_prefix(producer, "GNU C") || !strstr(producer, " -g"))
		return false;
	for (const char *at = producer; (at = strstr(at, " -O")); at++)
		level = at;
	return has_prefix(level, " -O0");
}

static void read_unit(struct reader *reader, Dwarf_Die *unit)
{
	const char *source = text_of(unit, DW_AT_name);

	if (!source)
		return;
	reader->directory = text_of(unit, DW_AT_comp_dir);
	source = full_path(reader, source);
	/* So are a distribution's libraries built. No tool could show their lines. */
	if (*source != '/' && access(source, F_OK)) {
		reader->coverage->nr_lost_units++;
		return;
	}
	reader->unoptimised_gcc = is_unoptimised_gcc(text_of(unit, DW_AT_producer));
	read_rows(reader, unit);
	dwarf_getfuncs(unit, add_function, reader, 0);
	add_rows(reader);
}

static int order_points(const void *left, const void *right)
{
	const struct cover_point *a = left, *b = right;
	int order = a->path == b->path ? 0 : strcmp(a->path, b->path);

	order = order ?: compare(a->kind, b->kind) ?: compare(a->line, b->line);
	if (!order && a->function)
		order = strcmp(a->function, b->function);
	return order ?: compare(a->count.offset, b->count.offset);
}

/*
 * Within a function, a line ran as often as its busiest row. Its copies in several
 * functions add up, and so do the copies of a function.
 */
static void merge_points(struct coverage *coverage)
{
	struct cover_point *last = NULL;
	size_t kept = 0;
	u64 busiest = 0;

	vec_for_each(point, &coverage->points) {
		if (!last || point->kind == POINT_BRANCH || point->kind != last->kind ||
		    point->path != last->path || point->line != last->line ||
		    (point->function && strcmp(point->function, last->function) != 0)) {
			last = &coverage->points.items[kept++];
			*last = *point;
			busiest = point->count.runs;
			continue;
		}
		if (point->kind == POINT_LINE ? point->owner != last->owner :
						point->count.offset != last->count.offset)
			busiest = 0;
		last->owner = point->owner;
		last->count.offset = point->count.offset;
		last->count.runs += max(point->count.runs, busiest) - busiest;
		busiest = max(point->count.runs, busiest);
	}
	coverage->points.count = kept;
}

void coverage_read(struct coverage *coverage, struct source_lines *lines,
		   const struct executed_code *code)
{
	struct reader reader = { .coverage = coverage, .code = code };
	Dwfl_Module *module = source_lines_module(lines, code->file);
	Dwarf_Addr bias;

	if (!module || code_file_segments(code->file, &reader.segments))
		return;
	for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(module, unit, &bias));)
		read_unit(&reader, unit);
	vec_sort(&coverage->points, order_points);
	merge_points(coverage);
	vec_free(&reader.rows);
	vec_free(&reader.segments.list);
}

void coverage_free(struct coverage *coverage)
{
	vec_free(&coverage->points);
	table_free(&coverage->paths, free);
}
