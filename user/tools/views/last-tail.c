// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds how much of the end of a trace must be decoded for --last. */
#include <string.h>

#include "lib/calls/roles.h"
#include "tools/views/views.h"

#define FIRST_TAIL_SIZE (128 * KIB)
#define GROWTH		4

struct stream_tail {
	u64 weight;
	u64 nr_blocks;
	bool ends_in_interrupt;
};

struct trial {
	struct view view;
	enum listing_kind kind;
	const struct trace *trace;
	struct names names;
	struct stream_tail *tails; /* by stream */
};

/* A thunk's call into its own body does not count as a call. */
static bool is_real_call(struct names *names, const struct step *step, const struct block *block)
{
	struct place target;

	if (block->kind != BRANCH_CALL)
		return block->kind == BRANCH_INDIRECT_CALL ||
		       (block->kind == BRANCH_FAR_CALL && step->next != NOWHERE);
	target = place_in_block(names, step->next, 0);
	return !target.named || !target.offset;
}

u64 step_weight(struct names *names, enum listing_kind kind, const struct step *step)
{
	const struct block *block = &names->graph->blocks[step->block];

	if (kind == LIST_INSTRUCTIONS || kind == LIST_ADDRESSES)
		return block->nr_instructions;
	return kind == LIST_CALLS ? is_real_call(names, step, block) : step->taken;
}

static void weigh_steps(struct view *view, const struct moment *now, const struct step *steps,
			size_t count)
{
	struct trial *trial = container_of(view, struct trial, view);
	struct stream_tail *tail = &trial->tails[stream_index(trial->trace, now->stream)];

	for (size_t i = 0; i < count; i++)
		tail->weight += step_weight(&trial->names, trial->kind, &steps[i]);
	tail->nr_blocks += count;
	tail->ends_in_interrupt = false;
}

static void note_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct trial *trial = container_of(view, struct trial, view);

	trial->tails[stream_index(trial->trace, now->stream)].ends_in_interrupt =
		event->kind == FLOW_DISABLE && event->transfer.asynchronous;
}

/*
 * Whether the last selection->tail_size bytes of every stream hold enough for @request. Sets
 * @is_unsure if a CPU's trace ends in an interrupt: that thread may have resumed on another CPU,
 * before the part that was decoded.
 */
static bool try_tails(const struct trace *trace, const struct last_request *request,
		      const struct selection *selection, bool *is_unsure)
{
	__autofree struct stream_tail *tails =
		xcalloc(trace->capture.streams.count, sizeof(*tails));
	struct trial trial = {
		{ .steps = weigh_steps, .event = note_event, .packet_times = true },
		request->kind,
		trace,
		.tails = tails,
	};
	struct timeline timeline = { trace, *selection, 1, &trial.view, .quiet = true };
	bool is_enough = true;

	trial.names.graph = &timeline.flow.graph;
	*is_unsure = timeline_run(&timeline);
	vec_for_each(stream, &trace->capture.streams) {
		const struct stream_tail *tail = &tails[stream_index(trace, stream)];

		*is_unsure |= tail->ends_in_interrupt && stream->info.cpu >= 0;
		/* One more, since the first block after a sync point may be only a part of one. */
		is_enough &= stream->bytes.size <= selection->tail_size ||
			     !selects_stream(selection, stream) || tail->weight > request->count ||
			     tail->nr_blocks > MAX_HELD;
	}
	names_free(&trial.names);
	timeline_free(&timeline);
	return is_enough;
}

static bool has_fatal_signal(const struct capture *capture)
{
	vec_for_each(event, &capture->events)
		if (event->kind == SIDEBAND_STATUS && event->signal)
			return true;
	return false;
}

/* Whether the listing of a stream may end long before the stream does. */
static bool may_end_early(const struct trace *trace)
{
	bool has_signal = has_fatal_signal(&trace->capture);

	vec_for_each(region, &trace->image.regions)
		if (!strcmp((*region)->file->path, TRACER_PATH))
			return true;
	vec_for_each(stream, &trace->capture.streams)
		if (has_signal && stream->info.cpu >= 0)
			return true;
	return has_crashed(&trace->capture.crash);
}

void select_tail(const struct trace *trace, const struct last_request *request,
		 struct selection *selection)
{
	struct selection tails = *selection;
	bool is_unsure = false;
	size_t longest = 0;

	if (selects_some_threads(selection) || selection->from || selection->to != U64_MAX ||
	    may_end_early(trace))
		return;
	vec_for_each(stream, &trace->capture.streams)
		longest = max(longest, stream->bytes.size);
	tails.skips_to_tail = true;
	for (tails.tail_size = FIRST_TAIL_SIZE; tails.tail_size * GROWTH < longest;
	     tails.tail_size *= GROWTH) {
		if (!try_tails(trace, request, &tails, &is_unsure))
			continue;
		selection->tail_size = tails.tail_size;
		/* A backtrace comes from the calls of the whole trace. */
		selection->skips_to_tail = !is_unsure && !has_fatal_signal(&trace->capture);
		return;
	}
}
