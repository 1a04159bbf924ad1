// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Holds on to the end of each stream, and then shows those ends through another view. */
#include <string.h>

#include "base/message.h"
#include "base/text.h"
#include "views/listing.h"
#include "views/views.h"

/* A loop may run for ever between two calls. This takes up to 140 MB for each stream. */
#define MAX_HELD BIT(19)
/* Not 0, to which a null pointer leads. */
#define NO_ARRIVAL U64_MAX

struct item {
	enum {
		ITEM_STEP,
		ITEM_EVENT,
		ITEM_GAP,
		ITEM_FTRACE
	} kind;
	struct moment now;
	union {
		struct step step;
		struct flow_event event;
		struct gap gap;
		const struct ftrace_event *ftrace;
	};
};

struct ending {
	VEC(struct item) items;
	bool cut_short; /* by MAX_HELD */
};

struct tail {
	struct ending latest;
	size_t next_trim;
	struct ending at_crash; /* as it was when the flow last came to the crash's address */
};

struct last {
	struct view view;
	struct last_request request;
	const struct timeline *timeline;
	struct names names;
	struct tail *tails;		 /* by stream */
	const struct stream **stream_of; /* by thread: where it last ran */
};

/* A thunk calls into itself, and that is no call to the reader. */
static bool is_real_call(struct last *last, const struct step *step, const struct block *block)
{
	struct place target;

	if (block->kind != BRANCH_CALL)
		return block->kind == BRANCH_INDIRECT_CALL ||
		       (block->kind == BRANCH_FAR_CALL && step->next != NOWHERE);
	target = place_in_block(&last->names, step->next, 0);
	return !target.named || !target.offset;
}

static u64 weight(struct last *last, const struct item *item)
{
	const struct block *block;

	if (item->kind != ITEM_STEP)
		return 0;
	block = &last->names.graph->blocks[item->step.block];
	if (last->request.unit == UNIT_INSTRUCTION)
		return block->nr_instructions;
	return last->request.unit == UNIT_CALL ? is_real_call(last, &item->step, block) :
						 item->step.taken;
}

static void shorten(struct last *last, struct ending *ending)
{
	size_t first = ending->items.count, floor = first - min(first, (size_t)MAX_HELD);
	u64 sum = 0;

	while (first > floor && sum < last->request.count)
		sum += weight(last, &ending->items.items[--first]);
	ending->cut_short = sum < last->request.count && (floor || ending->cut_short);
	ending->items.count -= first;
	if (first)
		memmove(ending->items.items, ending->items.items + first,
			ending->items.count * sizeof(struct item));
}

static struct tail *tail_of(struct last *last, const struct stream *stream)
{
	return &last->tails[stream_index(last->timeline->trace, stream)];
}

/* @arrival is an address that the flow comes to with @item, or NO_ARRIVAL. */
static void hold(struct view *view, const struct item *item, u64 arrival)
{
	struct last *last = container_of(view, struct last, view);
	const struct capture_crash *crash = &last->timeline->trace->capture.crash;
	struct tail *tail = tail_of(last, item->now.stream);
	struct ending *latest = &tail->latest, *copy = &tail->at_crash;
	bool at_crash = arrival == crash->address && has_crashed(crash) &&
			item->now.stream->info.cpu == (s64)crash->cpu;

	*vec_push(&latest->items) = *item;
	/* The line will be gone when the item is shown. */
	vec_last(&latest->items)->now.line = NULL;
	if (likely(latest->items.count < tail->next_trim && !at_crash))
		return;
	shorten(last, latest);
	tail->next_trim = 2 * latest->items.count + KIB;
	if (!at_crash)
		return;
	vec_reserve(&copy->items, latest->items.count);
	copy->items.count = latest->items.count;
	copy->cut_short = latest->cut_short;
	memcpy(copy->items.items, latest->items.items, latest->items.count * sizeof(*item));
}

static void hold_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct last *last = container_of(view, struct last, view);
	/* A panic is a call. Other crashes interrupt an instruction. */
	bool is_panic = !strcmp(last->timeline->trace->capture.crash.cause ?: "", CRASH_PANIC);
	struct moment after = *now;

	last->stream_of[now->thread->id] = now->stream;
	for (const struct step *step = steps; step < steps + count; step++) {
		moment_run(&after, last->names.graph->blocks[step->block].nr_instructions);
		hold(view, &(struct item){ ITEM_STEP, after, .step = *step },
		     is_panic && step->target ? step->target : NO_ARRIVAL);
	}
}

static void hold_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	bool has_source = event->kind == FLOW_INTERRUPT ||
			  (event->kind == FLOW_DISABLE &&
			   (event->transfer.from || event->transfer.asynchronous));

	hold(view, &(struct item){ ITEM_EVENT, *now, .event = *event },
	     has_source ? event->transfer.from : NO_ARRIVAL);
}

static void hold_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	hold(view, &(struct item){ ITEM_GAP, *now, .gap = *gap }, NO_ARRIVAL);
}

static void hold_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	hold(view, &(struct item){ ITEM_FTRACE, *now, .ftrace = event }, NO_ARRIVAL);
}

static void replay(struct view *view, const struct item *item)
{
	if (item->kind == ITEM_STEP)
		view->steps(view, &item->now, &item->step, 1);
	else if (item->kind == ITEM_EVENT && view->event)
		view->event(view, &item->now, &item->event);
	else if (item->kind == ITEM_GAP && view->gap)
		view->gap(view, &item->now, &item->gap);
	else if (item->kind == ITEM_FTRACE && view->ftrace)
		view->ftrace(view, &item->now, item->ftrace);
}

/* "[oops: ADDRESS FUNCTION: INSTRUCTION]", as if it were an ftrace event. */
static void mark(struct last *last, struct view *view, const struct item *item, enum code_mode mode,
		 const char *name, u64 address)
{
	const struct image *image = &last->timeline->trace->image;
	struct source_column source = { .image = last->request.options.source ? image : NULL,
					.found_any = true };
	char text[MAX_LINE_SIZE], instruction[128] = "no code there";
	__autofree char *printable = make_printable(xasprintf("%.*s", MAX_FTRACE_NAME, name));
	u8 bytes[MAX_INSTRUCTION_SIZE];
	size_t size = image_read(image, item->now.space, address, bytes, sizeof(bytes));
	char *at = put_text(put_hex(text, address), " ");

	if (size)
		isa_disassemble(mode, bytes, size, address, instruction, sizeof(instruction));
	at = put_place(at, place_at(image, item->now.space, address, known_time(&item->now)));
	if (strcmp(name, CRASH_PANIC) != 0)
		at = put_text(put_text(at, ": "), instruction);
	*put_source(at, &source, SOURCE_LEAD, item->now.space, address) = '\0';
	source_column_end(&source);
	view->ftrace(view, &item->now,
		     &(struct ftrace_event){ .comm = "", .name = printable, .text = text });
}

/* Without word of a crash: the interrupt in user code that a thread never came back from. */
static bool is_last_breath(const struct last *last, const struct item *item)
{
	return item->kind == ITEM_EVENT && item->event.kind == FLOW_DISABLE &&
	       item->event.transfer.asynchronous && (s64)item->event.transfer.from >= 0 &&
	       item->now.thread->id && last->stream_of[item->now.thread->id] == item->now.stream;
}

static void show_tail(struct last *last, const struct stream *stream)
{
	const struct capture_crash *crash = &last->timeline->trace->capture.crash;
	struct tail *tail = tail_of(last, stream);
	bool crashed = tail->at_crash.items.count;
	struct ending *ending = crashed ? &tail->at_crash : &tail->latest;
	__autofree struct view *view = NULL;
	const struct item *final;
	enum code_mode mode = 0;

	shorten(last, ending);
	final = ending->items.items;
	if (!final)
		return;
	if (ending->cut_short)
		notice("%s: --last looks back no further than %llu blocks", stream->name, MAX_HELD);
	view = last->request.create(&last->request.options);
	view->begin(view, last->timeline);
	vec_for_each(item, &ending->items) {
		replay(view, item);
		if (item->kind == ITEM_STEP)
			mode = last->names.graph->blocks[item->step.block].mode;
		if (item->kind != ITEM_FTRACE)
			final = item;
	}
	if (view->ftrace && crashed)
		mark(last, view, final, mode, crash->cause ?: "crash", crash->address);
	else if (view->ftrace && is_last_breath(last, final))
		mark(last, view, final, mode, "never resumed", final->event.transfer.from);
	if (view->end)
		view->end(view);
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct last *last = container_of(view, struct last, view);

	last->timeline = timeline;
	last->names.graph = &timeline->flow.graph;
	last->tails = xcalloc(timeline->trace->capture.streams.count, sizeof(struct tail));
	last->stream_of =
		xcalloc(timeline->trace->image.nr_threads + 1, sizeof(const struct stream *));
}

/* The crash comes at the bottom, where a terminal leaves it in sight. */
static void end(struct view *view)
{
	struct last *last = container_of(view, struct last, view);
	const struct capture *capture = &last->timeline->trace->capture;
	bool found = false;

	vec_for_each(stream, &capture->streams)
		if (!tail_of(last, stream)->at_crash.items.count)
			show_tail(last, stream);
	vec_for_each(stream, &capture->streams) {
		struct tail *tail = tail_of(last, stream);

		if (tail->at_crash.items.count) {
			show_tail(last, stream);
			found = true;
		}
		vec_free(&tail->latest.items);
		vec_free(&tail->at_crash.items);
	}
	if (capture->crash.address && !found)
		notice("the crash was at %#llx on CPU %llu, but what could be decoded does not come there",
		       capture->crash.address, capture->crash.cpu);
	names_free(&last->names);
	free(last->stream_of);
	free(last->tails);
}

struct view *last_view(const struct last_request *request)
{
	__autofree struct view *inner = request->create(&request->options);
	struct last *last = xcalloc(1, sizeof(*last));

	last->request = *request;
	last->view = (struct view){
		.begin = begin,
		.steps = hold_steps,
		.event = hold_event,
		.gap = hold_gap,
		.end = end,
		.ftrace = hold_ftrace,
		.packet_times = inner->packet_times,
	};
	return &last->view;
}
