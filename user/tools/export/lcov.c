// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A tracefile for genhtml: line, function and branch coverage of code that is not instrumented. */
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/export/coverage.h"
#include "tools/export/export.h"

#define OUTCOME_UNKNOWN 2

struct block_outcomes {
	u64 outcomes[3]; /* by step.taken, or OUTCOME_UNKNOWN */
};

struct lcov {
	struct view view;
	struct exporter exporter;
	const struct export_options *options;
	struct block_outcomes *blocks;
	struct path_extras path_extras; /* how often each path ran */
	VEC(const struct path_summary *) paths;
	/* At the end, the blocks that ran are chained by file. */
	struct table last_blocks;
	u32 *earlier_blocks;
	const struct flow *flow;
	size_t nr_lost_paths;
	size_t nr_unwanted_paths;
	bool has_explained; /* the user has been told why a file has no lines */
};

static void count_steps(struct view *view, const struct moment *now, const struct step *steps,
			size_t count)
{
	struct block_outcomes *blocks = container_of(view, struct lcov, view)->blocks;

	for (const struct step *step = steps; step < steps + count; step++)
		blocks[step->block].outcomes[step->target ? step->taken : OUTCOME_UNKNOWN]++;
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct lcov *lcov = container_of(view, struct lcov, view);

	lcov->flow = &timeline->flow;
	lcov->blocks = xreserve(size_by_block(&lcov->flow->graph, sizeof(*lcov->blocks)));
}

static void count_paths(struct view *view, struct moment *now, struct path_ref_run *run)
{
	struct lcov *lcov = container_of(view, struct lcov, view);

	for (const struct path_ref *ref = run->first; ref < run->end; ref++) {
		const struct path_summary *summary = summary_of(run->summaries, ref);

		if (unlikely(!(*path_extra(summary, u64))++))
			*vec_push(&lcov->paths) = summary;
	}
	time_cursor_seek(run->cursor, now, now->position + run_instructions(run));
}

static void expand_paths(struct path_extras *extras)
{
	struct lcov *lcov = container_of(extras, struct lcov, path_extras);
	struct path_steps path;

	vec_for_each(summary, &lcov->paths) {
		summary_expand(lcov->flow, *summary, &path);
		for (const struct step *step = path.steps; step < path.steps + path.count; step++)
			lcov->blocks[step->block].outcomes[step->taken] +=
				*path_extra(*summary, u64);
	}
	vec_free(&lcov->paths);
}

static void add_block(struct executed_code *code, const struct graph *graph,
		      const struct block *block, const u64 *outcomes, u64 offset)
{
	for (u32 i = 0; i < block->nr_instructions; i++) {
		*vec_push(&code->counts) = (struct instruction_count){
			.offset = offset,
			.runs = outcomes[false] + outcomes[true] + outcomes[OUTCOME_UNKNOWN],
			.outcomes = { outcomes[false], outcomes[true] },
		};
		offset += graph->lengths[block->lengths + i];
	}
	code->mode = block->mode;
}

static void chain_blocks(struct lcov *lcov, const struct graph *graph)
{
	lcov->earlier_blocks = xcalloc(graph->nr_blocks, sizeof(u32));
	for (u32 id = 1; id < graph->nr_blocks; id++) {
		const void *file = image_region(graph->image, graph->blocks[id].region)->file;
		const u64 *outcomes = lcov->blocks[id].outcomes;
		void **last;

		if (!outcomes[false] && !outcomes[true] && !outcomes[OUTCOME_UNKNOWN])
			continue;
		last = table_slot(&lcov->last_blocks, &file, sizeof(file));
		lcov->earlier_blocks[id] = (size_t)*last;
		*last = (void *)(size_t)id;
	}
}

/*
 * Collects the counts by instruction. They are summed because blocks overlap wherever a branch
 * leads into the middle of one.
 */
static void gather(struct executed_code *code, const struct lcov *lcov, const struct graph *graph)
{
	struct instruction_count *last = NULL;
	size_t kept = 0;

	for (u32 id = (size_t)table_get(&lcov->last_blocks, &code->file, sizeof(void *)); id;
	     id = lcov->earlier_blocks[id]) {
		const struct block *block = &graph->blocks[id];

		add_block(code, graph, block, lcov->blocks[id].outcomes,
			  image_region(graph->image, block->region)->offset + block->offset);
	}
	vec_sort_by(&code->counts, offset);
	vec_for_each(count, &code->counts) {
		if (!last || last->offset != count->offset) {
			last = &code->counts.items[kept++];
			*last = *count;
			continue;
		}
		last->runs += count->runs;
		last->outcomes[false] += count->outcomes[false];
		last->outcomes[true] += count->outcomes[true];
	}
	code->counts.count = kept;
}

/* Replaces unprintable characters: the format has no quoting, and may go to a terminal. */
static void end_with_text(FILE *out, const char *text)
{
	__autofree char *printable = make_printable(xstrdup(text));

	fprintf(out, "%s\n", printable);
}

/* Returns how many of the point's items are covered. @ordinal counts within its line. */
static unsigned int write_point(FILE *out, const struct cover_point *point, size_t ordinal)
{
	const struct instruction_count *count = &point->count;

	switch (point->kind) {
	case POINT_FUNCTION:
		fprintf(out, "FN:%d,", point->line);
		end_with_text(out, point->function);
		fprintf(out, "FNDA:%llu,", count->runs);
		end_with_text(out, point->function);
		return count->runs > 0;
	case POINT_BRANCH:
		for (int taken = false; taken <= true; taken++) {
			fprintf(out, "BRDA:%d,0,%zu,", point->line, 2 * ordinal + taken);
			if (count->runs)
				fprintf(out, "%llu\n", count->outcomes[taken]);
			else
				fputs("-\n", out);
		}
		return (count->outcomes[false] > 0) + (count->outcomes[true] > 0);
	default:
		fprintf(out, "DA:%d,%llu\n", point->line, count->runs);
		return count->runs > 0;
	}
}

/* Writes the record of the source file that @point is in, and returns the first point after it. */
static const struct cover_point *write_record(FILE *out, const struct cover_point *point,
					      const struct cover_point *end)
{
	static const char *const totals[] = { "FN", "BR", "L" };
	const char *path = point->path;

	fputs("TN:\nSF:", out);
	end_with_text(out, path);
	for (enum point_kind kind = POINT_FUNCTION; kind <= POINT_LINE; kind++) {
		size_t found = 0, hit = 0, ordinal = 0;

		for (; point < end && point->path == path && point->kind == kind; point++) {
			ordinal = found && point[-1].line == point->line ? ordinal + 1 : 0;
			hit += write_point(out, point, ordinal);
			found += kind == POINT_BRANCH ? 2 : 1;
		}
		fprintf(out, "%sF:%zu\n%sH:%zu\n", totals[kind], found, totals[kind], hit);
	}
	fputs("end_of_record\n", out);
	return point;
}

/* Returns the number of instructions that ran in @file, or 0 if it has no source lines. */
static u64 write_file(struct lcov *lcov, const struct graph *graph, struct code_file *file)
{
	struct executed_code code = { .file = file };
	struct source_lines lines = {};
	struct coverage coverage = { .filter = &lcov->options->sources };
	u64 instructions = 0;

	gather(&code, lcov, graph);
	if (code.counts.count)
		coverage_read(&coverage, &lines, &code);
	if (coverage.points.count) {
		const struct cover_point *end = vec_last(&coverage.points) + 1;

		for (const struct cover_point *point = coverage.points.items; point < end;)
			point = write_record(lcov->options->out, point, end);
		vec_for_each(count, &code.counts)
			instructions += count->runs;
	}
	lcov->nr_lost_paths += coverage.nr_lost_paths;
	lcov->nr_unwanted_paths += coverage.nr_unwanted_paths;
	lcov->has_explained |= lines.has_explained;
	if (coverage.nr_folded)
		notice("warning: in %s, %zu function%s the code and the counts of another; for exact coverage, link without --icf",
		       file->path, coverage.nr_folded,
		       coverage.nr_folded == 1 ? " shares" : "s share");
	coverage_free(&coverage);
	source_lines_free(&lines);
	vec_free(&code.counts);
	return instructions;
}

static void write_comments(FILE *out, const struct timeline *timeline)
{
	__autofree char *verdict = gap_log_verdict(&timeline->gaps, timeline->totals.bytes);

	fprintf(out, "# spt %s\n", verdict);
	vec_for_each(group, &timeline->gaps.groups)
		fprintf(out, "# %llu gap%s: %s\n", group->count, plural(group->count),
			gap_cause_name(group->first.cause));
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct lcov *lcov = container_of(exporter, struct lcov, exporter);
	__autotable struct table written = {};
	u64 instructions = 0;
	const char *remedy;

	write_comments(lcov->options->out, timeline);
	/* begin() has not been called if nothing was selected. */
	if (!lcov->flow)
		begin(&lcov->view, timeline);
	chain_blocks(lcov, &timeline->flow.graph);
	vec_for_each(region, &timeline->trace->image.regions)
		if (table_add(&written, &(*region)->file, sizeof(void *)))
			instructions += write_file(lcov, &timeline->flow.graph, (*region)->file);
	if (lcov->nr_lost_paths)
		notice("left out %zu source file%s that cannot be found, such as those of the system's libraries; --include keeps those that it names",
		       lcov->nr_lost_paths, plural(lcov->nr_lost_paths));
	remedy = lcov->has_explained ? "see above" : NO_LINES_REMEDY;
	if (lcov->nr_unwanted_paths)
		remedy = "--include and --exclude left out all that were found";
	table_free(&lcov->last_blocks, NULL);
	free(lcov->earlier_blocks);
	unreserve(lcov->blocks, size_by_block(&timeline->flow.graph, sizeof(*lcov->blocks)));
	free(lcov);
	if (!timeline->totals.instructions)
		return 0;
	if (!instructions)
		return fail("none of the code that ran has source lines; %s", remedy);
	notice("%llu of %llu instructions ran in files with source lines", instructions,
	       timeline->totals.instructions);
	if (timeline->gaps.count)
		notice("a line that ran only in a gap counts as not covered");
	return 0;
}

struct exporter *lcov_exporter(const struct export_options *options)
{
	struct lcov *lcov = xcalloc(1, sizeof(*lcov));

	lcov->view = (struct view){
		.begin = begin,
		.steps = count_steps,
		.path_refs = count_paths,
		.steps_run_ahead = true,
		.path_extras = &lcov->path_extras,
	};
	lcov->path_extras = (struct path_extras){ sizeof(u64), .forget = expand_paths };
	lcov->exporter = (struct exporter){ &lcov->view, finish };
	lcov->options = options;
	return &lcov->exporter;
}
