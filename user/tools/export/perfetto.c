// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writes a trace for Perfetto. Without a size limit, everything is written at once. With one, calls
 * are held in memory until the end, when it is known how many of the longest fit.
 */
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/export/export.h"
#include "tools/export/perfetto-packets.h"

/* The fewest bytes that a call takes in the file. This bounds how many are worth holding. */
#define MIN_CALL_SIZE 30

struct perfetto {
	struct tracks tracks;
	struct exporter exporter;
	const struct export_options *options;
	struct packet_writer writer;
	VEC(bool) described; /* by track */
	struct slices slices;
	u64 first_time;
};

static struct perfetto *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct perfetto, tracks.stacks);
}

static u32 use_track(struct perfetto *perfetto, const struct call_stack *stack)
{
	u32 index = stack_index(&perfetto->tracks.stacks, stack);
	bool *described = vec_slot(&perfetto->described, index);

	if (unlikely(!*described)) {
		packets_track(&perfetto->writer, index, track_of(&perfetto->tracks, stack));
		perfetto->first_time =
			min(perfetto->first_time, clock_now(&perfetto->tracks.stacks, stack));
	}
	*described = true;
	return index;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct perfetto *perfetto = from_stacks(stacks);
	u32 index = use_track(perfetto, stack);

	if (track_enter(&perfetto->tracks, stack) && !perfetto->options->max_size)
		packets_begin(&perfetto->writer, index, clock_now(stacks, stack),
			      top_frame(stack)->function);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct perfetto *perfetto = from_stacks(stacks);
	struct slice slice;

	if (!track_leave(&perfetto->tracks, stack, returned, &slice))
		return;
	if (perfetto->options->max_size)
		slices_add(&perfetto->slices, stack_index(stacks, stack), slice);
	else
		packets_end(&perfetto->writer, stack_index(stacks, stack), &slice);
}

static void write_mark(struct stacks *stacks, const struct call_stack *stack, struct mark mark)
{
	struct perfetto *perfetto = from_stacks(stacks);

	packets_mark(&perfetto->writer, use_track(perfetto, stack), &mark);
	mark_free(&mark);
}

/*
 * Slices are stored in the order of their ends, but begin events must come first. next[] looks
 * ahead for the enclosing slice at each depth.
 */
static void write_track(struct packet_writer *writer, u32 index, const struct slice_list *list)
{
	const struct slice *next[MAX_TRACK_DEPTH];
	u32 depth = 0;

	for (size_t i = 0; i < ARRAY_SIZE(next); i++)
		next[i] = list->all.items;
	vec_for_each(slice, &list->all) {
		for (; depth <= slice->depth; depth++) {
			next[depth] = max(next[depth], (const struct slice *)slice);
			while (next[depth]->depth != depth)
				next[depth]++;
			packets_begin(writer, index, next[depth]->time, next[depth]->function);
		}
		packets_end(writer, index, slice);
		depth = slice->depth;
	}
}

static u64 nr_dropped(const struct perfetto *perfetto)
{
	return perfetto->options->max_size ? perfetto->tracks.calls - perfetto->slices.count :
					     perfetto->tracks.too_deep;
}

static void write_rest(const struct perfetto *perfetto, struct packet_writer *writer,
		       const struct timeline *timeline)
{
	__autofree char *verdict = gap_log_verdict(&timeline->gaps, timeline->totals.bytes);

	vec_for_each(list, &perfetto->slices.tracks)
		write_track(writer, list - perfetto->slices.tracks.items, list);
	packets_summary(writer, &(struct summary){
					.time = perfetto->first_time,
					.verdict = verdict,
					.unit = unit_name(clock_unit(timeline->trace)),
					.instructions = timeline->totals.instructions,
					.calls = perfetto->tracks.calls,
					.dropped_calls = nr_dropped(perfetto),
					.gaps = timeline->gaps.count,
				});
	vec_free(&writer->named);
}

static int drop_until_fit(struct perfetto *perfetto, const struct timeline *timeline)
{
	u64 limit = perfetto->options->max_size, written = perfetto->writer.size;

	/* Events are never dropped. If they are many, raise the default limit to fit calls too. */
	if (!perfetto->options->is_size_given)
		limit = max(limit, written + limit / 2);
	for (;;) {
		struct packet_writer trial = { .counts_calls = true };

		write_rest(perfetto, &trial, timeline);
		if (written + trial.size <= limit)
			return 0;
		if (!perfetto->slices.count)
			return fail(
				"the threads, gaps and events alone take %llu bytes; raise --max-size, or choose a part with --time",
				written + trial.size);
		slices_drop(&perfetto->slices, mul_div(perfetto->slices.count,
						       limit - min(limit, written), trial.size));
	}
}

static void tell_of_drops(const struct perfetto *perfetto, const struct trace *trace)
{
	u64 deep = perfetto->tracks.too_deep, shortest = nr_dropped(perfetto) - deep;
	enum unit unit = clock_unit(trace);

	if (unit != UNIT_NANOSECONDS)
		notice("the trace has no real times, so each nanosecond stands for one of its %s",
		       unit_name(unit));
	if (deep)
		notice("dropped %llu call%s more than %d deep, which is Perfetto's limit", deep,
		       plural(deep), MAX_TRACK_DEPTH);
	if (shortest)
		notice("dropped the %llu shortest of %llu calls to fit --max-size, none longer than %s; --time shows a part in full, and '--max-size none' all",
		       shortest, perfetto->tracks.calls,
		       unit_figure(unit, perfetto->slices.threshold.time).text);
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct perfetto *perfetto = container_of(exporter, struct perfetto, exporter);
	int error = perfetto->options->max_size ? drop_until_fit(perfetto, timeline) : 0;

	if (!error && perfetto->first_time != U64_MAX) {
		write_rest(perfetto, &perfetto->writer, timeline);
		tell_of_drops(perfetto, timeline->trace);
	}
	slices_free(&perfetto->slices);
	tracks_free(&perfetto->tracks);
	vec_free(&perfetto->described);
	free(perfetto);
	return error;
}

struct exporter *perfetto_exporter(const struct export_options *options)
{
	struct perfetto *perfetto = xcalloc(1, sizeof(*perfetto));

	perfetto->tracks.mark = write_mark;
	tracks_init(&perfetto->tracks, (struct stack_view){ .enter = enter, .leave = leave });
	perfetto->exporter = (struct exporter){ &perfetto->tracks.stacks.view, finish };
	perfetto->options = options;
	perfetto->first_time = U64_MAX;
	/* A quarter is dropped whenever the limit is reached. */
	perfetto->slices.limit = options->max_size / MIN_CALL_SIZE / 3 * 4 + 4;
	perfetto->writer =
		(struct packet_writer){ .out = options->out, .counts_calls = options->max_size };
	packets_start(&perfetto->writer);
	return &perfetto->exporter;
}
