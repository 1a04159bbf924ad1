// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A profile in Callgrind's format, for KCachegrind and callgrind_annotate. */
#include "lib/base/text.h"
#include "tools/analysis/code-profile.h"
#include "tools/export/export.h"
#include "tools/views/figures.h"

#define UNKNOWN_FILE "???"

/* The tools that read the file identify a function by object, source file and name. */
struct identity {
	const char *object;
	struct source_spot file;
	const char *name;
};

struct position {
	u64 address;
	int line;
};

/* Where a function begins. */
struct function_start {
	struct source_spot spot;
	u64 address;
	bool is_known;
};

struct callgrind {
	struct exporter exporter;
	const struct export_options *options;
	struct code_profile profile;
	enum unit unit;
	VEC(struct function_start) starts; /* by the function's ID */
	/* The format's name compression: a name is written once, and later only its number. */
	struct table objects;
	struct table files;
	struct table functions;
	/* What the next cost belongs to. */
	struct identity function;
	const char *path;
	struct cost total;
};

/* The format has no quoting, so unprintable characters are replaced. */
static void write_name(FILE *out, const char *key, struct table *numbers, const char *name)
{
	void **number = table_slot(numbers, name, strlen(name));
	__autofree char *printable = *number ? NULL : make_printable(xstrdup(name));

	*number = *number ?: (void *)numbers->count;
	fprintf(out, "%s=(%zu)%s%s\n", key, (size_t)*number, printable ? " " : "", printable ?: "");
}

static void write_file(struct callgrind *callgrind, const char *key, struct source_spot spot)
{
	__autofree char *path = spot.path ? source_full_path(spot) : NULL;

	write_name(callgrind->options->out, key, &callgrind->files, path ?: UNKNOWN_FILE);
}

static struct function_start start_of(struct callgrind *callgrind, const struct function *function)
{
	struct function_start *start = vec_slot(&callgrind->starts, function->id);
	struct code_profile *profile = &callgrind->profile;
	u64 offset = function->place.symbol->offset + function->place.offset;

	if (!start->is_known)
		*start = (struct function_start){
			line_within_copy(&profile->source, function->file, offset, NULL),
			code_address(profile, function->block,
				     block_place(profile, function->block).offset +
					     distance_to_place(&profile->counts.stacks.functions,
							       function->block, function->place)),
			true,
		};
	return *start;
}

static struct identity inlined_identity(const struct inlined_function *function)
{
	return (struct identity){ function->file->path, function->declared, function->symbol.name };
}

static struct identity identity_of(struct callgrind *callgrind, const struct function *function)
{
	if (function->inlined)
		return inlined_identity(function->inlined);
	return (struct identity){ function->file->path, start_of(callgrind, function).spot,
				  function->name };
}

/* Says what the costs that follow belong to, unless that has not changed. */
static void go_to(struct callgrind *callgrind, struct identity function, struct source_spot spot)
{
	FILE *out = callgrind->options->out;

	if (function.name != callgrind->function.name) {
		putc('\n', out);
		write_name(out, "ob", &callgrind->objects, function.object);
		write_file(callgrind, "fl", function.file);
		write_name(out, "fn", &callgrind->functions, function.name);
		callgrind->function = function;
		callgrind->path = function.file.path;
	}
	spot = spot.path ? spot : function.file;
	if (spot.path != callgrind->path &&
	    (!spot.path || !callgrind->path || strcmp(spot.path, callgrind->path) != 0))
		write_file(callgrind, "fi", spot);
	callgrind->path = spot.path;
}

/* An inlined call has no address, so with --inline there are only lines. */
static void write_position(const struct callgrind *callgrind, struct position position)
{
	if (!callgrind->options->shows_inlined)
		fprintf(callgrind->options->out, "0x%llx ", position.address);
	fprintf(callgrind->options->out, "%d", max(position.line, 0));
}

static u64 time_of(const struct callgrind *callgrind, u64 time)
{
	return in_unit(callgrind->options->trace, callgrind->unit, time);
}

/* @cost has its time in the unit of the file. */
static void end_with_cost(const struct callgrind *callgrind, struct cost cost)
{
	fprintf(callgrind->options->out, " %llu", cost.instructions);
	if (callgrind->unit != UNIT_INSTRUCTIONS)
		fprintf(callgrind->options->out, " %llu", cost.time);
	putc('\n', callgrind->options->out);
}

/* With --inline, the inlined copy that the instruction at @place is charged to; else NULL. */
static const struct inlined_copy *copy_at(struct callgrind *callgrind, struct code_place place)
{
	if (!callgrind->options->shows_inlined)
		return NULL;
	return inlined_copy_at(&callgrind->profile.source, place.file, place.offset, NULL);
}

static struct source_spot line_at(struct callgrind *callgrind, struct code_place place)
{
	return line_within_copy(&callgrind->profile.source, place.file, place.offset,
				copy_at(callgrind, place));
}

/* Only a jump within the present file can be given by its position alone. */
static void write_jump(struct callgrind *callgrind, const char *counts, u32 block,
		       struct code_place target, struct position from)
{
	struct source_spot spot = line_at(callgrind, target);
	FILE *out = callgrind->options->out;

	if (spot.path && spot.path != callgrind->path)
		write_file(callgrind, "jfi", spot);
	fprintf(out, "%s ", counts);
	write_position(callgrind,
		       (struct position){ code_address(&callgrind->profile, block, target.offset),
					  spot.line });
	putc('\n', out);
	write_position(callgrind, from);
	putc('\n', out);
}

static void write_direct_jump(struct callgrind *callgrind,
			      const struct instruction_profile *instruction, struct position from)
{
	struct stacks *stacks = &callgrind->profile.counts.stacks;
	const struct symbol *extent = extent_of(&stacks->functions, instruction->block);
	struct code_place target = instruction->place;
	__autofree char *counts = NULL;

	target.offset += instruction->length + stacks->blocks[instruction->block].displacement;
	if (target.offset - extent->offset >= extent->size)
		return;
	counts = instruction->kind == BRANCH_JUMP ?
			 xasprintf("jump=%llu", instruction->taken) :
			 xasprintf("jcnd=%llu/%llu", instruction->taken, instruction->runs);
	write_jump(callgrind, counts, instruction->block, target, from);
}

static void write_indirect_jumps(struct callgrind *callgrind,
				 const struct instruction_profile *instruction,
				 struct position from)
{
	const struct code_profile *profile = &callgrind->profile;
	size_t index = vec_partition_point(&profile->jumps, arc,
					   order_code_places(&arc->site, &instruction->place) < 0);

	for (; index < profile->jumps.count; index++) {
		const struct jump_arc *jump = &profile->jumps.items[index];
		__autofree char *counts = xasprintf("jump=%llu", jump->count);

		if (order_code_places(&jump->site, &instruction->place))
			break;
		if (jump->target_place.file == instruction->place.file)
			write_jump(callgrind, counts, jump->target, jump->target_place, from);
	}
}

static void write_instruction(struct callgrind *callgrind,
			      const struct instruction_profile *instruction)
{
	const struct inlined_copy *copy = copy_at(callgrind, instruction->place);
	struct source_spot spot = line_at(callgrind, instruction->place);
	struct position position = {
		code_address(&callgrind->profile, instruction->block, instruction->place.offset),
		spot.line,
	};
	/* Convert the running total, so that rounding errors do not add up. */
	u64 earlier = time_of(callgrind, callgrind->total.time);

	cost_add(&callgrind->total, (struct cost){ instruction->runs, instruction->time });
	go_to(callgrind,
	      copy ? inlined_identity(copy->function) :
		     identity_of(callgrind, instruction->place.function),
	      spot);
	write_position(callgrind, position);
	end_with_cost(callgrind,
		      (struct cost){ instruction->runs,
				     time_of(callgrind, callgrind->total.time) - earlier });
	if (callgrind->options->shows_inlined || !instruction->taken)
		return;
	if (instruction->kind == BRANCH_JUMP || instruction->kind == BRANCH_CONDITIONAL)
		write_direct_jump(callgrind, instruction, position);
	else if (instruction->kind == BRANCH_INDIRECT_JUMP)
		write_indirect_jumps(callgrind, instruction, position);
}

static struct position position_of(struct callgrind *callgrind, const struct function *function)
{
	struct function_start start;

	if (function->inlined)
		return (struct position){ .line = function->inlined->declared.line };
	start = start_of(callgrind, function);
	return (struct position){ start.address, start.spot.line };
}

/* @block is any block of the file that holds the call; it gives the load address. */
static void write_call(struct callgrind *callgrind, const struct call_arc *arc, u32 block)
{
	bool shows_inlined = callgrind->options->shows_inlined;
	const struct function *caller = shows_inlined ? arc->caller : arc->site.function;
	struct identity callee = identity_of(callgrind, arc->callee);
	struct position site = position_of(callgrind, caller);
	FILE *out = callgrind->options->out;
	struct source_spot spot = {};

	/* --function gave this inlined call a frame, but its cost stays with the caller. */
	if (arc->copy && !shows_inlined)
		return;
	if (arc->copy || arc->site.file) {
		spot = arc->copy ? arc->copy->call : line_at(callgrind, arc->site);
		site.line = spot.line;
	}
	if (arc->site.file)
		site.address = code_address(&callgrind->profile, block, arc->site.offset);
	go_to(callgrind, identity_of(callgrind, caller), spot);
	write_name(out, "cob", &callgrind->objects, callee.object);
	write_file(callgrind, "cfi", callee.file);
	write_name(out, "cfn", &callgrind->functions, callee.name);
	/*
	 * A function that was already running has no counted call. Write 1, because with 0 the
	 * tools that read the file charge its cost to the caller itself.
	 */
	fprintf(out, "calls=%llu ", arc->calls ?: 1);
	write_position(callgrind, position_of(callgrind, arc->callee));
	putc('\n', out);
	write_position(callgrind, site);
	end_with_cost(callgrind,
		      (struct cost){ arc->cost.instructions, time_of(callgrind, arc->cost.time) });
}

static void write_costs(struct callgrind *callgrind)
{
	const struct code_profile *profile = &callgrind->profile;
	size_t call = 0;

	vec_for_each(instruction, &profile->instructions) {
		write_instruction(callgrind, instruction);
		for (;
		     call < profile->calls.count &&
		     order_code_places(&profile->calls.items[call].site, &instruction->place) <= 0;
		     call++)
			write_call(callgrind, &profile->calls.items[call], instruction->block);
	}
	/* The remaining calls have no call site. */
	for (; call < profile->calls.count; call++)
		write_call(callgrind, &profile->calls.items[call], NOWHERE);
}

static void write_heading(const struct callgrind *callgrind, const struct timeline *timeline)
{
	static const char *const times[] = { "", " Ticks", " Nanoseconds" };
	__autofree char *verdict = gap_log_verdict(&timeline->gaps, timeline->totals.bytes);
	__autofree char *name = make_printable(xstrdup(callgrind->options->capture_name));
	FILE *out = callgrind->options->out;

	fprintf(out, "# callgrind format\nversion: 1\ncreator: spt\ncmd: %s\ndesc: Trace: %s\n",
		name, verdict);
	vec_for_each(group, &timeline->gaps.groups)
		fprintf(out, "desc: Gaps: %llu, %s\n", group->count,
			gap_cause_name(group->first.cause));
	fprintf(out, "positions: %sline\nevent: Ir : Instructions\nevents: Ir%s\n",
		callgrind->options->shows_inlined ? "" : "instr ", times[callgrind->unit]);
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct callgrind *callgrind = container_of(exporter, struct callgrind, exporter);

	code_profile_settle(&callgrind->profile);
	write_heading(callgrind, timeline);
	write_costs(callgrind);
	fputs("\ntotals:", callgrind->options->out);
	end_with_cost(callgrind, (struct cost){ callgrind->total.instructions,
						time_of(callgrind, callgrind->total.time) });
	code_profile_free(&callgrind->profile);
	table_free(&callgrind->objects, NULL);
	table_free(&callgrind->files, NULL);
	table_free(&callgrind->functions, NULL);
	vec_free(&callgrind->starts);
	free(callgrind);
	return 0;
}

struct exporter *callgrind_exporter(const struct export_options *options)
{
	struct callgrind *callgrind = xcalloc(1, sizeof(*callgrind));

	callgrind->exporter =
		(struct exporter){ code_profile_init(&callgrind->profile, options->selection),
				   finish };
	callgrind->options = options;
	callgrind->unit = time_unit(options->trace, false);
	return &callgrind->exporter;
}
