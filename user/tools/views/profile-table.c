// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/base/text.h"
#include "lib/calls/inlined.h"
#include "tools/views/profile-table.h"

#define MAX_INDENTED_DEPTH 100

void show_profile_heading(const struct table_style *style)
{
	const char *time = style->unit == UNIT_TICKS ? "TICKS" : "TIME";

	printf("%s# SHARE %13s %13s", colour(COLOUR_BOLD), "SELF INSNS", "TOTAL INSNS");
	if (style->unit != UNIT_INSTRUCTIONS)
		printf(" %*s %s %*s %s", 10 - (int)strlen(time), "SELF", time,
		       10 - (int)strlen(time), "TOTAL", time);
	printf(" %11s  %s%s\n", style->counted, style->subject, colour(COLOUR_NONE));
}

static double share(const struct table_style *style, const struct profile *profile,
		    const struct profile_row *row)
{
	bool total =
		style->is_tree || style->order == ORDER_TOTAL || style->order == ORDER_TOTAL_TIME;
	bool by_time = is_by_time(style->order);

	return 100 * (double)measure(by_time, total ? row->total : row->self) /
	       (double)(measure(by_time, profile->whole) ?: 1);
}

/* Its place tells apart the many that are called "operator()" or "{closure#0}". */
static void show_inlined_remark(const struct profile_row *row)
{
	const struct source_spot *declared = &row->inlined->declared;

	printf("  [inlined");
	if (declared->path && !row->file) {
		print_text(", %s", basename(declared->path));
		if (declared->line)
			printf(":%d", declared->line);
	}
	putchar(']');
}

void show_row_subject(const struct profile_row *row)
{
	printf("%*s", 2 * (int)min(row->depth, (u32)MAX_INDENTED_DEPTH), "");
	if (row->depth > MAX_INDENTED_DEPTH)
		printf("<%u> ", row->depth);
	if (row->thread && row->thread->tid)
		printf("%s-%llu (pid %llu)", row->thread->comm, row->thread->tid, row->thread->pid);
	else if (row->thread)
		printf("%s", *row->thread->comm ? row->thread->comm : "[unknown]");
	if (row->file) {
		print_text("%s", row->file);
		printf(":%d  ", row->line);
	}
	printf("%s", row->function ?: "");
	if (row->inlined)
		show_inlined_remark(row);
	else if (row->library && !row->function)
		print_text("%s", row->library);
	else if (row->library && !row->file && !has_prefix(row->function, basename(row->library)))
		print_text(*row->library == '[' ? "  %s" : "  [%s]", basename(row->library));
	putchar('\n');
}

void show_profile_row(const struct table_style *style, const struct profile *profile,
		      const struct profile_row *row)
{
	printf("%6.2f%% %13s %13s", share(style, profile, row),
	       count_figure(row->self.instructions).text,
	       count_figure(row->total.instructions).text);
	if (style->unit != UNIT_INSTRUCTIONS)
		printf(" %11s %11s", column_figure(style->trace, style->unit, row->self.time).text,
		       column_figure(style->trace, style->unit, row->total.time).text);
	printf(" %11s  ", count_figure(row->calls).text);
	show_row_subject(row);
}

static json_t *inlined_json(const struct inlined_function *function)
{
	struct source_spot declared = function->declared;

	return json_pack("{s:b, s:o, s:o}", "inlined", true, "declared_file",
			 json_text(declared.path), "declared_line",
			 declared.line ? json_integer(declared.line) : json_null());
}

json_t *row_subject_json(const struct profile_row *row)
{
	json_t *object = json_pack("{s:o, s:o}", "function", json_text(row->function), "library",
				   json_text(row->library));

	if (row->inlined)
		json_object_update_new(object, inlined_json(row->inlined));
	if (row->thread)
		json_object_update_new(
			object, json_pack("{s:o, s:I, s:I}", "comm", json_text(row->thread->comm),
					  "pid", row->thread->pid, "tid", row->thread->tid));
	if (row->file)
		json_object_update_new(object, json_pack("{s:o, s:i}", "file", json_text(row->file),
							 "line", row->line));
	return object;
}

json_t *profile_row_json(const struct table_style *style, const struct profile_row *row)
{
	json_t *object = row_subject_json(row);
	enum unit unit = style->unit;

	if (style->is_tree)
		json_object_set_new(object, "depth", json_integer(row->depth));
	json_object_set_new(object, "calls", json_integer(row->calls));
	json_set_figure(object, "self_", UNIT_INSTRUCTIONS, row->self.instructions);
	json_set_figure(object, "total_", UNIT_INSTRUCTIONS, row->total.instructions);
	if (unit != UNIT_INSTRUCTIONS) {
		json_set_figure(object, "self_", unit, in_unit(style->trace, unit, row->self.time));
		json_set_figure(object, "total_", unit,
				in_unit(style->trace, unit, row->total.time));
	}
	return object;
}
