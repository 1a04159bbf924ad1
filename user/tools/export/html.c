// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * One page that needs nothing else: the files in page/, around the trace as JSON. Its size has a
 * bound, whatever the trace's: short calls are merged, and small paths left out of the tree.
 */
#include <string.h>

#include "tools/analysis/call-tree.h"
#include "lib/base/text.h"
#include "tools/export/export.h"
#include "tools/export/tracks.h"

#define MAX_SLICES     250000
#define MAX_NODES      100000
#define MAX_TREE_DEPTH 1000
/* Gaps and events each have this many. */
#define MAX_MARKS 20000

#define PAGE_FILE(name) ".incbin \"user/tools/export/page/" name "\"\n"
#define EMBED(symbol, files)                                              \
	extern const char symbol[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection\n")

EMBED(page_style, PAGE_FILE("style.css"));
EMBED(page_body, PAGE_FILE("body.html"));
EMBED(page_script,
      PAGE_FILE("common.js") PAGE_FILE("tracks.js") PAGE_FILE("timeline.js") PAGE_FILE("pointer.js")
	      PAGE_FILE("flame.js") PAGE_FILE("tables.js") PAGE_FILE("main.js"));

struct placed_mark {
	u32 track;
	bool is_gap;
	struct mark mark;
};

/* It is known even if the page does not hold it. */
struct longest_call {
	struct slice slice;
	u32 track;
};

struct html {
	struct tracks tracks;
	struct exporter exporter;
	const struct export_options *options;
	struct call_tree tree;
	struct slices slices;
	VEC(struct longest_call) longest; /* by function */
	VEC(struct placed_mark) marks;
	u64 nr_marks[2]; /* events, gaps; also those past the limit */
};

static struct html *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct html, tracks.stacks);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct html *html = from_stacks(stacks);

	call_tree_enter(&html->tree, stack);
	track_enter(&html->tracks, stack);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct html *html = from_stacks(stacks);
	u32 track = stack_index(stacks, stack);
	struct longest_call *longest;
	struct slice slice;

	call_tree_leave(&html->tree, stack);
	if (!track_leave(&html->tracks, stack, returned, &slice))
		return;
	slices_add(&html->slices, track, slice);
	longest = vec_slot(&html->longest, slice.function->id);
	if (!longest->slice.function || slice.length.time > longest->slice.length.time)
		*longest = (struct longest_call){ slice, track };
}

static void add_mark(struct stacks *stacks, const struct call_stack *stack, struct mark mark)
{
	struct html *html = from_stacks(stacks);
	bool is_gap = !strcmp(mark.category, CATEGORY_GAP);

	if (html->nr_marks[is_gap]++ >= MAX_MARKS) {
		mark_free(&mark);
		return;
	}
	track_of(&html->tracks, stack);
	*vec_push(&html->marks) = (struct placed_mark){ stack_index(stacks, stack), is_gap, mark };
}

/* Without a '<', no text can end the element that holds the JSON, or begin a comment in it. */
static void write_text(FILE *out, const char *before, const char *text)
{
	__autofree char *printable = make_printable(xstrdup(text));

	fprintf(out, "%s\"", before);
	for (const char *at = printable; *at; at++) {
		if (strchr("\"\\<", *at))
			fprintf(out, "\\u%04x", *at);
		else
			putc(*at, out);
	}
	putc('"', out);
}

static const char *comma(bool wanted)
{
	return wanted ? "," : "";
}

static void write_heading(FILE *out, const struct html *html, const struct timeline *timeline)
{
	__autofree char *verdict = gap_log_verdict(&timeline->gaps, timeline->totals.bytes);
	const struct capture *capture = &timeline->trace->capture;
	/* A page is made to be shared, and arguments may hold a password. */
	__autofree char *program = capture_program(&capture->header);

	write_text(out, "\"title\":", program ?: html->options->capture_name);
	write_text(out, ",\"unit\":", unit_name(clock_unit(timeline->trace)));
	write_text(out, ",\"verdict\":", verdict);
	fprintf(out, ",\"emulated\":%llu,\"decoded\":%llu,\"gaps\":%llu,\"events\":%llu",
		capture->header.emulated, gap_log_tenths(&timeline->gaps, timeline->totals.bytes),
		timeline->gaps.count, html->nr_marks[false]);
	fputs(",\n\"warnings\":[", out);
	vec_for_each(warning, &capture->warnings)
		write_text(out, comma(warning > capture->warnings.items), *warning);
	fputs("],\n\"causes\":[", out);
	vec_for_each(group, &timeline->gaps.groups) {
		fprintf(out, "%s[%llu", comma(group > timeline->gaps.groups.items), group->count);
		write_text(out, ",", gap_cause_name(group->first.cause));
		write_text(out, ",", gap_remedy(&group->first));
		putc(']', out);
	}
	putc(']', out);
}

static void write_cost(FILE *out, const struct trace *trace, struct cost cost)
{
	fprintf(out, ",%llu,%llu", cost.instructions, clock_length(trace, cost.time));
}

static void write_functions(FILE *out, struct html *html, const struct trace *trace)
{
	fputs(",\n\"functions\":[", out);
	vec_for_each(entry, &html->tracks.stacks.functions.all) {
		const struct function *function = *entry;
		const struct longest_call *longest = vec_slot(&html->longest, function->id);

		write_text(out, function->id ? ",\n[" : "[", function->name);
		write_text(out, ",", function->file->whole.name);
		fprintf(out, ",%llu", function->calls);
		write_cost(out, trace, function->self);
		write_cost(out, trace, function->total);
		if (longest->slice.function)
			fprintf(out, ",%u,%llu,%llu", longest->track, longest->slice.time,
				longest->slice.length.time);
		putc(']', out);
	}
	putc(']', out);
}

/* The next node that has at least one part in @parts of the time or of the instructions. */
static const struct call_node *next_node(const struct call_tree *tree, const struct call_node *node,
					 u64 parts)
{
	struct cost whole = tree->root.total;

	node = call_tree_next(node, node->depth == MAX_TREE_DEPTH);
	while (node && node->total.instructions <= whole.instructions / parts &&
	       node->total.time <= whole.time / parts)
		node = call_tree_next(node, true);
	return node;
}

static bool fits(const struct call_tree *tree, u64 parts)
{
	const struct call_node *node = &tree->root;

	for (size_t count = 0; node && count <= MAX_NODES; count++)
		node = next_node(tree, node, parts);
	return !node;
}

static void write_tree(FILE *out, const struct call_tree *tree, const struct trace *trace)
{
	const struct call_node *node = &tree->root;
	u64 parts = BIT(32);

	while (!fits(tree, parts))
		parts /= 2;
	fputs(",\n\"tree\":[", out);
	for (size_t count = 0; (node = next_node(tree, node, parts)); count++) {
		fprintf(out, "%s%u,%u,%llu", comma(count), node->depth - 1, node->function->id,
			node->calls);
		write_cost(out, trace, node->total);
	}
	putc(']', out);
}

/* Returns how many of them are single calls. */
static u64 write_slices(FILE *out, const struct slice_list *list)
{
	u64 time = 0, instruction = 0, singles = 0;

	vec_for_each(slice, &list->all) {
		u64 end = slice->time + slice->length.time;
		u64 last = slice->instruction + slice->length.instructions;

		fprintf(out, "%s%u,%u,%u,%llu,%llu,%llu,%llu,%llu", comma(slice > list->all.items),
			slice->depth, slice->function->id, slice->flags, slice->calls, end - time,
			slice->length.time, last - instruction, slice->length.instructions);
		time = end;
		instruction = last;
		singles += !(slice->flags & SLICE_RUN);
	}
	return singles;
}

static void write_tracks(FILE *out, struct html *html)
{
	u64 singles = 0, count = 0;

	fputs(",\n\"tracks\":[", out);
	vec_for_each(track, &html->tracks.all) {
		size_t index = track - html->tracks.all.items;

		if (!track->name)
			continue;
		fprintf(out, "%s\n{\"id\":%zu,\"pid\":%llu", comma(count++), index,
			track->thread ? track->thread->pid : 0);
		write_text(out, ",\"name\":", track->name);
		fputs(",\"calls\":[", out);
		singles += write_slices(out, vec_slot(&html->slices.tracks, index));
		fputs("]}", out);
	}
	fprintf(out, "],\n\"merged\":%llu", html->tracks.calls - singles);
}

static void write_marks(FILE *out, const struct html *html)
{
	fputs(",\n\"marks\":[", out);
	vec_for_each(placed, &html->marks) {
		fprintf(out, "%s[%u,%llu,%d", comma(placed > html->marks.items), placed->track,
			placed->mark.time, placed->is_gap);
		write_text(out, ",", placed->mark.name);
		write_text(out, ",", placed->mark.text);
		putc(']', out);
	}
	putc(']', out);
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct html *html = container_of(exporter, struct html, exporter);
	FILE *out = html->options->out;

	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		"<meta name=\"viewport\" content=\"width=device-width\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
		"<link rel=\"icon\" href=\"data:,\">\n<title>spt</title>\n<style>\n%s</style>\n%s"
		"<script id=\"trace\" type=\"application/json\">{",
		page_style, page_body);
	write_heading(out, html, timeline);
	write_functions(out, html, timeline->trace);
	write_tree(out, &html->tree, timeline->trace);
	write_tracks(out, html);
	write_marks(out, html);
	fprintf(out, "}</script>\n<script>\n%s</script>\n</html>\n", page_script);

	vec_for_each(placed, &html->marks)
		mark_free(&placed->mark);
	vec_free(&html->marks);
	vec_free(&html->longest);
	slices_free(&html->slices);
	tracks_free(&html->tracks);
	call_tree_free(&html->tree);
	free(html);
	return 0;
}

struct exporter *html_exporter(const struct export_options *options)
{
	struct html *html = xcalloc(1, sizeof(*html));

	html->tracks.mark = add_mark;
	tracks_init(&html->tracks, (struct stack_view){ .enter = enter, .leave = leave });
	html->exporter = (struct exporter){ &html->tracks.stacks.view, finish };
	html->options = options;
	html->slices = (struct slices){ .limit = MAX_SLICES, .merges = true };
	return &html->exporter;
}
