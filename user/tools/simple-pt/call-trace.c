// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The view that sptdecode prints. */
#include "console/output.h"
#include "lib/base/text.h"
#include "lib/image/source-lines.h"
#include "lib/protocol/pt/packet.h"
#include "lib/trace/names.h"
#include "tools/simple-pt/commands.h"

#define TIME_WIDTH  24
#define COUNT_WIDTH 4
#define BYTES_WIDTH 35
#define INDENT	    4
#define MAX_INDENT  (4 * KIB)

struct call_trace {
	struct view view;
	struct call_trace_options options;
	const struct trace *trace;
	struct names names;
	struct source_lines lines;
	size_t *depths; /* by thread */
	u64 count;	/* of instructions since the last call or return */
	bool flowing;	/* the first instruction, or the first after a gap, has been shown */
	u64 address;	/* of the last instruction */
	u64 core_ratio;
	/* The first and the latest time that were printed. */
	bool any_time;
	u64 first_ticks;
	u64 last_ticks;
};

static const char *const classes[BRANCH_INVALID + 1] = {
	[BRANCH_JUMP] = " jump",	  [BRANCH_CALL] = " call",
	[BRANCH_CONDITIONAL] = "cjump",	  [BRANCH_RETURN] = "  ret",
	[BRANCH_INDIRECT_JUMP] = " jump", [BRANCH_INDIRECT_CALL] = " call",
	[BRANCH_FAR_JUMP] = "fjump",	  [BRANCH_FAR_CALL] = "fcall",
	[BRANCH_FAR_RETURN] = " fret",	  [BRANCH_VM_ENTRY] = "fjump",
};

static char *put_location(char *at, struct place place, u64 address)
{
	if (!place.named)
		return put_hex(at, address);
	at = put_bytes(at, place.symbol->name, place.symbol->name_length);
	return place.offset ? put_decimal(put_text(at, "+"), place.offset) : at;
}

static char *put_indent(char *at, const struct call_trace *calls, const struct moment *now)
{
	return put_spaces(at, min(INDENT * calls->depths[now->thread->id], (size_t)MAX_INDENT));
}

/* Microseconds, if the clock's rate is known. */
static char *put_ticks(char *at, const struct call_trace *calls, u64 ticks)
{
	u64 nanoseconds;

	if (calls->options.raw_ticks || !calls->trace->clock_hz)
		return put_decimal(at, ticks);
	nanoseconds = (mul_div(ticks, 2 * NSEC_PER_SEC, calls->trace->clock_hz) + 1) / 2;
	at = put_text(put_decimal(at, nanoseconds / 1000), ".");
	return put_decimal_field(at, nanoseconds % 1000, 3, '0');
}

static bool time_is_new(const struct call_trace *calls, const struct moment *now)
{
	return now->timed && (!calls->any_time || now->ticks != calls->last_ticks);
}

static char *put_time(char *at, struct call_trace *calls, const struct moment *now)
{
	if (!calls->any_time) {
		calls->first_ticks = calls->options.absolute_time ? 0 : now->ticks;
		calls->last_ticks = now->ticks;
		calls->any_time = true;
	}
	at = put_padding(put_ticks(at, calls, now->ticks - calls->first_ticks), at, 9);
	at = put_ticks(put_text(at, " [+"), calls, now->ticks - calls->last_ticks);
	calls->last_ticks = now->ticks;
	return put_text(at, "]");
}

/* Prints a line up to and including the location of the instruction at @offset in @step. */
static char *begin_operation(struct call_trace *calls, const struct moment *now,
			     const struct step *step, u32 offset, u64 count)
{
	char *start = line_begin();
	char *at = time_is_new(calls, now) ? put_time(start, calls, now) : start;

	at = put_text(put_padding(at, start, TIME_WIDTH), "[+");
	at = put_text(put_decimal_field(at, count, COUNT_WIDTH, ' '), "] ");
	return put_location(put_indent(at, calls, now),
			    place_in_block(&calls->names, step->block, offset),
			    step->address + offset);
}

static void show_source_line(struct call_trace *calls, const struct moment *now, u64 address)
{
	const struct mapping *mapping = image_find(&calls->trace->image, now->space, address);
	struct source_line line;
	char *at = line_begin();

	if (!mapping || !mapping->file ||
	    !source_line_at(&calls->lines, mapping->file,
			    address - mapping->start + mapping->offset, &line))
		return;
	at += sprintf(at, "%llx:%.4096s:%d", line.address, line.path, line.number);
	make_printable(line_begin());
	line_end(at);
}

static void show_instructions(struct call_trace *calls, const struct moment *now,
			      const struct step *step)
{
	const struct graph *graph = calls->names.graph;
	const struct block *block = &graph->blocks[step->block];
	u64 address = step->address;

	for (u32 i = 0; i < block->nr_instructions; i++) {
		const char *class = i + 1 == block->nr_instructions ? classes[block->kind] : NULL;
		u8 bytes[MAX_INSTRUCTION_SIZE], length = graph->lengths[block->lengths + i];
		size_t known = graph_read(graph, now->space, step->block, step->address, address,
					  bytes, length);
		char *at = put_text(put_hex(line_begin(), address), " "), *field;
		char text[256];

		at = put_text(put_text(put_decimal(at, now->ticks), " "), class ?: "other");
		at = field = put_text(at, " insn: ");
		for (size_t byte = 0; byte < known; byte++)
			at = put_text(put_hex(put_hex(at, bytes[byte] >> 4), bytes[byte] & 0xf),
				      " ");
		isa_disassemble(block->mode, bytes, known, address, text, sizeof(text));
		line_end(put_text(put_padding(at, field, BYTES_WIDTH), text));
		if (calls->options.source_lines)
			show_source_line(calls, now, address);
		address += length;
	}
}

static void show_step(struct call_trace *calls, const struct moment *now, const struct step *step)
{
	const struct block *block = &calls->names.graph->blocks[step->block];
	size_t *depth = &calls->depths[now->thread->id];
	u32 last = branch_offset(block);
	char *at;

	if (!calls->flowing)
		line_end(begin_operation(calls, now, step, 0, 1));
	calls->flowing = true;
	if (calls->options.instructions)
		show_instructions(calls, now, step);
	calls->count += block->nr_instructions;
	calls->address = step->address + last;
	switch (block->kind) {
	case BRANCH_CALL:
	case BRANCH_INDIRECT_CALL:
	case BRANCH_FAR_CALL:
		/* No return will be seen from code that is not traced. */
		if (!step->target)
			return;
		at = put_text(begin_operation(calls, now, step, last, calls->count), " -> ");
		line_end(put_location(at, place_in_block(&calls->names, step->next, 0),
				      step->target));
		++*depth;
		break;
	case BRANCH_RETURN:
	case BRANCH_FAR_RETURN:
		if (time_is_new(calls, now))
			line_end(begin_operation(calls, now, step, last, calls->count));
		*depth -= *depth > 0;
		break;
	default:
		return;
	}
	calls->count = 0;
}

static void show_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		show_step((struct call_trace *)view, now, &steps[i]);
}

static void show_transfer(const struct call_trace *calls, const struct moment *now,
			  const char *label, u64 address)
{
	line_end(put_location(put_text(line_begin(), label),
			      place_at(&calls->trace->image, now->space, address, known_time(now)),
			      address));
}

static void show_frequency(struct call_trace *calls, u64 ratio)
{
	if (ratio != calls->core_ratio)
		line_end(put_decimal(put_text(line_begin(), "frequency "), ratio));
	calls->core_ratio = ratio;
}

static void show_note(struct call_trace *calls, const struct moment *now, const struct note *note)
{
	static const char *const transactions[][2] = {
		{ "transaction begins", "transaction" },
		{ "transaction commits", "committed" },
		{ "transaction aborts", "aborted" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(transactions); i++)
		if (!strcmp(note->label, transactions[i][0]))
			line_end(
				put_text(put_indent(line_begin(), calls, now), transactions[i][1]));
	if (!strcmp(note->label, "ptwrite"))
		line_end(put_hex(put_text(line_begin(), "ptwrite "), note->value));
	if (!strcmp(note->label, "core MHz"))
		show_frequency(calls, note->value / 100);
}

static void show_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct call_trace *calls = (struct call_trace *)view;

	if (event->kind == FLOW_NOTE) {
		show_note(calls, now, &event->note);
	} else if (event->kind == FLOW_ENABLE && calls->options.instructions) {
		show_transfer(calls, now, "enabled ", event->transfer.to);
	} else if (event->kind == FLOW_DISABLE && event->transfer.asynchronous) {
		show_transfer(calls, now, "async disabled ", event->transfer.from);
	} else if (event->kind == FLOW_DISABLE) {
		show_transfer(calls, now, "disabled ", calls->address);
	} else if (event->kind == FLOW_INTERRUPT) {
		show_transfer(calls, now, "async branch ", event->transfer.from);
		calls->depths[now->thread->id]++;
	}
}

static void show_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct call_trace *calls = (struct call_trace *)view;

	if (gap->cause == GAP_OVERFLOW) {
		show_transfer(calls, now, "overflow ", gap->address);
	} else if (gap->cause != GAP_START_LOST) {
		char *at = put_hex(put_text(put_hex(line_begin(), gap->offset), ":"), gap->address);

		line_end(put_text(put_text(at, ": error "), gap_cause_name(gap->cause)));
	}
	calls->depths[now->thread->id] = 0;
	calls->count = 0;
	calls->flowing = false;
}

/* The decoder reports only changes of the ratio, so read the first from the first PSB+. */
static u64 first_core_ratio(const struct trace *trace)
{
	struct pt_packet packet = {};
	struct pt_reader reader;
	struct piece piece;

	trace_piece(trace, trace->capture.streams.items, 0, &piece);
	reader = pt_reader_for(piece.span);
	while (packet.kind != PT_PSBEND && reader.at < reader.end &&
	       !pt_read_packet(&reader, &packet))
		if (packet.kind == PT_CBR)
			return packet.value;
	return 0;
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct call_trace *calls = (struct call_trace *)view;

	calls->trace = timeline->trace;
	calls->names.graph = &timeline->flow.graph;
	calls->depths = xcalloc(calls->trace->image.nr_threads, sizeof(*calls->depths));
	show_frequency(calls, first_core_ratio(calls->trace));
}

static void end(struct view *view)
{
	struct call_trace *calls = (struct call_trace *)view;

	free(calls->depths);
	names_free(&calls->names);
	source_lines_free(&calls->lines);
}

struct view *call_trace_view(const struct call_trace_options *options)
{
	struct call_trace *calls = xcalloc(1, sizeof(*calls));

	calls->view = (struct view){
		.begin = begin,
		.steps = show_steps,
		.event = show_event,
		.gap = show_gap,
		.end = end,
		.packet_times = true,
	};
	calls->options = *options;
	return &calls->view;
}
