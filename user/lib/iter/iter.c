// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/iter/iter.h"
#include "lib/merge/checkpoint.h"
#include "lib/merge/merger.h"

/* A buffer with this many events is emptied before more are decoded. */
#define MAX_EVENTS BIT(19)
/* Bytes of trace between checkpoints. A backward seek decodes about this much. */
#define CHECKPOINT_DISTANCE (20 * KIB)
/* The fast path can save a checkpoint only between chunks, so those must be small. */
#define MAX_CHUNK_SIZE (24 * KIB)
/* A forward seek by fewer instructions than this is not worth switching to the fast path. */
#define MIN_SKIP BIT(20)
/*
 * The most instructions in a block. The first block after a checkpoint is not stored, so a seek
 * needs a checkpoint at least this far before its target.
 */
#define MAX_BLOCK_LENGTH 255

struct checkpoint {
	u64 instructions;
	struct merge_checkpoint merge;
	struct snapshot stacks;
};

static bool is_before(struct spt_position a, struct spt_position b)
{
	return a.instructions != b.instructions ? a.instructions < b.instructions :
						  a.events < b.events;
}

static void save(struct iter *iter)
{
	struct checkpoint *checkpoint = vec_push(&iter->checkpoints);

	*checkpoint = (struct checkpoint){ .instructions = iter->buffer.end.instructions };
	timeline_save(&iter->timeline, &checkpoint->merge);
	stacks_save(&iter->buffer.stacks, &checkpoint->stacks);
}

/*
 * Large checkpoints (deep stacks, many threads) are saved less often, so that together they never
 * exceed half the size of the trace.
 */
static bool is_checkpoint_due(const struct iter *iter)
{
	const struct checkpoint *last = vec_last(&iter->checkpoints);
	u64 size = snapshot_size(&last->stacks) + snapshot_size(&last->merge.snapshot);
	const struct merger *merger = iter->timeline.merger;

	/* A chunk that was started without interpolated times cannot be resumed with them. */
	if (merger->plan.packet_times && heap_first(&merger->order))
		return false;
	return iter->timeline.totals.bytes >=
		       last->merge.bytes + max(CHECKPOINT_DISTANCE, 2 * size) &&
	       iter->buffer.end.instructions > last->instructions &&
	       timeline_can_be_saved(&iter->timeline) && stacks_can_be_saved(&iter->buffer.stacks);
}

static void clear(struct iter *iter)
{
	event_buffer_clear(&iter->buffer);
	iter->index = iter->within = 0;
}

static void restore(struct iter *iter, const struct checkpoint *checkpoint, bool listens)
{
	struct event_buffer *buffer = &iter->buffer;

	clear(iter);
	event_buffer_listen(buffer, listens);
	iter->timeline.merger->plan.packet_times =
		!listens && iter->skips_times && !checkpoint->merge.tasks.count;
	stacks_restore(&buffer->stacks, &checkpoint->stacks);
	timeline_restore(&iter->timeline, &checkpoint->merge);
	iter->timeline.merger->chunker.max_size =
		min(iter->timeline.merger->chunker.max_size, (size_t)MAX_CHUNK_SIZE);
	buffer->end = (struct spt_position){ checkpoint->instructions, 0 };
	buffer->knows_position = checkpoint == iter->checkpoints.items;
	iter->state = MERGE_GOES_ON;
}

/* Does one step of the merge, which may or may not add events to the buffer. */
static void decode_more(struct iter *iter)
{
	iter->state = timeline_step(&iter->timeline);
	if (iter->state == MERGE_GOES_ON && !iter->only_forwards && is_checkpoint_due(iter))
		save(iter);
	if (iter->state != MERGE_ENDED)
		return;
	iter->has_seen_end = true;
	if (iter->only_forwards)
		timeline_conclude(&iter->timeline);
	else
		stacks_finish(&iter->buffer.stacks);
}

static bool comes_before(const struct iter *iter, const struct checkpoint *checkpoint,
			 u64 instructions, u64 time)
{
	return checkpoint->instructions + MAX_BLOCK_LENGTH < instructions &&
	       (time == U64_MAX || iter_time(iter, checkpoint->merge.time) < time);
}

static const struct checkpoint *checkpoint_before(const struct iter *iter, u64 instructions,
						  u64 time)
{
	size_t count = vec_partition_point(&iter->checkpoints, item,
					   comes_before(iter, item, instructions, time));

	return &iter->checkpoints.items[count - !!count];
}

/* Runs the fast path, saving checkpoints, until one is past the target. Empties the buffer. */
static void skip_ahead(struct iter *iter, u64 instructions, u64 time)
{
	if (iter->has_seen_end ||
	    !comes_before(iter, vec_last(&iter->checkpoints), instructions, time))
		return;
	restore(iter, vec_last(&iter->checkpoints), false);
	while (iter->state == MERGE_GOES_ON &&
	       comes_before(iter, vec_last(&iter->checkpoints), instructions, time))
		decode_more(iter);
}

int iter_survey(struct iter *iter, struct survey *survey, u64 from, u64 to)
{
	const struct totals *totals = &iter->timeline.totals;

	iter->current = NULL;
	restore(iter, checkpoint_before(iter, from, U64_MAX), false);
	iter->buffer.survey = survey;
	while (iter->state == MERGE_GOES_ON && iter->buffer.end.instructions < to &&
	       !survey->is_done) {
		u64 bytes = totals->bytes;

		decode_more(iter);
		if (survey->progress && totals->bytes != bytes)
			survey->progress(survey, totals->bytes);
	}
	iter->buffer.survey = NULL;
	return iter->state == MERGE_FAILED ? -1 : 0;
}

/* Whether the buffer has what comes just before @position, or will have if decoding goes on. */
static bool begins_before(const struct event_buffer *buffer, struct spt_position position)
{
	return buffer->is_listening && buffer->events.count &&
	       is_before(position_of(buffer->events.items), position);
}

/* Fills the buffer with the events on both sides of @position. */
static int load(struct iter *iter, struct spt_position position)
{
	struct event_buffer *buffer = &iter->buffer;
	const struct checkpoint *start;

	if (position.instructions > buffer->end.instructions + MIN_SKIP)
		skip_ahead(iter, position.instructions, U64_MAX);
	if (iter->state == MERGE_FAILED)
		return -1;
	start = checkpoint_before(iter, position.instructions, U64_MAX);
	if (!begins_before(buffer, position) || start->instructions > buffer->end.instructions)
		restore(iter, start, true);
	while (iter->state == MERGE_GOES_ON && !is_before(position, buffer->end)) {
		if (buffer->events.count >= MAX_EVENTS && is_before(buffer->end, position))
			clear(iter);
		decode_more(iter);
	}
	return iter->state == MERGE_FAILED ? -1 : 0;
}

/* How many calls of iter_next() @event takes: one, or one for each instruction. */
static u32 length_of(const struct iter *iter, const struct kept_event *event)
{
	if (event->kind != SPT_BLOCK || !(iter->kinds & SPT_INSTRUCTION))
		return 1;
	return iter->buffer.stacks.blocks[event->step.block].nr_instructions;
}

static bool is_wanted(const struct iter *iter, const struct kept_event *event)
{
	return iter->kinds & (event->kind == SPT_BLOCK ? SPT_BLOCK | SPT_INSTRUCTION : event->kind);
}

int iter_seek(struct iter *iter, struct spt_position position)
{
	const struct event_buffer *buffer = &iter->buffer;

	iter->current = NULL;
	if (load(iter, position))
		return -1;
	iter->within = 0;
	iter->index = buffer->events.count;
	if (!is_before(position, buffer->end))
		return 0;
	iter->index = vec_partition_point(&buffer->events, item,
					  !is_before(position, position_of(item))) -
		      1;
	if (iter->kinds & SPT_INSTRUCTION)
		iter->within =
			position.instructions - buffer->events.items[iter->index].instructions;
	return 0;
}

struct spt_position iter_tell(const struct iter *iter)
{
	const struct kept_event *event;

	if (iter->index == iter->buffer.events.count)
		return iter->buffer.end;
	event = &iter->buffer.events.items[iter->index];
	return iter->within ? (struct spt_position){ event->instructions + iter->within, 0 } :
			      position_of(event);
}

/* Returns the next event, or the block that the iterator is in. NULL at the end or on failure. */
static const struct kept_event *peek(struct iter *iter)
{
	struct event_buffer *buffer = &iter->buffer;

	while (unlikely(iter->index == buffer->events.count)) {
		if (iter->state != MERGE_GOES_ON)
			return NULL;
		if (buffer->events.count >= (iter->only_forwards ? 1 : MAX_EVENTS))
			clear(iter);
		decode_more(iter);
	}
	return &buffer->events.items[iter->index];
}

int iter_next(struct iter *iter)
{
	const struct kept_event *event;

	iter->current = NULL;
	while ((event = peek(iter)) && !is_wanted(iter, event)) {
		iter->index++;
		iter->within = 0;
	}
	if (!event)
		return iter->state == MERGE_FAILED ? -1 : 0;
	describe_event(iter, event, iter->within);
	if (++iter->within == length_of(iter, event)) {
		iter->index++;
		iter->within = 0;
	}
	return 1;
}

int iter_prev(struct iter *iter)
{
	const struct event_buffer *buffer = &iter->buffer;

	iter->current = NULL;
	while (!iter->within) {
		struct spt_position here = iter_tell(iter);

		if (!here.instructions && !here.events)
			return 0;
		if (!iter->index && iter_seek(iter, here))
			return -1;
		if (is_wanted(iter, &buffer->events.items[--iter->index]))
			iter->within = length_of(iter, &buffer->events.items[iter->index]);
	}
	describe_event(iter, &buffer->events.items[iter->index], --iter->within);
	return 1;
}

int iter_seek_time(struct iter *iter, u64 time)
{
	const struct kept_event *event;

	skip_ahead(iter, U64_MAX, time);
	if (iter_seek(iter, (struct spt_position){
				    checkpoint_before(iter, U64_MAX, time)->instructions, 0 }))
		return -1;
	for (iter->within = 0; (event = peek(iter)) && iter_time(iter, event->time) < time;)
		iter->index++;
	return iter->state == MERGE_FAILED ? -1 : 0;
}

struct iter *iter_new(const struct trace *trace, const struct iter_options *options)
{
	struct iter *iter = xcalloc(1, sizeof(*iter));

	iter->kinds = options->kinds;
	iter->only_forwards = options->only_forwards;
	/* With a single thread's stream, neither the order nor the stack depends on the times. */
	iter->skips_times = options->needs_no_entry_times && trace->capture.streams.count == 1 &&
			    trace->capture.streams.items->info.cpu < 0 &&
			    !trace->capture.ftrace.count;
	iter->timeline = (struct timeline){
		.trace = trace,
		.selection = options->selection ? *options->selection :
						  (struct selection){ .to = U64_MAX },
		.nr_threads = options->nr_threads ?: 1,
		.view = &iter->buffer.stacks.view,
		.hides_gaps = !options->only_forwards,
	};
	event_buffer_init(&iter->buffer);
	iter->buffer.raw_ticks = options->raw_ticks;
	timeline_start(&iter->timeline);
	timeline_begin_view(&iter->timeline);
	event_buffer_listen(&iter->buffer, true);
	if (!options->only_forwards)
		save(iter);
	return iter;
}

void iter_free(struct iter *iter)
{
	vec_for_each(checkpoint, &iter->checkpoints) {
		merge_checkpoint_free(&checkpoint->merge);
		snapshot_free(&checkpoint->stacks);
	}
	vec_free(&iter->checkpoints);
	descriptions_free(iter);
	timeline_stop(&iter->timeline);
	event_buffer_free(&iter->buffer);
	timeline_free(&iter->timeline);
	free(iter);
}
