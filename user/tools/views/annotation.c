// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/base/text.h"
#include "tools/analysis/call-tree.h"
#include "tools/views/annotation.h"

#define MAX_DISASSEMBLY	  128
#define INSTRUCTION_WIDTH 40
/* Of a branch with more targets, the rest are in the JSON. */
#define MAX_TARGETS 12
/* From this share of its function on, a line stands out. */
#define HOT_PERCENT 5

/* Where a call or an indirect jump went. */
struct branch_target {
	const char *function; /* NULL for code that was not traced */
	u64 offset;	      /* in that */
	u64 address;	      /* of a jump's target */
	u64 count;
	const struct call_arc *call; /* NULL for a jump */
};

struct branch_targets {
	VEC(struct branch_target) list;
};

static int order_targets(const void *left, const void *right)
{
	const struct branch_target *a = left, *b = right;

	return compare(b->count, a->count)	       ?:
		       compare(a->address, b->address) ?:
							 strcmp(a->function ?: "", b->function ?: "");
}

static struct branch_target jump_target(struct code_profile *profile, const struct jump_arc *jump)
{
	struct place place =
		place_in_block(&profile->counts.stacks.functions.names, jump->target, 0);
	struct branch_target target = { .count = jump->count };

	if (!place.symbol)
		return target;
	target.function = place.symbol->name;
	target.offset = place.offset;
	target.address = code_address(profile, jump->target, jump->target_place.offset);
	return target;
}

/* The most frequent first. */
static struct branch_targets targets_of(struct code_profile *profile,
					const struct annotated_instruction *instruction)
{
	struct branch_targets targets = {};

	for (size_t i = 0; i < instruction->nr_calls; i++) {
		const struct call_arc *call = &instruction->calls[i];

		*vec_push(&targets.list) =
			(struct branch_target){ call->callee->name, .count = call->calls,
						.call = call };
	}
	for (size_t i = 0; i < instruction->nr_jumps; i++)
		*vec_push(&targets.list) = jump_target(profile, &instruction->jumps[i]);
	vec_sort(&targets.list, order_targets);
	return targets;
}

static bool is_timed(const struct annotation_style *style)
{
	return style->unit != UNIT_INSTRUCTIONS;
}

static void show_cost(const struct annotation_style *style, struct cost cost)
{
	printf("%s instruction%s", count_figure(cost.instructions).text, plural(cost.instructions));
	if (is_timed(style))
		printf(" in %s",
		       unit_figure(style->unit, in_unit(style->trace, style->unit, cost.time))
			       .text);
}

static void show_summary(const struct annotation_style *style, const struct annotation *annotation)
{
	const struct function *function = annotation->function;
	const char *file = annotation->file->whole.name;

	printf("\n%s%s%s  ", colour(COLOUR_BOLD), annotation->name, colour(COLOUR_NONE));
	/* The names of the kernel and its modules have brackets already. */
	printf(function && *file == '[' ? "%s%s\n  " : "[%s%s]\n  ", function ? "" : "inlined in ",
	       file);
	if (function && function->calls)
		printf("%s call%s; ", count_figure(function->calls).text, plural(function->calls));
	show_cost(style, annotation->self);
	if (function && function->total.instructions > annotation->self.instructions) {
		printf("; with its callees, ");
		show_cost(style, function->total);
	}
	putchar('\n');
}

static void show_heading(const struct annotation_style *style)
{
	printf("\n%s# SHARE", colour(COLOUR_BOLD));
	if (is_timed(style))
		printf(" %11s", style->unit == UNIT_TICKS ? "TICKS" : "TIME");
	printf(" %13s", "RUNS");
}

/* The columns that lines and instructions share. Returns their width. */
static int show_figures(const struct annotation_style *style, const struct annotation *annotation,
			struct cost cost, u64 runs, bool has_code)
{
	bool by_time = is_timed(style) && annotation->self.time;
	double percent = by_time ? 100 * (double)cost.time / (double)annotation->self.time :
				   100 * (double)cost.instructions /
					   (double)(annotation->self.instructions ?: 1);
	int width = 0;

	fputs(colour(percent >= HOT_PERCENT ? COLOUR_RED :
		     has_code && !runs	    ? COLOUR_DIM :
					      COLOUR_NONE),
	      stdout);
	width += runs ? printf("%6.2f%%", percent) : printf("%7s", "");
	if (is_timed(style))
		width += printf(" %11s",
				runs ? column_figure(style->trace, style->unit, cost.time).text :
				       "");
	return width + printf(" %13s", has_code ? count_figure(runs).text : "");
}

static void show_lines(const struct annotation_style *style, const struct annotation *annotation)
{
	vec_for_each(line, &annotation->lines) {
		struct figure called = column_figure(style->trace, style->unit,
						     measure(is_timed(style), line->called));

		if (line == annotation->lines.items ||
		    strcmp(line[-1].spot.path, line->spot.path) != 0) {
			show_heading(style);
			printf(" %13s %11s %6s  ", "INSNS", "IN CALLEES", "LINE");
			print_text("%s", source_short_path(line->spot));
			printf("%s\n", colour(COLOUR_NONE));
		}
		show_figures(style, annotation, line->self, line->runs, line->has_code);
		printf(" %13s %11s %6d",
		       line->runs ? count_figure(line->self.instructions).text : "",
		       line->called.instructions ? called.text : "", line->spot.line);
		if (!line->spot.line)
			printf("  [code that the compiler gave no line]");
		else if (line->text && *line->text)
			printf("  %s", line->text);
		printf("%s\n", colour(COLOUR_NONE));
	}
}

static void show_targets(const struct annotation_style *style,
			 const struct annotated_instruction *instruction, int indent)
{
	__autovec struct branch_targets targets = targets_of(style->profile, instruction);
	size_t shown = min(targets.list.count, (size_t)MAX_TARGETS);

	for (size_t i = 0; i < shown; i++) {
		const struct branch_target *target = &targets.list.items[i];

		printf("%*s  -> %s", indent, "", target->function ?: "code that was not traced");
		if (target->offset)
			printf("+0x%llx", target->offset);
		if (target->address)
			printf(" at %llx", target->address);
		printf(": %s %s%s", count_figure(target->count).text,
		       !target->call		     ? "time" :
		       target->call->is_asynchronous ? "interrupt" :
						       "call",
		       plural(target->count));
		if (target->call) {
			printf(", ");
			show_cost(style, target->call->cost);
		}
		putchar('\n');
	}
	if (shown < targets.list.count)
		printf("%*s  and %zu more; --json lists all\n", indent, "",
		       targets.list.count - shown);
}

static bool begins_line(const struct annotation *annotation,
			const struct annotated_instruction *instruction)
{
	const struct annotated_instruction *earlier = instruction - 1;

	return instruction == annotation->instructions.items ||
	       earlier->line.path != instruction->line.path ||
	       earlier->line.line != instruction->line.line || earlier->inner != instruction->inner;
}

static void show_source_of(const struct annotation_style *style,
			   const struct annotation *annotation,
			   const struct annotated_instruction *instruction)
{
	__autofree char *text = source_text_at(style->texts, annotation->file, instruction->line);

	if (!instruction->line.path)
		return;
	fputs(colour(COLOUR_CYAN), stdout);
	print_text("%s", basename(instruction->line.path));
	printf(":%d", instruction->line.line);
	if (text)
		printf("  %s", text + strspn(text, " "));
	if (instruction->inner != instruction->outer)
		printf("  [inlined: %s]", instruction->inner->function->symbol.name);
	printf("%s\n", colour(COLOUR_NONE));
}

static void show_instruction(const struct annotation_style *style,
			     const struct annotation *annotation,
			     const struct annotated_instruction *instruction, int digits)
{
	const struct instruction_profile *counts = &instruction->profile;
	int indent = show_figures(style, annotation, (struct cost){ counts->runs, counts->time },
				  counts->runs, true);
	char text[MAX_DISASSEMBLY];

	annotation_disassemble(style->profile, instruction, text, sizeof(text));
	indent += printf("  %*llx  ", digits, instruction->address);
	if (counts->kind == BRANCH_CONDITIONAL && counts->runs)
		printf("%-*s taken %s (%.1f%%)", INSTRUCTION_WIDTH, text,
		       count_figure(counts->taken).text,
		       100 * (double)counts->taken / (double)counts->runs);
	else
		fputs(text, stdout);
	printf("%s\n", colour(COLOUR_NONE));
	show_targets(style, instruction, indent);
}

static void show_instructions(const struct annotation_style *style,
			      const struct annotation *annotation)
{
	int digits = (int)strlen("ADDRESS");

	vec_for_each(instruction, &annotation->instructions)
		digits = max(digits, snprintf(NULL, 0, "%llx", instruction->address));
	show_heading(style);
	printf("  %*s  INSTRUCTION%s\n", digits, "ADDRESS", colour(COLOUR_NONE));
	vec_for_each(instruction, &annotation->instructions) {
		const struct code_place *place = &instruction->profile.place;
		bool is_first = instruction == annotation->instructions.items;

		if (annotation->inlined &&
		    (is_first || instruction[-1].profile.place.function != place->function))
			printf("%sin %s:%s\n", colour(COLOUR_BOLD), place->function->name,
			       colour(COLOUR_NONE));
		else if (!is_first && instruction[-1].address + instruction[-1].profile.length <
					      instruction->address)
			puts("...");
		if (begins_line(annotation, instruction))
			show_source_of(style, annotation, instruction);
		show_instruction(style, annotation, instruction, digits);
	}
}

void show_annotation(const struct annotation_style *style, const struct annotation *annotation)
{
	show_summary(style, annotation);
	if (style->shows_source)
		show_lines(style, annotation);
	if (style->shows_instructions)
		show_instructions(style, annotation);
}

/* JSON's numbers do not hold all addresses. */
static json_t *address_json(u64 address)
{
	return json_sprintf("0x%llx", address);
}

static void set_spot(json_t *object, struct source_spot spot)
{
	__autofree char *path = spot.path ? source_full_path(spot) : NULL;

	json_object_set_new(object, "file", json_text(path));
	json_object_set_new(object, "line", path ? json_integer(spot.line) : json_null());
}

static json_t *targets_json(const struct annotation_style *style,
			    const struct annotated_instruction *instruction)
{
	__autovec struct branch_targets targets = targets_of(style->profile, instruction);
	json_t *list = json_array();

	vec_for_each(target, &targets.list) {
		json_t *object =
			json_pack("{s:s, s:o, s:I}", "kind",
				  !target->call			? "jump" :
				  target->call->is_asynchronous ? "interrupt" :
								  "call",
				  "function", json_text(target->function), "count", target->count);

		if (target->call)
			json_set_cost(object, "total_", style->trace, style->unit,
				      target->call->cost);
		else if (target->function)
			json_object_set_new(object, "address", address_json(target->address));
		json_array_append_new(list, object);
	}
	return list;
}

static json_t *instruction_json(const struct annotation_style *style,
				const struct annotated_instruction *instruction)
{
	const struct instruction_profile *counts = &instruction->profile;
	const struct inlined_copy *inner = instruction->inner;
	char text[MAX_DISASSEMBLY];
	json_t *object;

	annotation_disassemble(style->profile, instruction, text, sizeof(text));
	object = json_pack("{s:s, s:o, s:o, s:I}", "kind", "instruction", "address",
			   address_json(instruction->address), "text", json_text(text), "runs",
			   counts->runs);
	if (is_timed(style))
		json_set_figure(object, "self_", style->unit,
				in_unit(style->trace, style->unit, counts->time));
	if (counts->kind == BRANCH_CONDITIONAL)
		json_object_set_new(object, "taken", json_integer((json_int_t)counts->taken));
	if (instruction->nr_calls || instruction->nr_jumps)
		json_object_set_new(object, "targets", targets_json(style, instruction));
	if (inner != instruction->outer)
		json_object_set_new(object, "inlined", json_text(inner->function->symbol.name));
	set_spot(object, instruction->line);
	return object;
}

static json_t *line_json(const struct annotation_style *style, const struct annotated_line *line)
{
	json_t *object = json_pack("{s:s}", "kind", "line");

	set_spot(object, line->spot);
	json_object_set_new(object, "text", json_text(line->text));
	json_object_set_new(object, "runs",
			    line->has_code ? json_integer((json_int_t)line->runs) : json_null());
	json_set_cost(object, "self_", style->trace, style->unit, line->self);
	json_set_cost(object, "callee_", style->trace, style->unit, line->called);
	return object;
}

void show_annotation_json(const struct annotation_style *style, const struct annotation *annotation)
{
	const struct function *function = annotation->function;
	json_t *object = json_pack("{s:s, s:o, s:o, s:b}", "kind", "function", "function",
				   json_text(annotation->name), "library",
				   json_text(annotation->file->path), "inlined", !function);

	json_set_cost(object, "self_", style->trace, style->unit, annotation->self);
	if (function) {
		json_object_set_new(object, "calls", json_integer((json_int_t)function->calls));
		json_set_cost(object, "total_", style->trace, style->unit, function->total);
	}
	json_line(object);
	for (size_t i = 0; style->shows_source && i < annotation->lines.count; i++)
		json_line(line_json(style, &annotation->lines.items[i]));
	for (size_t i = 0; style->shows_instructions && i < annotation->instructions.count; i++)
		json_line(instruction_json(style, &annotation->instructions.items[i]));
}
