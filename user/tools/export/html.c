// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writes a self-contained web page: the files in page/, and the trace as JSON. The size is bounded
 * for any trace, because short calls are merged and cheap call paths are left out.
 */
#include "tools/export/export.h"
#include "tools/export/kept-calls.h"
#include "tools/export/page.h"

#define MAX_SLICES     250000
#define MAX_KEPT_CALLS 40000
/* The main thread does half of the work. */
#define MAX_USEFUL_THREADS 3

#define PAGE_FILE(name) ".incbin \"user/tools/export/page/" name "\"\n"
#define EMBED(symbol, files)                                              \
	extern const char symbol[] __attribute__((visibility("hidden"))); \
	__asm__(".pushsection .rodata\n" #symbol ":\n" files ".byte 0\n.popsection\n")

EMBED(page_style, PAGE_FILE("style.css"));
EMBED(page_body, PAGE_FILE("body.html"));
/* clang-format off */
EMBED(page_script,
      PAGE_FILE("common.js") PAGE_FILE("tracks.js") PAGE_FILE("profile.js") PAGE_FILE("calls.js")
      PAGE_FILE("timeline.js") PAGE_FILE("pointer.js") PAGE_FILE("flame.js") PAGE_FILE("rows.js")
      PAGE_FILE("tables.js") PAGE_FILE("source.js") PAGE_FILE("scope.js") PAGE_FILE("panels.js")
      PAGE_FILE("address.js") PAGE_FILE("main.js"));
/* clang-format on */

struct html {
	struct tracks tracks;
	struct exporter exporter;
	const struct export_options *options;
	struct period_profile profile;
	struct slices slices;
	struct kept_calls kept;
	struct page_marks marks;
	VEC(const struct paired_call *) wanted; /* within keep_calls() */
};

static struct html *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct html, tracks.stacks);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct html *html = from_stacks(stacks);

	period_profile_enter(&html->profile, stacks, stack);
	track_enter(&html->tracks, stack);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct html *html = from_stacks(stacks);
	u32 track = stack_index(stacks, stack);
	u64 length = raw_length(stacks->timeline->trace, top_cost(stack));
	struct kept_call *kept;
	struct slice slice;

	period_profile_leave(&html->profile, stacks, stack);
	if (!track_leave(&html->tracks, stack, returned, &slice))
		return;
	slices_add(&html->slices, track, slice);
	if (likely(!kept_calls_want(&html->kept, slice.function->id, length)))
		return;
	kept = kept_calls_add(&html->kept, slice.function->id, length);
	if (kept)
		*kept = (struct kept_call){ slice, length, track };
}

static bool fits_track(const struct call_stack *stack, const struct paired_call *first)
{
	u16 deepest = first->depth;

	if (likely(stack_depth(stack) + first->size <= MAX_TRACK_DEPTH))
		return true;
	for (const struct paired_call *call = first; call < first + first->size; call++)
		deepest = max(deepest, call->depth);
	return stack_depth(stack) + deepest - first->depth < MAX_TRACK_DEPTH;
}

static __always_inline bool wants_call(const struct html *html, const struct paired_call *call)
{
	return kept_calls_want(
		&html->kept, call->function,
		raw_length(html->tracks.stacks.timeline->trace, unpack_cost(call->cost)));
}

static void keep_call(struct html *html, const struct call_stack *stack,
		      const struct paired_call *first, const struct paired_call *call)
{
	const struct stacks *stacks = &html->tracks.stacks;
	u64 length = raw_length(stacks->timeline->trace, unpack_cost(call->cost));
	struct kept_call *kept = kept_calls_add(&html->kept, call->function, length);

	if (!kept)
		return;
	paired_slice(&kept->slice, stacks, stack, first, call);
	kept->length = length;
	kept->track = stack_index(stacks, stack);
}

/* Keeps the wanted calls in the order in which they end, as leave() would. */
static void keep_calls(struct html *html, const struct call_stack *stack,
		       const struct paired_call *first)
{
	const struct paired_call **wanted;
	size_t count = 0, nr_open = 0;

	vec_reserve(&html->wanted, first->size);
	wanted = html->wanted.items;
	for (const struct paired_call *call = first; call < first + first->size; call++)
		if (unlikely(wants_call(html, call)))
			wanted[count++] = call;
	/* The front of the list serves as a stack of the calls that have not ended. */
	for (size_t i = 0; i < count; i++) {
		while (nr_open && wanted[i] >= wanted[nr_open - 1] + wanted[nr_open - 1]->size)
			keep_call(html, stack, first, wanted[--nr_open]);
		wanted[nr_open++] = wanted[i];
	}
	while (nr_open)
		keep_call(html, stack, first, wanted[--nr_open]);
}

/*
 * Most calls are too short for the timeline, which then shows nothing of what they call. This takes
 * one only if the page comes out just as with enter() and leave().
 */
static bool take_call(struct stacks *stacks, struct call_stack *stack,
		      const struct paired_call *call)
{
	struct html *html = from_stacks(stacks);
	struct slice slice;

	paired_slice(&slice, stacks, stack, call, call);
	if (slice.length.time >= html->slices.threshold.time ||
	    html->slices.count + call->size > slices_limit(&html->slices) ||
	    !fits_track(stack, call) ||
	    !period_profile_take_call(&html->profile, stacks, stack, call))
		return false;
	keep_calls(html, stack, call);
	track_count_calls(&html->tracks, stack, call->size);
	slices_add(&html->slices, stack_index(stacks, stack), slice);
	return true;
}

static void take_wait(struct stacks *stacks, struct call_stack *stack, u64 until)
{
	struct html *html = from_stacks(stacks);

	period_profile_wait(&html->profile, stacks, stack, until);
	page_marks_wait(&html->marks, stacks, stack, until);
}

static void add_mark(struct stacks *stacks, const struct call_stack *stack, struct mark mark)
{
	struct html *html = from_stacks(stacks);

	track_of(&html->tracks, stack);
	page_marks_add(&html->marks, stack_index(stacks, stack), mark);
}

static void write_heading(FILE *out, const struct html *html, const struct timeline *timeline)
{
	const struct export_options *options = html->options;
	const struct trace *trace = timeline->trace;
	/* A page is made to be shared, and arguments may hold a password. */
	__autofree char *program = capture_program(&trace->capture.header);

	write_text(out, "\"title\":", program ?: options->capture_name);
	write_text(out, ",\"unit\":", unit_name(clock_unit(trace)));
	fprintf(out, ",\"clockRate\":%llu,\"emulated\":%llu,\"shortest\":%llu",
		clock_unit(trace) == UNIT_NANOSECONDS ? trace->clock_hz : NSEC_PER_SEC,
		trace->capture.header.emulated, html->slices.threshold.time);
	fprintf(out, ",\"translated\":%llu", trace->capture.header.translated);
	write_text(out, ",\n\"capture\":", options->capture_path ?: "");
	fputs(",\"options\":[", out);
	for (size_t i = 0; i < options->nr_repeated; i++)
		write_text(out, comma(i), options->repeated[i]);
	putc(']', out);
}

static void write_gaps(FILE *out, const struct html *html, const struct timeline *timeline)
{
	const struct capture *capture = &timeline->trace->capture;
	const struct gap_log *gaps = &timeline->gaps;
	__autofree char *verdict = gap_log_verdict(gaps, timeline->totals.bytes);

	write_text(out, ",\n\"verdict\":", verdict);
	write_text(out, ",\"diagnosis\":", gaps->diagnosis ?: "");
	fprintf(out, ",\"decoded\":%llu,\"gaps\":%llu,\"events\":%llu",
		gap_log_tenths(gaps, timeline->totals.bytes), gaps->count, html->marks.nr_events);
	fputs(",\n\"warnings\":[", out);
	vec_for_each(warning, &capture->warnings)
		write_text(out, comma(warning > capture->warnings.items), *warning);
	fputs("],\n\"causes\":[", out);
	vec_for_each(group, &gaps->groups) {
		fprintf(out, "%s[%llu", comma(group > gaps->groups.items), group->count);
		write_text(out, ",", gap_cause_name(group->first.cause));
		write_text(out, ",", gap_log_remedy(gaps, &group->first) ?: "");
		putc(']', out);
	}
	putc(']', out);
}

/* Writes @call only if it is short enough to have been merged away in the timeline. */
static void write_kept_call(FILE *out, const struct html *html, const struct kept_call *call,
			    size_t *count)
{
	const struct slice *slice = &call->slice;

	if (!is_short(&html->slices, slice))
		return;
	write_numbers(out, comma((*count)++), call->track, slice->depth, slice->flags, slice->calls,
		      slice->time, slice->length.time, slice->instruction,
		      slice->length.instructions);
}

/* take_call() has kept the stacks from counting these. */
static void count_own_instructions(struct html *html)
{
	const struct functions *functions = &html->tracks.stacks.functions;

	vec_for_each(function, &functions->all)
		(*function)->self.instructions = 0;
	vec_for_each(row, &html->profile.functions.rows)
		functions->all.items[row->key.subject]->self.instructions += row->self.instructions;
}

static void write_functions(FILE *out, struct html *html)
{
	kept_calls_limit(&html->kept, MAX_KEPT_CALLS);
	fputs(",\n\"functions\":[", out);
	vec_for_each(entry, &html->tracks.stacks.functions.all) {
		const struct function *function = *entry;
		const struct function_calls *calls = vec_slot(&html->kept.functions, function->id);
		size_t count = 0;

		write_text(out, function->id ? ",\n[" : "[", function->name);
		write_text(out, ",", function->file->whole.name);
		fprintf(out, ",%llu,[", function->self.instructions);
		vec_for_each(call, &calls->all)
			write_kept_call(out, html, call, &count);
		if (calls->is_frequent)
			write_kept_call(out, html, &calls->longest, &count);
		fputs("]]", out);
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

		write_numbers(out, comma(slice > list->all.items), slice->depth,
			      slice->function->id, slice->flags, slice->calls, end - time,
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
		fprintf(out, "%s\n{\"id\":%zu,\"pid\":%llu,\"process\":%u", comma(count++), index,
			html->tracks.stacks.all.items[index]->now.thread->pid,
			period_profile_process(&html->profile, index));
		write_text(out, ",\"name\":", track->name);
		fputs(",\"calls\":[", out);
		singles += write_slices(out, vec_slot(&html->slices.tracks, index));
		fputs("]}", out);
	}
	fprintf(out, "],\n\"merged\":%llu,\"tooDeep\":%llu", html->tracks.calls - singles,
		html->tracks.too_deep);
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
	write_gaps(out, html, timeline);
	write_profile(out, &html->profile, timeline->trace);
	count_own_instructions(html);
	write_functions(out, html);
	write_tracks(out, html);
	page_marks_write(&html->marks, out);
	/* Free these first, because write_sources() needs about as much memory. */
	page_marks_free(&html->marks);
	kept_calls_free(&html->kept);
	slices_free(&html->slices);
	period_profile_free(&html->profile);
	if (html->options->shows_sources && timeline->totals.instructions)
		write_sources(html->options, &html->tracks.stacks);
	fprintf(out, "}</script>\n<script>\n%s</script>\n</html>\n", page_script);
	vec_free(&html->wanted);
	tracks_free(&html->tracks);
	free(html);
	return 0;
}

struct exporter *html_exporter(const struct export_options *options)
{
	struct html *html = xcalloc(1, sizeof(*html));

	html->tracks.mark = add_mark;
	tracks_init(&html->tracks, (struct stack_view){ .enter = enter,
							.leave = leave,
							.takes_call = take_call,
							.wait = take_wait });
	html->tracks.stacks.view.max_threads = MAX_USEFUL_THREADS;
	period_profile_init(&html->profile);
	html->exporter = (struct exporter){ &html->tracks.stacks.view, finish };
	html->options = options;
	html->slices = (struct slices){ .limit = MAX_SLICES, .merges = true };
	return &html->exporter;
}
