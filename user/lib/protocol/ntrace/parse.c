// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The first pass: turns messages into a distance-based segment. The functions that take a message
 * return NULL, or the reason why it is invalid at that point.
 */
#include "lib/isa/riscv/riscv.h"
#include "lib/protocol/ntrace/parse.h"
#include "lib/protocol/ntrace/message.h"

/* Bounds the memory that repeats take. */
#define MAX_REPEATED_TRACE_EVENTS BIT(23)
#define MAX_BITS_AT_ONCE	  32

enum sync_reason {
	SYNC_TRIGGER = 0,
	SYNC_RESET = 1,
	SYNC_DEBUG_EXIT = 3,
	SYNC_ENABLE = 5,
	SYNC_EVENT = 6,
	SYNC_OVERRUN = 7,
	SYNC_POWER_UP = 9,
};

/* After these, the address does not follow from what ran before. */
#define FRESH_STARTS                                                                     \
	(BIT(SYNC_RESET) | BIT(SYNC_DEBUG_EXIT) | BIT(SYNC_ENABLE) | BIT(SYNC_OVERRUN) | \
	 BIT(SYNC_POWER_UP))

static const char *const sync_notes[16] = {
	[SYNC_TRIGGER] = "trigger",
	[SYNC_RESET] = "reset",
	[SYNC_EVENT] = "watchpoint",
	[SYNC_POWER_UP] = "power up",
};

#define BTYPE_INTERRUPT	 3
#define EVCODE_LOW_POWER 1
#define ETYPE_OVERFLOW	 0

/* An Ownership message's PROCESS field. */
#define PROCESS_FORMAT(process)	   ((process)&3)
#define PROCESS_PRIVILEGE(process) ((process) >> 2 & 3)
#define PROCESS_VIRTUAL(process)   ((process) >> 4 & 1)
#define PROCESS_CONTEXT(process)   ((process) >> 5)
#define FORMAT_RESERVED		   1
#define FORMAT_SCONTEXT		   2
#define PRIVILEGE_MACHINE	   3

static const char too_long[] = "its repeats and counts stand for more code than spt takes at once";

enum hart_state {
	HART_STOPPED,
	HART_RUNNING,
	HART_LOST, /* after an Error message */
};

struct parser {
	struct nt_progress progress;
	struct span span;
	enum code_mode mode;
	enum hart_state state;
	size_t offset; /* of the current message */
	u64 repeated_trace_events;
	/* The trace events of the last sync message, to which the Ownership after it belongs. */
	u32 sync_first;
	u32 sync_end;
	bool context_is_due;
	bool time_may_fall;
	struct owner owner;
	struct owner usual; /* unless an Ownership message says otherwise */
};

static struct segment *segment_of(const struct parser *parser)
{
	return parser->progress.segment;
}

static void measure_last_trace_event(struct parser *parser)
{
	struct nt_progress *progress = &parser->progress;
	struct segment *segment = progress->segment;

	segment->distances.items[segment->trace_events.count - 1] =
		2 * progress->count + is_target(vec_last(&segment->trace_events));
	progress->spent += progress->count;
	progress->count = 0;
}

static struct control_event *add_control(struct parser *parser, enum control_kind kind)
{
	struct control_event *control =
		segment_add_control(segment_of(parser), parser->offset, kind, parser->mode);

	measure_last_trace_event(parser);
	return control;
}

static void add_control_at_address(struct parser *parser, enum control_kind kind)
{
	struct control_event *control = add_control(parser, kind);

	control->has_ip = true;
	control->ip = parser->progress.reader.address;
}

static void add_loss(struct parser *parser, enum gap_cause cause, const char *detail, u64 skipped)
{
	struct control_event *control;

	parser->state = HART_LOST;
	control = add_control(parser, CONTROL_LOSS);
	control->loss.cause = cause;
	control->loss.detail = detail;
	control->loss.skipped = skipped;
}

/*
 * @lateness is TIMESTAMP_IS_LATE for the time of the next trace event, and 0 for that of the last
 * bit.
 */
static void add_timestamp(struct parser *parser, const struct nt_message *message, u32 lateness)
{
	struct segment *segment = segment_of(parser);

	if (nt_has(message, NT_TSTAMP) && parser->progress.timed)
		*vec_push(&segment->timestamps) =
			(struct timestamp){ segment->end + lateness, segment->trace_events.count,
					    parser->progress.reader.ticks,
					    lateness ? TIMESTAMP_AT_NEXT : TIMESTAMP_AT_LAST, 0 };
}

static const char *add_count(struct parser *parser, u64 halfwords)
{
	if (!nt_has_headroom(&parser->progress, halfwords, 0))
		return too_long;
	parser->progress.count += halfwords;
	return NULL;
}

/* The low @width bits of @pattern, @times over. */
static const char *add_bits(struct parser *parser, u64 pattern, u32 width, u64 times)
{
	struct segment *segment = segment_of(parser);

	if (!nt_has_headroom(&parser->progress, 0, (u128)width * times))
		return too_long;
	if (width > MAX_BITS_AT_ONCE)
		return "a history is too long";
	for (pattern &= BIT(width) - 1; width && times; times--) {
		/* Double a short pattern, so that a long run takes few iterations. */
		for (; 2 * width <= MAX_BITS_AT_ONCE && times % 2 == 0; times /= 2, width *= 2)
			pattern |= pattern << width;
		segment_add_bits(segment, pattern, width);
	}
	return NULL;
}

static const char *add_history(struct parser *parser, u64 history, u64 times)
{
	if (!history)
		return "a history has no stop bit";
	return add_bits(parser, history, 63 - __builtin_clzll(history), times);
}

/* Adds the instruction count and branch history that lead up to the message's own event. */
static const char *add_run(struct parser *parser, const struct nt_message *message)
{
	return add_count(parser, message->fields[NT_ICNT]) ?:
		       nt_has(message, NT_HIST) ? add_history(parser, message->fields[NT_HIST], 1) :
						  NULL;
}

static bool is_trap(const struct nt_message *message)
{
	return nt_has(message, NT_BTYPE) && message->fields[NT_BTYPE];
}

static void add_trap(struct parser *parser, const struct nt_message *message)
{
	struct control_event *control = add_control(parser, CONTROL_INTERRUPT);

	control->has_target = true;
	control->target = parser->progress.reader.address;
	control->may_be_system_call = message->fields[NT_BTYPE] != BTYPE_INTERRUPT;
}

/* @dated is the message whose timestamp, if it has one, applies to the branch. */
static const char *take_branch(struct parser *parser, const struct nt_message *message,
			       const struct nt_message *dated)
{
	const char *fault = add_run(parser, message);

	if (fault)
		return fault;
	add_timestamp(parser, dated, TIMESTAMP_IS_LATE);
	if (is_trap(message)) {
		add_trap(parser, message);
		return NULL;
	}
	segment_add_target(segment_of(parser), parser->offset,
			   nt_has(message, NT_UADDR) ? parser->progress.reader.address :
						       TARGET_OF_BRANCH);
	measure_last_trace_event(parser);
	return NULL;
}

/* The target is the same each time, so the address field is not applied again. */
static const char *take_repeat(struct parser *parser, const struct nt_message *repeat)
{
	struct nt_reader reader = parser->progress.reader;
	u64 times = repeat->fields[NT_BCNT];
	const char *fault = NULL;
	struct nt_message branch;

	if (!parser->progress.last_branch)
		return "a RepeatBranch has no branch to repeat";
	if (times > MAX_REPEATED_TRACE_EVENTS - parser->repeated_trace_events)
		return too_long;
	parser->repeated_trace_events += times;
	reader.at = parser->progress.last_branch;
	nt_read_message(&reader, &branch);
	for (; times && !fault; times--)
		fault = take_branch(parser, &branch, times > 1 ? &(struct nt_message){} : repeat);
	return fault;
}

static const char *take_resource(struct parser *parser, const struct nt_message *message)
{
	u64 code = message->fields[NT_RCODE], data = message->fields[NT_RDATA];
	const char *fault;

	if (code == NT_COUNT_FULL)
		return add_count(parser, data);
	if (code == NT_HIST_FULL || code == NT_HIST_REPEATED)
		fault = add_history(parser, data,
				    code == NT_HIST_FULL ? 1 : message->fields[NT_HREPEAT]);
	else if ((code == NT_SIFIVE_NOT_TAKEN || code == NT_SIFIVE_TAKEN) &&
		 parser->progress.reader.sifive)
		fault = add_bits(parser, code == NT_SIFIVE_TAKEN, 1, data);
	else
		fault = "a ResourceFull message has an unknown code";
	if (!fault)
		add_timestamp(parser, message, 0);
	return fault;
}

static const char *take_stop(struct parser *parser, const struct nt_message *message)
{
	const char *fault = add_run(parser, message);
	u64 reason = message->fields[NT_EVCODE];
	struct control_event *control;

	if (fault)
		return fault;
	add_timestamp(parser, message, TIMESTAMP_IS_LATE);
	control = add_control(parser, CONTROL_INTERRUPT);
	control->disables = true;
	control->may_be_system_call = reason > EVCODE_LOW_POWER;
	if (reason == EVCODE_LOW_POWER)
		control->note.label = "low power";
	parser->state = HART_STOPPED;
	return NULL;
}

static void set_owner(struct parser *parser, u32 trace_event)
{
	struct segment *segment = segment_of(parser);
	struct owner last = {};

	while (segment->owners.count && vec_last(&segment->owners)->trace_event >= trace_event)
		segment->owners.count--;
	if (segment->owners.count)
		last = *vec_last(&segment->owners);
	parser->owner.trace_event = trace_event;
	if (last.firmware != parser->owner.firmware || last.tid != parser->owner.tid ||
	    last.time != parser->owner.time)
		*vec_push(&segment->owners) = parser->owner;
}

/*
 * An Ownership message follows the trap, return or sync message whose address it
 * describes. The exception is a write to scontext, which has no such message and applies
 * from the next trace event on.
 */
static void take_ownership(struct parser *parser, u64 process)
{
	u32 nr_trace_events = segment_of(parser)->trace_events.count;
	bool after_sync = nr_trace_events == parser->sync_end;
	bool firmware = PROCESS_PRIVILEGE(process) == PRIVILEGE_MACHINE;

	if (PROCESS_FORMAT(process) == FORMAT_RESERVED)
		return;
	if (PROCESS_VIRTUAL(process))
		segment_of(parser)->clock_problems |= BIT(NT_RAN_GUEST);
	if (firmware != parser->owner.firmware) {
		parser->owner.firmware = firmware;
		set_owner(parser, after_sync ? parser->sync_first : nr_trace_events - 1);
	}
	if (PROCESS_FORMAT(process) == FORMAT_SCONTEXT &&
	    parser->span.stream->info.ntrace.context_is_tid) {
		parser->owner.tid = PROCESS_CONTEXT(process) ?: parser->usual.tid;
		set_owner(parser, after_sync && parser->context_is_due ? parser->sync_first :
									 nr_trace_events);
		parser->context_is_due = false;
	}
}

static const char *take_message(struct parser *parser, const struct nt_message *message)
{
	if (!message->known)
		segment_of(parser)->clock_problems |= BIT(NT_UNKNOWN_MESSAGES);
	switch (message->tcode) {
	case NT_OWNERSHIP:
		take_ownership(parser, message->fields[NT_PROCESS]);
		return NULL;
	case NT_ERROR:
		add_timestamp(parser, message, TIMESTAMP_IS_LATE);
		add_loss(parser, GAP_OVERFLOW,
			 message->fields[NT_ETYPE] == ETYPE_OVERFLOW ?
				 NULL :
				 "the encoder reports another error",
			 0);
		return NULL;
	case NT_PROG_TRACE_CORRELATION:
		return parser->state == HART_RUNNING ? take_stop(parser, message) : NULL;
	case NT_DIRECT_BRANCH:
	case NT_INDIRECT_BRANCH:
	case NT_INDIRECT_BRANCH_HIST:
	case NT_REPEAT_BRANCH:
	case NT_RESOURCE_FULL:
		break;
	default:
		return NULL;
	}
	if (parser->state != HART_RUNNING)
		return parser->state == HART_LOST ? NULL : "a branch comes while tracing is off";
	if (message->tcode == NT_RESOURCE_FULL)
		return take_resource(parser, message);
	if (message->tcode == NT_REPEAT_BRANCH)
		return take_repeat(parser, message);
	parser->progress.last_branch = parser->progress.base + parser->offset;
	return take_branch(parser, message, message);
}

static void note_time(struct parser *parser, const struct nt_message *sync)
{
	struct segment *segment = segment_of(parser);

	parser->progress.timed = nt_has(sync, NT_TSTAMP) && !parser->span.stream->info.timeless;
	segment->timed |= parser->progress.timed;
	if (parser->progress.timed && segment->timestamps.count &&
	    parser->progress.reader.ticks < vec_last(&segment->timestamps)->ticks)
		parser->time_may_fall = true;
	add_timestamp(parser, sync, TIMESTAMP_IS_LATE);
}

static bool starts_afresh(const struct nt_message *sync)
{
	return !nt_has(sync, NT_SYNC) || BIT(sync->fields[NT_SYNC]) & FRESH_STARTS;
}

/* Ends the interval before @sync, and adds the control event between the two. */
static void close_interval(struct parser *parser, const struct nt_message *sync)
{
	struct segment *segment = segment_of(parser);
	bool running = parser->state == HART_RUNNING;
	const char *fault = running ? add_run(parser, sync) : NULL;

	if (fault)
		add_loss(parser, fault == too_long ? GAP_TOO_LONG : GAP_DAMAGED, fault, 0);
	else if (running && sync->fields[NT_SYNC] == SYNC_OVERRUN)
		add_loss(parser, GAP_OVERFLOW, NULL, 0);
	note_time(parser, sync);
	parser->sync_first = segment->trace_events.count;
	if (parser->state == HART_RUNNING && is_trap(sync))
		add_trap(parser, sync);
	if (starts_afresh(sync))
		add_control(parser, CONTROL_SYNC);
	else
		add_control_at_address(parser, CONTROL_SYNC);
	parser->sync_end = segment->trace_events.count;
	parser->context_is_due = true;
	parser->owner = parser->usual;
	set_owner(parser, parser->sync_first);
}

static void open_interval(struct parser *parser, const struct nt_message *sync)
{
	u64 reason = sync->fields[NT_SYNC];

	parser->progress.last_branch = NULL;
	parser->state = nt_has(sync, NT_SYNC) ? HART_RUNNING : HART_STOPPED;
	if (parser->state == HART_STOPPED)
		return;
	if (starts_afresh(sync))
		add_control_at_address(parser,
				       reason == SYNC_OVERRUN ? CONTROL_RESUME : CONTROL_ENABLE);
	if (sync_notes[reason])
		add_control(parser, CONTROL_NOTE)->note.label = sync_notes[reason];
	parser->sync_end = segment_of(parser)->trace_events.count;
}

static const char *read_next(struct parser *parser, struct nt_message *message)
{
	parser->offset = parser->progress.reader.at - parser->progress.base;
	return nt_read_message(&parser->progress.reader, message);
}

/* Reads up to the next sync message and into @message. Fails at the end of the span. */
static bool parse_interval(struct parser *parser, struct nt_message *message)
{
	struct nt_reader *reader = &parser->progress.reader;

	for (;;) {
		const char *fault;
		struct span rest = parser->span;

		if (parser->state == HART_RUNNING)
			nt_scan(&parser->progress);
		if (reader->at == reader->end || nt_is_unused(reader))
			return false;
		fault = read_next(parser, message);
		if (!fault && nt_has(message, NT_SYNC))
			return true;
		fault = fault ?: take_message(parser, message);
		if (!fault)
			continue;
		rest.start = parser->offset + 1;
		reader->at = parser->progress.base + nt_find_sync(rest);
		add_loss(parser, fault == too_long ? GAP_TOO_LONG : GAP_DAMAGED, fault,
			 reader->at - parser->progress.base - parser->offset);
	}
}

/* Reads the Ownership messages after the last sync message, whose address depends on them. */
static void take_last_owners(struct parser *parser)
{
	const struct nt_reader *reader = &parser->progress.reader;
	struct nt_message message;

	while (reader->at < reader->end && !read_next(parser, &message) &&
	       nt_has(&message, NT_PROCESS))
		take_ownership(parser, message.fields[NT_PROCESS]);
}

/* Times sent as differences can wrap only at a sync message, but XORed ones can wrap anywhere. */
static void unwrap_times(struct parser *parser)
{
	struct segment *segment = segment_of(parser);
	struct nt_timer timer = nt_timer_at(parser->span);
	u64 latest = 0;

	if (!segment->timestamps.count)
		return;
	nt_timer_read(&timer, segment->timestamps.items->ticks);
	if (!timer.laps && !parser->time_may_fall && !parser->progress.reader.sifive)
		return;
	vec_for_each(timestamp, &segment->timestamps) {
		timestamp->ticks = nt_timer_read(&timer, timestamp->ticks);
		if (timestamp->ticks < latest)
			segment->clock_problems |= BIT(NT_TIME_BEHIND);
		latest = timestamp->ticks;
	}
	if (timer.laps && !parser->span.stream->info.time_bits)
		segment->clock_problems |= BIT(NT_WRAP_GUESSED);
}

void nt_parse(struct span span, size_t until, struct segment *segment)
{
	const struct stream_info *info = &span.stream->info;
	const struct stream_break *cut = break_before(span) ?: &(struct stream_break){};
	struct parser parser = {
		.progress = { nt_reader_for(span), span.stream->bytes.data, .segment = segment },
		.span = span,
		.mode = riscv_mode(info->ntrace.xlen, info->ntrace.zcm),
		.usual = { .tid = cut->tid, .time = cut->time },
	};
	struct nt_message sync = {};

	segment_clear(segment);
	segment->rules = RULES_DISTANCES;
	segment->jump_table = info->ntrace.jump_table;
	segment->has_high_kernel = info->ntrace.xlen == 64;
	segment->inferred_traits = TRAIT_TABLE | (info->ntrace.implicit_return ? TRAIT_POPS : 0) |
				   (info->ntrace.sequential_jumps ? TRAITS_SEQUENTIAL : 0);
	for (bool more = span.start < span.end && !read_next(&parser, &sync); more;
	     more = parse_interval(&parser, &sync)) {
		close_interval(&parser, &sync);
		if (parser.offset >= until) {
			take_last_owners(&parser);
			unwrap_times(&parser);
			return;
		}
		open_interval(&parser, &sync);
	}
	parser.offset = span.end;
	add_control(&parser, CONTROL_END);
	unwrap_times(&parser);
}
