// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/annotation.h"

/* A symbol without a size may reach much further than its function. */
#define MAX_UNRUN_BYTES MIB
/* A longer stretch of lines without code is left out. */
#define MAX_BARE_LINES 12

struct annotator {
	struct code_profile *profile;
	struct annotation *annotation;
	struct source_texts *texts;
};

static void find_arcs(const struct code_profile *profile, struct annotated_instruction *instruction)
{
	const struct code_place *place = &instruction->profile.place;
	size_t call =
		vec_partition_point(&profile->calls, arc, order_code_places(&arc->site, place) < 0);
	size_t jump =
		vec_partition_point(&profile->jumps, arc, order_code_places(&arc->site, place) < 0);

	for (; call < profile->calls.count &&
	       !order_code_places(&profile->calls.items[call].site, place);
	     call++) {
		instruction->calls = instruction->calls ?: &profile->calls.items[call];
		instruction->nr_calls++;
		cost_add(&instruction->called, profile->calls.items[call].cost);
	}
	for (; jump < profile->jumps.count &&
	       !order_code_places(&profile->jumps.items[jump].site, place);
	     jump++) {
		instruction->jumps = instruction->jumps ?: &profile->jumps.items[jump];
		instruction->nr_jumps++;
	}
}

static void add_instruction(struct annotator *annotator, const struct instruction_profile *counts)
{
	struct code_profile *profile = annotator->profile;
	struct annotation *annotation = annotator->annotation;
	struct code_place place = counts->place;
	struct annotated_instruction instruction = {
		.profile = *counts,
		.entries = counts->runs,
		.inner = inlined_copy_at(&profile->source, place.file, place.offset, NULL),
	};

	for (const struct inlined_copy *copy = instruction.inner; copy; copy = copy->caller)
		if (copy->function == annotation->inlined)
			instruction.outer = copy;
	if (annotation->inlined && !instruction.outer)
		return;
	instruction.address = code_address(profile, counts->block, place.offset);
	instruction.line =
		line_within_copy(&profile->source, place.file, place.offset, instruction.outer);
	find_arcs(profile, &instruction);
	cost_add(&annotation->self, (struct cost){ counts->runs, counts->time });
	*vec_push(&annotation->instructions) = instruction;
}

/* Adds the instructions from @from up to @to in the file of @near, none of which ran. */
static void add_unrun(struct annotator *annotator, const struct instruction_profile *near, u64 from,
		      u64 to)
{
	const struct mapped_file *code = &near->place.file->bytes;
	enum code_mode mode = annotator->profile->counts.stacks.blocks[near->block].mode;
	struct instruction_profile unrun = { .place = near->place, .block = near->block };

	to = min(to, (u64)code->size);
	for (; from < to && to - from <= MAX_UNRUN_BYTES; from += unrun.length) {
		struct instruction instruction = isa_decode(mode, code->data + from, to - from, 0);

		if (instruction.kind == BRANCH_INVALID)
			break;
		unrun.place.offset = from;
		unrun.length = instruction.length;
		unrun.kind = instruction.kind;
		add_instruction(annotator, &unrun);
	}
}

/* NULL if it is unknown where the code around @instruction begins and ends. */
static const struct symbol *extent_around(struct annotator *annotator,
					  const struct instruction_profile *instruction)
{
	struct functions *functions = &annotator->profile->counts.stacks.functions;
	const struct symbol *extent = extent_of(functions, instruction->block);
	const struct symbol *version =
		code_file_symbol(instruction->place.file, instruction->place.offset);

	/* The extent of a version is in another file. A named function's version is all of it. */
	if (version->origin)
		return !strcmp(version->name, extent->name) && extent != &version->origin->whole ?
			       version :
			       NULL;
	return extent != &instruction->place.file->whole &&
			       instruction->place.offset - extent->offset < extent->size ?
		       extent :
		       NULL;
}

static void add_function(struct annotator *annotator, const struct function *function)
{
	const struct code_profile *profile = annotator->profile;
	size_t first = vec_partition_point(&profile->instructions, item,
					   item->place.function->id < function->id);
	size_t end = vec_partition_point(&profile->instructions, item,
					 item->place.function->id <= function->id);

	for (size_t i = first; i < end; i++) {
		const struct instruction_profile *ran = &profile->instructions.items[i];
		const struct symbol *extent = extent_around(annotator, ran);
		bool is_last = i + 1 == end || ran[1].place.file != ran->place.file ||
			       extent_around(annotator, ran + 1) != extent;

		if (extent && (i == first || extent_around(annotator, ran - 1) != extent))
			add_unrun(annotator, ran, extent->offset, ran->place.offset);
		add_instruction(annotator, ran);
		if (extent)
			add_unrun(annotator, ran, ran->place.offset + ran->length,
				  is_last ? extent->offset + extent->size : ran[1].place.offset);
	}
}

/* Finds the source file with most of the instructions, by Boyer-Moore majority vote. */
static const char *find_main_path(const struct annotation *annotation)
{
	const char *path = "";
	size_t lead = 0;

	vec_for_each(instruction, &annotation->instructions) {
		if (!instruction->line.path)
			continue;
		path = lead ? path : instruction->line.path;
		lead += strcmp(path, instruction->line.path) ? -1 : 1;
	}
	return path;
}

static int order_by_line(const void *left, const void *right, void *main_path)
{
	const struct annotated_instruction *a = left, *b = right;
	int order = compare(!strcmp(b->line.path, main_path), !strcmp(a->line.path, main_path));

	order = order ?: strcmp(a->line.path, b->line.path) ?: compare(a->line.line, b->line.line);
	order = order ?: compare(a->outer ? a->outer->id : 0, b->outer ? b->outer->id : 0);
	return order ?: order_code_places(&a->profile.place, &b->profile.place);
}

static struct annotated_line *add_line(struct annotator *annotator, struct source_spot spot)
{
	struct annotation *annotation = annotator->annotation;

	*vec_push(&annotation->lines) = (struct annotated_line){
		.spot = spot,
		.text = source_text_at(annotator->texts, annotation->file, spot),
	};
	return vec_last(&annotation->lines);
}

/* Adds the line at @spot, after those that lead up to it from @earlier. */
static struct annotated_line *add_lines_up_to(struct annotator *annotator,
					      struct source_spot earlier, struct source_spot spot)
{
	struct annotation *annotation = annotator->annotation;
	struct annotated_line *line;

	if (earlier.path && earlier.line > 0 && !strcmp(earlier.path, spot.path) &&
	    spot.line > earlier.line && spot.line - earlier.line <= MAX_BARE_LINES) {
		while (++earlier.line < spot.line)
			if (!add_line(annotator, earlier)->text)
				annotation->lines.count--;
	}
	line = add_line(annotator, spot);
	line->has_code = true;
	return line;
}

/* The inlined call, on a line of the annotated function, that @instruction is part of; or NULL. */
static const struct inlined_copy *inlined_call_of(const struct annotated_instruction *instruction)
{
	if (instruction->inner == instruction->outer)
		return NULL;
	return copy_at_depth(instruction->inner, copy_depth(instruction->outer) + 1);
}

/* The flow went @count times from within @call to @offset. If that is in @call, it was no entry. */
static void discount_entries(struct annotation *annotation, const struct inlined_copy *call,
			     struct code_place place, u64 offset, u64 count)
{
	struct annotated_instruction *target;
	size_t index;

	place.offset = offset;
	index = vec_partition_point(&annotation->instructions, item,
				    order_code_places(&item->profile.place, &place) < 0);
	if (index == annotation->instructions.count)
		return;
	target = &annotation->instructions.items[index];
	if (!order_code_places(&target->profile.place, &place) && inlined_call_of(target) == call)
		target->entries -= min(target->entries, count);
}

static u64 direct_target(const struct code_profile *profile, const struct instruction_profile *jump)
{
	const struct mapped_file *code = &jump->place.file->bytes;
	u64 offset = min(jump->place.offset, (u64)code->size);
	struct instruction decoded = isa_decode(profile->counts.stacks.blocks[jump->block].mode,
						code->data + offset, code->size - offset, 0);

	return jump->place.offset + jump->length + decoded.displacement;
}

/* Takes what came from the same inlined call off each instruction's runs, which leaves entries. */
static void count_entries(struct annotator *annotator)
{
	struct annotation *annotation = annotator->annotation;
	const struct inlined_copy *call = NULL;

	vec_for_each(instruction, &annotation->instructions) {
		const struct instruction_profile *counts = &instruction->profile;
		u64 jumped = counts->kind == BRANCH_CONDITIONAL ? counts->taken : 0;

		/* LLVM gives code that it merged no line. Such code may be in an inlined loop. */
		if (instruction->line.line || inlined_call_of(instruction))
			call = inlined_call_of(instruction);
		if (!call || !counts->runs)
			continue;
		if (counts->kind == BRANCH_JUMP)
			jumped = counts->runs;
		if (jumped)
			discount_entries(annotation, call, counts->place,
					 direct_target(annotator->profile, counts), jumped);
		for (size_t i = 0; i < instruction->nr_jumps; i++)
			discount_entries(annotation, call, counts->place,
					 instruction->jumps[i].target_place.offset,
					 instruction->jumps[i].count);
		if (counts->kind != BRANCH_RETURN && counts->kind != BRANCH_INDIRECT_JUMP)
			discount_entries(annotation, call, counts->place,
					 counts->place.offset + counts->length,
					 counts->runs - jumped);
	}
}

static bool is_same_line(struct source_spot a, struct source_spot b)
{
	return a.path && a.line == b.line && !strcmp(a.path, b.path);
}

/*
 * A line's run count in one copy of the function is that of its most executed instruction. Code
 * that was inlined at the line may have loops of its own, so only the entries into it count.
 */
static void add_lines(struct annotator *annotator)
{
	struct annotation *annotation = annotator->annotation;
	VEC(struct annotated_instruction) sorted = {};
	struct annotated_line *line = NULL;
	const char *main_path = find_main_path(annotation);
	struct source_spot earlier = {};
	u64 busiest = 0;

	count_entries(annotator);
	/* Start at the declaration: it has no code, but shows which function this is. */
	if (annotation->inlined && annotation->inlined->declared.line > 1) {
		earlier = annotation->inlined->declared;
		earlier.line--;
	}
	/* The compiler leaves stray lines of other files on code that it has merged. */
	vec_for_each(instruction, &annotation->instructions)
		if (instruction->line.path &&
		    (instruction->profile.runs || !strcmp(instruction->line.path, main_path)))
			*vec_push(&sorted) = *instruction;
	if (sorted.count)
		qsort_r(sorted.items, sorted.count, sizeof(*sorted.items), order_by_line,
			(void *)main_path);
	vec_for_each(instruction, &sorted) {
		if (!line || !is_same_line(earlier, instruction->line))
			line = add_lines_up_to(annotator, earlier, instruction->line);
		earlier = instruction->line;
		busiest = max(busiest, instruction->entries);
		cost_add(&line->self,
			 (struct cost){ instruction->profile.runs, instruction->profile.time });
		cost_add(&line->called, instruction->called);
		if (instruction == vec_last(&sorted) ||
		    instruction[1].outer != instruction->outer ||
		    !is_same_line(earlier, instruction[1].line)) {
			line->runs += busiest;
			busiest = 0;
		}
	}
	vec_free(&sorted);
}

struct annotation annotate_function(struct code_profile *profile, const struct function *function,
				    struct source_texts *texts)
{
	struct annotation annotation = { function->name, function->file, .function = function };
	struct annotator annotator = { profile, &annotation, texts };

	add_function(&annotator, function);
	add_lines(&annotator);
	return annotation;
}

/* An inlined function that was asked for, and the functions in which it ran. */
struct hosts {
	enum {
		HOSTS_UNKNOWN,
		HOSTS_UNWANTED,
		HOSTS_WANTED
	} state;
	VEC(const struct function *) list;
};

struct host_finder {
	const struct selection *names;
	VEC(struct hosts) by_inlined_function;
};

static void note_host(struct host_finder *finder, const struct inlined_function *inlined,
		      const struct function *host)
{
	struct hosts *hosts = vec_slot(&finder->by_inlined_function, inlined->id);

	if (hosts->state == HOSTS_UNKNOWN)
		hosts->state =
			names_function(finder->names, inlined->symbol.name, &inlined->symbol) ?
				HOSTS_WANTED :
				HOSTS_UNWANTED;
	if (hosts->state == HOSTS_WANTED && (!hosts->list.count || *vec_last(&hosts->list) != host))
		*vec_push(&hosts->list) = host;
}

/*
 * The distribution's debug files are large. As for --function, search one only if the name matched
 * a function in that file, or has matched nothing so far.
 */
static bool may_have_copies(const struct annotations *found, const struct code_file *file)
{
	vec_for_each(annotation, &found->list)
		if (annotation->file == file)
			return true;
	return !found->list.count || !is_from_distribution(file->path);
}

void annotate_inlined(struct code_profile *profile, const struct selection *names,
		      struct source_texts *texts, struct annotations *found)
{
	struct host_finder finder = { .names = names };
	const struct code_file *file = NULL;
	bool is_searched = false;

	vec_for_each(instruction, &profile->instructions) {
		const struct code_place *place = &instruction->place;

		if (place->file != file)
			is_searched = may_have_copies(found, file = place->file);
		if (!is_searched)
			continue;
		for (const struct inlined_copy *copy =
			     inlined_copy_at(&profile->source, place->file, place->offset, NULL);
		     copy; copy = copy->caller)
			note_host(&finder, copy->function, place->function);
	}
	vec_for_each(hosts, &finder.by_inlined_function) {
		struct annotation annotation = {};
		struct annotator annotator = { profile, &annotation, texts };

		if (hosts->state != HOSTS_WANTED)
			continue;
		annotation.inlined =
			profile->source.functions.items[hosts - finder.by_inlined_function.items];
		annotation.name = annotation.inlined->symbol.name;
		annotation.file = annotation.inlined->file;
		vec_for_each(host, &hosts->list)
			add_function(&annotator, *host);
		add_lines(&annotator);
		*vec_push(&found->list) = annotation;
		vec_free(&hosts->list);
	}
	vec_free(&finder.by_inlined_function);
}

static int order_annotations(const void *left, const void *right)
{
	const struct annotation *a = left, *b = right;

	return compare(b->self.instructions, a->self.instructions) ?: strcmp(a->name, b->name);
}

struct annotations annotate_named(struct code_profile *profile, const struct selection *names,
				  struct source_texts *texts)
{
	const struct function *function = NULL;
	struct annotations found = {};

	vec_for_each(instruction, &profile->instructions) {
		if (instruction->place.function == function)
			continue;
		function = instruction->place.function;
		if (selects_function(names, function->name, function->place.symbol))
			*vec_push(&found.list) = annotate_function(profile, function, texts);
	}
	annotate_inlined(profile, names, texts, &found);
	vec_sort(&found.list, order_annotations);
	return found;
}

void annotation_disassemble(const struct code_profile *profile,
			    const struct annotated_instruction *instruction, char *text,
			    size_t size)
{
	const struct graph *graph = &profile->counts.stacks.timeline->flow.graph;
	const struct instruction_profile *counts = &instruction->profile;
	const struct block *block = &graph->blocks[counts->block];
	const struct region *region = image_region(graph->image, block->region);
	const struct mapped_file *code = &counts->place.file->bytes;
	size_t offset = min(counts->place.offset, (u64)code->size);
	size_t length = min((size_t)counts->length, code->size - offset);
	u8 patched[MAX_INSTRUCTION_SIZE];
	const u8 *bytes = code->data + offset;

	if (counts->runs && (block->origin == BLOCK_PATCHED ||
			     (region->origin && block->size <= region->size - block->offset))) {
		length = graph_read(graph, &graph->image->nothing, counts->block,
				    region->address + block->offset, instruction->address, patched,
				    sizeof(patched));
		bytes = patched;
	}
	isa_disassemble(block->mode, bytes, length, instruction->address, text, size);
}

void annotation_free(struct annotation *annotation)
{
	vec_for_each(line, &annotation->lines)
		free(line->text);
	vec_free(&annotation->lines);
	vec_free(&annotation->instructions);
}
