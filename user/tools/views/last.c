// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Holds on to the end of each stream, and then shows those ends through another view. */
#include <string.h>

#include "console/terminal.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/views/crashes.h"
#include "tools/views/listing.h"
#include "tools/views/probe-sites.h"
#include "tools/views/views.h"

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
		struct {
			struct step step;
			/* The clocks as it began; @now has those at its end. */
			u64 time;
			u64 ticks;
			u64 cycles;
			u64 position;
		};
		struct flow_event event;
		struct gap gap;
		const struct ftrace_event *ftrace;
	};
};

struct ending {
	VEC(struct item) items;
	bool cut_short; /* by MAX_HELD */
};

/* The end of a thread that may have crashed, on a CPU that goes on with others. */
struct thread_end {
	struct tail *tail; /* NULL once it has been copied from there */
	size_t count;	   /* of the tail's items */
	struct ending copy;
};

struct tail {
	struct ending latest;
	u64 nr_dropped; /* items before those */
	size_t next_trim;
	VEC(struct thread_end *) thread_ends; /* that may lie in @latest */
	bool ends_in_crash;		      /* so it is shown with that */
	struct ending at_crash; /* as it was when the flow last came to the crash's address */
};

struct last {
	struct view view;
	struct last_request request;
	const struct timeline *timeline;
	struct names names;
	struct tail *tails;		 /* by stream */
	const struct stream **stream_of; /* by thread: where it last ran */
	struct thread_end *thread_ends;	 /* likewise */
	struct crashes crashes;
	struct probe_sites probes;
	struct table ftrace_events; /* that items point to */
	bool has_signalled;	    /* a thread is known to have taken a fatal signal */
};

static u64 weight(struct last *last, const struct item *item)
{
	return item->kind == ITEM_STEP ?
		       step_weight(&last->names, last->request.kind, &item->step) :
		       0;
}

/*
 * Makes @to the last of the first @count items of @from, which may be the same. Those from @extra
 * on do not count towards the number that is wanted.
 */
static void take_last_and_extra(struct last *last, struct ending *to, const struct ending *from,
				size_t count, size_t extra)
{
	size_t floor = count - min(count, (size_t)MAX_HELD), first = max(extra, floor);
	u64 sum = 0;

	while (first > floor && sum < last->request.count)
		sum += weight(last, &from->items.items[--first]);
	to->cut_short = sum < last->request.count && (floor || from->cut_short);
	vec_reserve(&to->items, count - first);
	to->items.count = count - first;
	if (to->items.count)
		memmove(to->items.items, from->items.items + first,
			to->items.count * sizeof(struct item));
}

static void take_last(struct last *last, struct ending *to, const struct ending *from, size_t count)
{
	take_last_and_extra(last, to, from, count, count);
}

static void shorten(struct last *last, struct tail *tail)
{
	const struct stream *stream =
		&last->timeline->trace->capture.streams.items[tail - last->tails];
	u64 earliest = max(probe_sites_earliest(&last->probes, stream), tail->nr_dropped);
	size_t count = tail->latest.items.count;

	vec_for_each(end, &tail->thread_ends) {
		if ((*end)->tail != tail)
			continue;
		take_last(last, &(*end)->copy, &tail->latest, (*end)->count);
		(*end)->tail = NULL;
	}
	tail->thread_ends.count = 0;
	take_last_and_extra(last, &tail->latest, &tail->latest, count,
			    min(earliest - tail->nr_dropped, (u64)count));
	tail->nr_dropped += count - tail->latest.items.count;
	tail->next_trim = 2 * tail->latest.items.count + KIB;
}

static struct tail *tail_of(struct last *last, const struct stream *stream)
{
	return &last->tails[stream_index(last->timeline->trace, stream)];
}

static void note_thread_end(struct last *last, struct tail *tail, const struct thread *thread)
{
	struct thread_end *end = &last->thread_ends[thread->id];

	if (end->tail != tail)
		*vec_push(&tail->thread_ends) = end;
	end->tail = tail;
	end->count = tail->latest.items.count;
}

/*
 * @arrival is an address that the flow comes to with @item, or NO_ARRIVAL. With @may_end_thread,
 * this may be the last that a thread did before it crashed.
 */
static void hold(struct last *last, const struct item *item, u64 arrival, bool may_end_thread)
{
	const struct capture_crash *crash = &last->timeline->trace->capture.crash;
	struct tail *tail = tail_of(last, item->now.stream);
	struct ending *latest = &tail->latest;

	*vec_push(&latest->items) = *item;
	/* The line will be gone when the item is shown. */
	vec_last(&latest->items)->now.line = NULL;
	if (may_end_thread && item->now.stream->info.cpu >= 0)
		note_thread_end(last, tail, item->now.thread);
	if (unlikely(arrival == crash->address) && has_crashed(crash) &&
	    item->now.stream->info.cpu == (s64)crash->cpu)
		take_last(last, &tail->at_crash, latest, latest->items.count);
	if (unlikely(latest->items.count >= tail->next_trim))
		shorten(last, tail);
}

static void hold_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct last *last = container_of(view, struct last, view);
	/* A panic is a call. Other crashes interrupt an instruction. */
	bool is_panic = !strcmp(last->timeline->trace->capture.crash.cause ?: "", CRASH_PANIC);
	const struct tail *tail = tail_of(last, now->stream);
	struct moment after = *now;

	last->stream_of[now->thread->id] = now->stream;
	for (const struct step *step = steps; step < steps + count; step++) {
		struct item item = {
			ITEM_STEP,
			.step = *step,
			.time = after.time,
			.ticks = after.ticks,
			.cycles = after.cycles,
			.position = after.position,
		};

		probe_sites_step(&last->probes, &after, step,
				 tail->nr_dropped + tail->latest.items.count);
		moment_run(&after, last->names.graph->blocks[step->block].nr_instructions);
		item.now = after;
		item.now.line = NULL;
		hold(last, &item, is_panic && step->target ? step->target : NO_ARRIVAL,
		     crashes_step(&last->crashes, &item.now, step));
	}
}

/* These come only before the tail, so they matter only for the stacks and the threads. */
static void pass_path_refs(struct view *view, struct moment *now, struct path_ref_run *run)
{
	struct last *last = container_of(view, struct last, view);

	last->stream_of[now->thread->id] = now->stream;
	crashes_path_refs(&last->crashes, now, run);
}

static void hold_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct last *last = container_of(view, struct last, view);
	bool has_source = event->kind == FLOW_INTERRUPT ||
			  (event->kind == FLOW_DISABLE &&
			   (event->transfer.from || event->transfer.asynchronous));

	probe_sites_event(&last->probes, now, event);
	hold(last, &(struct item){ ITEM_EVENT, *now, .event = *event },
	     has_source ? event->transfer.from : NO_ARRIVAL,
	     crashes_event(&last->crashes, now, event));
}

static void hold_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct last *last = container_of(view, struct last, view);

	probe_sites_gap(&last->probes, now, gap);
	hold(last, &(struct item){ ITEM_GAP, *now, .gap = *gap }, NO_ARRIVAL,
	     crashes_gap(&last->crashes, now, gap));
}

static void hold_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	struct last *last = container_of(view, struct last, view);

	event = ftrace_event_keep(&last->ftrace_events, event);
	hold(last, &(struct item){ ITEM_FTRACE, *now, .ftrace = event }, NO_ARRIVAL, false);
}

static void replay_step(struct view *view, const struct item *item)
{
	struct moment start = item->now;
	struct time_line line;

	start.time = item->time;
	start.ticks = item->ticks;
	start.cycles = item->cycles;
	start.position = item->position;
	time_line_between(&line, &start, &item->now);
	start.line = &line;
	view->steps(view, &start, &item->step, 1);
}

static void replay(struct view *view, const struct item *item)
{
	if (item->kind == ITEM_STEP)
		replay_step(view, item);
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
	size_t size = image_read_at(image, item->now.space, address, known_time(&item->now), bytes,
				    sizeof(bytes));
	char *at = put_text(put_hex(text, address), " ");

	if (size)
		isa_disassemble(mode, bytes, size, address, instruction, sizeof(instruction));
	at = put_place(at, place_at(image, item->now.space, address, known_time(&item->now)));
	if (strcmp(name, CRASH_PANIC) != 0)
		at = put_text(put_text(at, ": "), instruction);
	*put_source_at(at, &source, SOURCE_LEAD, &item->now, address) = '\0';
	source_column_end(&source);
	view->ftrace(view, &item->now,
		     &(struct ftrace_event){ .comm = "", .name = printable, .text = text });
}

/* Without word of who crashed: an interrupt in user code that its thread never came back from. */
static bool never_resumed(struct last *last, const struct item *item)
{
	return !last->probes.trigger && item->kind == ITEM_EVENT &&
	       item->event.kind == FLOW_DISABLE && item->event.transfer.asynchronous &&
	       (s64)item->event.transfer.from >= 0 && item->now.thread->id &&
	       last->stream_of[item->now.thread->id] == item->now.stream &&
	       !crashes_clear_thread(&last->crashes, &item->now);
}

/*
 * Ends with the mark @name at @address, unless that is NULL. Returns false if the view is for
 * scripts, and has no marks.
 */
static bool show_ending(struct last *last, const struct ending *ending, const char *name,
			u64 address)
{
	__autofree struct view *view = last->request.create(&last->request.options);
	const struct item *final = ending->items.items;
	enum code_mode mode = 0;

	if (!ending->items.count)
		return view->ftrace;
	if (ending->cut_short)
		notice("%s: --last looks back no further than %llu blocks", final->now.stream->name,
		       MAX_HELD);
	view->begin(view, last->timeline);
	vec_for_each(item, &ending->items) {
		replay(view, item);
		if (item->kind == ITEM_STEP)
			mode = last->names.graph->blocks[item->step.block].mode;
		if (item->kind != ITEM_FTRACE)
			final = item;
	}
	if (view->ftrace && name)
		mark(last, view, final, mode, name, address);
	else if (view->ftrace && !last->has_signalled && never_resumed(last, final))
		mark(last, view, final, mode, "never resumed", final->event.transfer.from);
	if (view->end)
		view->end(view);
	return view->ftrace;
}

static const struct ending *ending_of(struct last *last, const struct crash_site *site)
{
	return site->now.stream->info.cpu < 0 ? &tail_of(last, site->now.stream)->latest :
						&last->thread_ends[site->now.thread->id].copy;
}

static void show_comment(const char *text)
{
	char *at = put_text(put_text(line_begin(), colour(COLOUR_BOLD)), "# ");

	line_end(put_text(put_text(at, text), colour(COLOUR_NONE)));
}

static void show_crash(struct last *last, const struct crash_site *site)
{
	__autofree char *name = signal_name(site->status->signal), *text = describe_crash(site);

	if (!show_ending(last, ending_of(last, site),
			 site->took_signal && site->is_final ? name : NULL, site->address)) {
		notice("%s", text);
		return;
	}
	show_comment(text);
	show_backtrace(&last->crashes.stacks, &site->now, site->address, site->last_branch);
}

/* What a CPU did after the crash is only its handling, unless another thread has run there. */
static void note_crash(struct last *last, const struct crash_site *site)
{
	struct tail *tail = tail_of(last, site->now.stream);
	bool froze_trace = has_crashed(&last->timeline->trace->capture.crash);

	tail->ends_in_crash |= froze_trace || site->now.stream->info.cpu < 0 ||
			       vec_last(&tail->latest.items)->now.thread == site->now.thread;
	last->has_signalled |= site->took_signal;
}

/* Leaves out the way from the last code of interest to the module's write of the register. */
static void end_at_probe(struct last *last, const struct stream *stream)
{
	struct probe_site site = probe_site_of(&last->probes, stream);
	struct tail *tail = tail_of(last, stream);
	struct ending *latest = &tail->latest;
	size_t count = latest->items.count;

	if (site.stream && site.end > tail->nr_dropped) {
		count = site.end - tail->nr_dropped;
		if (site.leaves_code) {
			latest->items.items[count - 1].step.next = NOWHERE;
			latest->items.items[count - 1].step.target = 0;
		}
	}
	take_last(last, latest, latest, count);
}

/* The instruction at which @ending leaves off, or else 0. A thunk stands for its caller's. */
static u64 final_address(struct last *last, const struct ending *ending)
{
	for (size_t i = ending->items.count; i--;) {
		const struct item *item = &ending->items.items[i];
		const struct function *function;
		const struct block *block;

		if (item->kind == ITEM_EVENT && item->event.kind != FLOW_NOTE &&
		    item->event.transfer.asynchronous)
			return item->event.transfer.from;
		if (item->kind != ITEM_STEP)
			continue;
		block = &last->names.graph->blocks[item->step.block];
		function = last->probes.is_active ? function_around(&last->probes.stacks.functions,
								    item->step.block) :
						    NULL;
		if (!function || function->role != ROLE_THUNK)
			return item->step.address + branch_offset(block);
	}
	return 0;
}

static bool has_trigger(const struct last *last, const struct stream *stream)
{
	return last->probes.trigger && stream->info.cpu == (s64)last->probes.trigger->cpu;
}

/* A trigger on the kernel's messages, or a request, may come in a thread that is not traced. */
static bool ran_at_trigger(const struct last *last, const struct moment *now)
{
	return now->thread->tid == last->probes.trigger->tid;
}

static void show_trigger(struct last *last)
{
	const struct timeline *timeline = last->timeline;
	__autofree char *text =
		make_printable(xasprintf("The trace was frozen by %.*s", MAX_FTRACE_NAME,
					 last->probes.trigger->name ?: "a trigger"));
	/* Where a selection ends, the trace does not. */
	bool is_whole = timeline->selection.to == U64_MAX;
	bool has_marks = false;

	vec_for_each(stream, &timeline->trace->capture.streams) {
		const struct ending *ending = &tail_of(last, stream)->latest;
		bool is_there = is_whole && ending->items.count &&
				ran_at_trigger(last, &vec_last(&ending->items)->now);

		if (has_trigger(last, stream))
			has_marks = show_ending(last, ending, is_there ? "trigger" : NULL,
						final_address(last, ending));
	}
	if (has_marks)
		show_comment(text);
	else
		notice("%s", text);
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct last *last = container_of(view, struct last, view);

	last->timeline = timeline;
	last->names.graph = &timeline->flow.graph;
	last->tails = xcalloc(timeline->trace->capture.streams.count, sizeof(struct tail));
	last->stream_of =
		xcalloc(timeline->trace->image.nr_threads + 1, sizeof(const struct stream *));
	last->thread_ends =
		xcalloc(timeline->trace->image.nr_threads + 1, sizeof(*last->thread_ends));
	crashes_begin(&last->crashes, timeline);
	probe_sites_begin(&last->probes, timeline);
}

/* For a crash that is known by its address alone. */
static void show_frozen_cpu(struct last *last)
{
	const struct capture *capture = &last->timeline->trace->capture;
	bool found = false;

	vec_for_each(stream, &capture->streams) {
		const struct tail *tail = tail_of(last, stream);

		if (tail->at_crash.items.count) {
			show_ending(last, &tail->at_crash, capture->crash.cause ?: "crash",
				    capture->crash.address);
			found = true;
		}
	}
	if (capture->crash.address && !found)
		notice("the crash was at %#llx on CPU %llu, but what could be decoded does not come there",
		       capture->crash.address, capture->crash.cpu);
}

static void free_last(struct last *last)
{
	const struct trace *trace = last->timeline->trace;

	vec_for_each(stream, &trace->capture.streams) {
		struct tail *tail = tail_of(last, stream);

		vec_free(&tail->latest.items);
		vec_free(&tail->at_crash.items);
		vec_free(&tail->thread_ends);
	}
	for (size_t i = 0; i <= trace->image.nr_threads; i++)
		vec_free(&last->thread_ends[i].copy.items);
	crashes_free(&last->crashes);
	probe_sites_free(&last->probes);
	table_free(&last->ftrace_events, free);
	names_free(&last->names);
	free(last->thread_ends);
	free(last->stream_of);
	free(last->tails);
}

/* The crash comes at the bottom, where a terminal leaves it in sight. */
static void end(struct view *view)
{
	struct last *last = container_of(view, struct last, view);
	const struct capture *capture = &last->timeline->trace->capture;
	const struct crashes *crashes = &last->crashes;

	vec_for_each(stream, &capture->streams)
		shorten(last, tail_of(last, stream));
	crashes_conclude(&last->crashes);
	vec_for_each(site, &crashes->followed)
		note_crash(last, *site);
	vec_for_each(stream, &capture->streams) {
		const struct tail *tail = tail_of(last, stream);

		end_at_probe(last, stream);
		if (!tail->ends_in_crash && !has_trigger(last, stream) &&
		    (crashes->followed.count || !tail->at_crash.items.count))
			show_ending(last, &tail->latest, NULL, 0);
	}
	vec_for_each(site, &crashes->followed)
		show_crash(last, *site);
	if (!crashes->followed.count)
		show_frozen_cpu(last);
	if (last->probes.trigger)
		show_trigger(last);
	free_last(last);
}

struct view *last_view(const struct last_request *request)
{
	__autofree struct view *inner = request->create(&request->options);
	struct last *last = xcalloc(1, sizeof(*last));

	last->request = *request;
	last->view = (struct view){
		.begin = begin,
		.steps = hold_steps,
		.path_refs = request->takes_path_refs ? pass_path_refs : NULL,
		.by_chunk = &stacks_by_chunk,
		.by_chunk_view = &last->crashes.stacks.view,
		.needs_edges = true,
		.event = hold_event,
		.gap = hold_gap,
		.end = end,
		.ftrace = hold_ftrace,
		.packet_times = inner->packet_times,
	};
	return &last->view;
}
