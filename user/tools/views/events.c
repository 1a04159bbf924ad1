// SPDX-License-Identifier: GPL-2.0 OR MIT
/* There is a line for each instruction, so for speed the JSON is written without jansson. */
#include "console/output.h"
#include "lib/merge/samples.h"
#include "tools/views/views.h"

#define OTHER_KINDS    (SPT_GAP | SPT_SWITCH | SPT_MARKER | SPT_NOTE)
#define TRANSFER_KINDS (SPT_ENABLE | SPT_DISABLE | SPT_INTERRUPT)

/* Each by the number of its bit. */
static const char *const kind_names[] = {
	"block",  "instruction", "call",    "return",	 "gap",	 "switch",
	"marker", "enable",	 "disable", "interrupt", "note",
};
static const char *const flag_names[] = {
	"taken", "tail_call", "asynchronous", "unseen", "inferred", "in_kernel",
};

u32 event_kinds(enum listing_kind shown)
{
	if (shown == LIST_CALLS)
		return SPT_CALL | SPT_RETURN | OTHER_KINDS;
	return SPT_INSTRUCTION | (shown == LIST_ADDRESSES ? SPT_GAP : OTHER_KINDS | TRANSFER_KINDS);
}

/* A line can be of any length, so flush in the middle of one if the buffer is full. */
static char *make_room(char *at)
{
	if (likely(at < output_buffer + OUTPUT_BUFFER_SIZE))
		return at;
	output_end = at;
	output_flush();
	return line_begin();
}

/* Writes a comma and the key. It cannot be used for an object's first member. */
static char *put_key(char *at, const char *key)
{
	return put_text(put_text(put_text(at, ",\""), key), "\":");
}

/* @text is printable, or NULL. */
static char *put_string(char *at, const char *text)
{
	if (!text)
		return put_text(at, "null");
	for (*at++ = '"'; *text; text++) {
		if (unlikely(*text == '"' || *text == '\\'))
			*at++ = '\\';
		*at++ = *text;
		at = make_room(at);
	}
	*at++ = '"';
	return at;
}

static char *put_named(char *at, const char *key, const char *text)
{
	return put_string(put_key(at, key), text);
}

static char *put_number(char *at, const char *key, u64 value)
{
	return put_decimal(put_key(at, key), value);
}

/* As a string: most readers of JSON round numbers to 53 bits. */
static char *put_quoted_hex(char *at, u64 value)
{
	return put_text(put_hex(put_text(at, "\"0x"), value), "\"");
}

static char *put_address(char *at, const char *key, u64 address)
{
	return put_quoted_hex(put_key(at, key), address);
}

static char *put_function(char *at, const char *function, u64 offset)
{
	return put_number(put_named(at, "function", function), "offset", offset);
}

static char *begin_object(const char *kind, const struct spt_event *event, bool in_ticks)
{
	char *at = put_string(put_text(line_begin(), "{\"kind\":"), kind);

	if (event->time != SPT_NO_TIME)
		at = put_number(at, in_ticks ? "time_ticks" : "time_nanoseconds", event->time);
	if (event->cpu >= 0)
		at = put_number(at, "cpu", event->cpu);
	at = put_number(put_number(at, "pid", event->pid), "tid", event->tid);
	at = put_named(at, "comm", event->comm);
	return event->goroutine ? put_number(at, "goroutine", event->goroutine) : at;
}

static char *put_source_chain(char *at, struct iter *iter, u64 address)
{
	const struct spt_source *source;

	at = put_text(put_key(at, "source"), "[");
	for (u64 level = 0; address && (source = iter_source(iter, address, level)); level++) {
		at = put_string(put_text(at, level ? ",{\"file\":" : "{\"file\":"), source->path);
		at = put_number(at, "line", source->line);
		at = put_text(source->inlined ? put_named(at, "inlined", source->inlined) : at,
			      "}");
	}
	return put_text(at, "]");
}

static char *put_target(char *at, struct iter *iter)
{
	const struct event_context *context = iter_context(iter);
	u64 target = iter->event.target;
	struct place place;

	if (!target)
		return put_named(at, "target", NULL);
	place = place_at(&iter->timeline.trace->image, context->space, target,
			 iter_code_time(iter));
	at = put_named(put_address(at, "target", target), "target_function",
		       place.symbol ? place.symbol->name : NULL);
	return put_number(at, "target_offset", place.offset);
}

static char *put_disassembly(char *at, struct iter *iter)
{
	const struct block *block = &iter->timeline.flow.graph.blocks[iter->current->step.block];
	u8 bytes[MAX_INSTRUCTION_SIZE];
	char text[128];

	isa_disassemble(block->mode, bytes,
			iter_read(iter, iter->event.address, bytes, iter->event.size),
			iter->event.address, text, sizeof(text));
	return put_named(put_number(at, "size", iter->event.size), "text", text);
}

static char *put_details(char *at, struct iter *iter, enum listing_kind shown, bool in_ticks)
{
	const struct spt_event *event = &iter->event;

	switch (event->kind) {
	case SPT_SWITCH:
		return put_number(at, "previous_tid", event->value);
	case SPT_MARKER:
		return put_named(put_named(at, "name", event->name), "text", event->text);
	case SPT_NOTE:
		return put_address(put_named(at, "name", event->name), "value", event->value);
	case SPT_GAP:
		at = put_named(put_named(at, "cause", event->name), "remedy", event->text);
		at = put_number(put_named(at, "stream", event->stream), "stream_offset",
				event->value);
		at = put_number(at, "lost_bytes", event->size);
		break;
	case SPT_RETURN:
		at = put_number(at, "instructions", event->instructions);
		if (event->time != SPT_NO_TIME)
			at = put_number(at, in_ticks ? "duration_ticks" : "duration_nanoseconds",
					event->duration);
		break;
	}
	at = put_function(put_address(at, "address", event->address), event->function,
			  event->offset);
	if (event->kind == SPT_INSTRUCTION && shown == LIST_INSTRUCTIONS)
		return put_disassembly(at, iter);
	if (event->kind == SPT_INSTRUCTION && shown == LIST_BRANCHES)
		return put_target(put_named(at, "branch", event->name), iter);
	return event->kind & (SPT_DISABLE | SPT_INTERRUPT) ? put_target(at, iter) : at;
}

static void show_event(struct iter *iter, enum listing_kind shown,
		       const struct view_options *options)
{
	bool in_ticks = options->raw_ticks || !iter->timeline.trace->clock_hz;
	const struct spt_event *event = &iter->event;
	bool is_branch = event->kind == SPT_INSTRUCTION && shown == LIST_BRANCHES;
	char *at = begin_object(is_branch ? "branch" : kind_names[__builtin_ctz(event->kind)],
				event, in_ticks);

	at = put_details(put_number(at, "depth", event->depth), iter, shown, in_ticks);
	for (u32 flags = event->flags; flags; flags &= flags - 1)
		at = put_text(put_key(at, flag_names[__builtin_ctz(flags)]), "true");
	if (options->source && event->kind == SPT_INSTRUCTION) {
		at = put_source_chain(at, iter, event->address);
	} else if (options->source && event->kind == SPT_CALL) {
		const struct spt_frame *caller = iter_frame(iter, 1);

		at = put_source_chain(at, iter, caller ? caller->address : 0);
	}
	line_end(put_text(at, "}"));
}

int show_events(struct iter *iter, enum listing_kind shown, const struct view_options *options)
{
	int result;

	while ((result = iter_next(iter)) > 0) {
		const struct spt_event *event = &iter->event;

		if (event->kind != SPT_INSTRUCTION || shown != LIST_BRANCHES ||
		    event->flags & SPT_TAKEN)
			show_event(iter, shown, options);
	}
	return result;
}

struct sample_events {
	const struct trace *trace;
	bool in_ticks;
};

static char *put_location(char *at, const struct location *location)
{
	struct place place = location->place;

	at = put_quoted_hex(put_text(at, "{\"address\":"), location->address);
	return put_text(put_function(at, place.symbol ? place.symbol->name : NULL, place.offset),
			"}");
}

static char *put_branches(char *at, const struct trace *trace, const struct located_sample *located)
{
	at = put_text(put_key(at, "branches"), "[");
	for (size_t i = 0; i < located->sample->nr_branches; i++) {
		const struct sample_branch *branch = &located->sample->branches[i];
		struct location from = sample_locate(trace, located, branch->from);
		struct location to = sample_locate(trace, located, branch->to);

		at = put_location(put_text(make_room(at), i ? ",{\"from\":" : "{\"from\":"), &from);
		at = put_location(put_key(at, "to"), &to);
		at = put_text(put_key(at, "mispredicted"),
			      branch->mispredicted ? "true}" : "false}");
	}
	return put_text(at, "]");
}

static void show_sample(void *context, const struct located_sample *located)
{
	const struct sample_events *events = context;
	const struct trace *trace = events->trace;
	const struct moment *now = &located->now;
	struct spt_event event = {
		.time = events->in_ticks ? now->ticks : trace_nanoseconds(trace, now->time),
		.cpu = now->stream->info.cpu,
		.pid = now->thread->pid,
		.tid = now->thread->tid,
		.comm = now->thread->comm,
	};
	char *at;

	if (!now->timed)
		event.time = SPT_NO_TIME;
	at = begin_object("sample", &event, events->in_ticks);
	at = put_named(at, "event",
		       trace->capture.samples->events.items[located->sample->event].name);
	at = put_text(put_key(put_number(at, "period", located->sample->period), "frames"), "[");
	for (size_t i = 0; i < located->nr_frames; i++)
		at = put_location(put_text(make_room(at), i ? "," : ""), &located->frames[i]);
	at = put_text(at, "]");
	line_end(put_text(located->sample->nr_branches ? put_branches(at, trace, located) : at,
			  "}"));
}

u64 show_sample_events(const struct trace *trace, const struct selection *selection,
		       const struct view_options *options)
{
	struct sample_events events = { trace, options->raw_ticks || !trace->clock_hz };

	return has_samples(trace) ? samples_run(trace, selection, true, show_sample, &events) : 0;
}
