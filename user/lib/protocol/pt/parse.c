// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Parses Intel PT packets into a segment. The functions that take a packet return NULL, or why it
 * is invalid at that point.
 */
#include "lib/protocol/pt/guests.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/pt.h"
#include "lib/protocol/pt/scan.h"
#include "lib/protocol/pt/sync.h"

/* Twice the longest PSB period that can be configured. It bounds a segment's positions. */
#define MAX_INTERVAL_SIZE (128 * MIB)
#define NO_CONTROL	  (-1)

/* State that is reset at each sync point. */
struct context {
	bool enabled;
	bool overflowed;    /* after an OVF, until it is known whether tracing is on */
	bool aborting;	    /* the next FUP is a transaction's abort */
	bool mode_pending;  /* it takes effect at the next address */
	bool leaves_guest;  /* the next TIP brings the host's address */
	bool keeps_returns; /* the host's calls from before the guest may have compressed returns */
	u64 mode_payload;
	enum code_mode mode;
	/* A control event whose address an erratum may have made up, unless a branch follows. */
	s64 doubtful;
	u64 doubtful_branches;
	s64 awaiting_ip;     /* the note to which the next FUP belongs */
	s64 awaiting_target; /* the interrupt to which the next TIP or TIP.PGD belongs */
};

struct parser {
	const u8 *base;
	struct segment *segment;
	struct pt_reader reader;
	struct pt_clock clock;
	size_t offset; /* of the current packet */
	u64 core_ratio;
	u64 vmcs;
	bool in_guest; /* the walker sees this as tracing being off */
	bool guest_ends_at_disable;
	size_t guest_enable; /* see pt_find_guest_enable() */
	struct span interval;
	struct tsc_range possible_times; /* in it; all zeroes until they are needed */
	struct context context;
};

static bool has_erratum(const struct parser *parser, u32 errata)
{
	return parser->reader.errata & errata;
}

static struct control_event *add_control(struct parser *parser, enum control_kind kind)
{
	return segment_add_control(parser->segment, parser->offset, kind, parser->context.mode);
}

static struct control_event *add_control_at(struct parser *parser, enum control_kind kind, u64 ip)
{
	struct control_event *control = add_control(parser, kind);

	control->has_ip = true;
	control->ip = ip;
	return control;
}

static s64 last_control(const struct parser *parser)
{
	return (s64)parser->segment->controls.count - 1;
}

/* Returns the control event with the index *@awaiting, and resets that index. */
static struct control_event *claim(struct parser *parser, s64 *awaiting)
{
	struct control_event *control = &parser->segment->controls.items[*awaiting];

	*awaiting = NO_CONTROL;
	return control;
}

static void reset_context(struct parser *parser, enum code_mode mode)
{
	parser->context = (struct context){
		.mode = mode,
		.doubtful = NO_CONTROL,
		.awaiting_ip = NO_CONTROL,
		.awaiting_target = NO_CONTROL,
	};
}

static void add_loss(struct parser *parser, enum gap_cause cause, const char *detail, u64 skipped)
{
	struct control_event *control = add_control(parser, CONTROL_LOSS);

	control->loss.cause = cause;
	control->loss.detail = detail;
	control->loss.skipped = skipped;
	reset_context(parser, parser->context.mode);
}

/* Returns whether the mode changed. */
static bool apply_mode(struct context *context)
{
	enum code_mode old = context->mode;

	if (context->mode_pending)
		context->mode = pt_code_mode(context->mode_payload);
	context->mode_pending = false;
	return context->mode != old;
}

static void enable(struct parser *parser, enum control_kind kind, u64 ip)
{
	bool keeps_returns = parser->context.keeps_returns;

	apply_mode(&parser->context);
	reset_context(parser, parser->context.mode);
	parser->context.enabled = true;
	add_control_at(parser, kind, ip)->keeps_returns = keeps_returns;
}

/* A count that changes with every branch bit and every target. */
static u64 branches_so_far(const struct parser *parser)
{
	return parser->segment->end + parser->segment->trace_events.count -
	       parser->segment->controls.count;
}

static void doubt_last_control(struct parser *parser, u32 erratum)
{
	if (!has_erratum(parser, erratum))
		return;
	parser->context.doubtful = last_control(parser);
	parser->context.doubtful_branches = branches_so_far(parser);
}

static bool event_is_open(const struct context *context)
{
	return context->awaiting_ip != NO_CONTROL || context->awaiting_target != NO_CONTROL ||
	       context->aborting;
}

static const char *take_tnt(struct parser *parser, const struct pt_packet *packet)
{
	if (parser->context.overflowed && has_erratum(parser, PT_SKD010))
		return NULL;
	if (!parser->context.enabled)
		return "a TNT comes while tracing is off";
	if (event_is_open(&parser->context))
		return "a TNT comes in the middle of an event";
	segment_add_bits(parser->segment, packet->value, packet->detail);
	return NULL;
}

/* The new mode must be known before the target is looked up, but is shown after the branch. */
static void add_target_in_new_mode(struct parser *parser, u64 target)
{
	add_control(parser, CONTROL_NOTE);
	segment_add_target(parser->segment, parser->offset, target);
	add_control(parser, CONTROL_NOTE)->note.label = isa_mode_name(parser->context.mode);
}

static const char *take_tip(struct parser *parser, const struct pt_packet *packet)
{
	struct context *context = &parser->context;
	struct control_event *interrupt;

	if (!packet->has_ip)
		return "a TIP has no address";
	if (context->leaves_guest || (context->overflowed && has_erratum(parser, PT_SKD010))) {
		enable(parser, context->leaves_guest ? CONTROL_ENABLE : CONTROL_RESUME,
		       packet->value);
		return NULL;
	}
	if (!context->enabled)
		return "a TIP comes while tracing is off";
	if (context->awaiting_target == NO_CONTROL) {
		if (event_is_open(context))
			return "a TIP comes where a FUP is due";
		if (apply_mode(context))
			add_target_in_new_mode(parser, packet->value);
		else
			segment_add_target(parser->segment, parser->offset, packet->value);
		return NULL;
	}
	apply_mode(context);
	/* Notes may have come between the FUP and its TIP. */
	for (s64 i = context->awaiting_target; i <= last_control(parser); i++)
		parser->segment->controls.items[i].mode = context->mode;
	interrupt = claim(parser, &context->awaiting_target);
	interrupt->has_target = true;
	interrupt->target = packet->value;
	return NULL;
}

static const char *take_enable(struct parser *parser, const struct pt_packet *packet)
{
	struct context *context = &parser->context;

	if (!packet->has_ip)
		return "a TIP.PGE has no address";
	if (context->doubtful != NO_CONTROL &&
	    context->doubtful_branches == branches_so_far(parser))
		claim(parser, &context->doubtful)->ip_was_made_up = true;
	else if (context->enabled)
		add_loss(parser, GAP_DAMAGED, "tracing is turned on while it is on", 0);
	enable(parser, CONTROL_ENABLE, packet->value);
	return NULL;
}

static const char *take_disable(struct parser *parser, const struct pt_packet *packet)
{
	struct context *context = &parser->context;
	struct control_event *control;

	if (context->leaves_guest ||
	    (context->overflowed && has_erratum(parser, PT_SKD010 | PT_APL11))) {
		context->overflowed = context->leaves_guest = context->keeps_returns = false;
		return NULL;
	}
	if (!context->enabled)
		return "tracing is turned off while it is off";
	if (context->awaiting_target != NO_CONTROL) {
		control = claim(parser, &context->awaiting_target);
		control->ip_may_have_run = has_erratum(parser, PT_SKD022) && !packet->has_ip;
	} else {
		control = add_control(parser, CONTROL_DISABLE);
		control->target_may_be_omitted = has_erratum(parser, PT_SKL014);
	}
	control->disables = true;
	control->has_target = packet->has_ip;
	control->target = packet->value;
	apply_mode(context);
	reset_context(parser, context->mode);
	return NULL;
}

/* Gives the address of the last trace event, a control event, to the notes that led up to it. */
static void share_address(struct parser *parser)
{
	struct segment *segment = parser->segment;
	const struct trace_event *trace_event = vec_last(&segment->trace_events);

	/* The sync event ends the search at the latest. */
	for (; trace_event->at == segment->end && trace_event[-1].at == trace_event->at;
	     trace_event--) {
		struct control_event *control = &segment->controls.items[trace_event->control];

		if (!control->has_ip || !control[-1].opens_event || control[-1].has_ip)
			break;
		control[-1].has_ip = true;
		control[-1].ip = control->ip;
	}
}

static void begin_interrupt(struct parser *parser, u64 ip)
{
	struct control_event *control = add_control_at(parser, CONTROL_INTERRUPT, ip);
	struct context *context = &parser->context;

	context->awaiting_target = last_control(parser);
	if (!context->aborting) {
		share_address(parser);
		return;
	}
	control->note = pt_note(&(struct pt_packet){ .kind = PT_MODE_TSX, .value = PT_TSX_ABORT });
	control->ip_may_be_unreachable = has_erratum(parser, PT_BDM64);
	context->aborting = false;
}

static const char *take_fup(struct parser *parser, const struct pt_packet *packet)
{
	struct context *context = &parser->context;

	context->doubtful = NO_CONTROL;
	if (context->awaiting_ip != NO_CONTROL) {
		struct control_event *note = claim(parser, &context->awaiting_ip);

		note->has_ip = context->enabled && packet->has_ip;
		note->ip = packet->value;
		share_address(parser);
	} else if (!packet->has_ip) {
		return "a FUP has no address";
	} else if (context->overflowed) {
		enable(parser, CONTROL_RESUME, packet->value);
		doubt_last_control(parser, PT_APL12);
	} else if (context->awaiting_target != NO_CONTROL) {
		return "a FUP comes where a TIP is due";
	} else if (context->mode_pending && !context->aborting) {
		/* Event Trace reports a change of the interrupt flag in this way. */
		apply_mode(context);
		add_control_at(parser, CONTROL_NOTE, packet->value)->has_ip = context->enabled;
		vec_last(&parser->segment->controls)->note = pt_note(&(struct pt_packet){
			.kind = PT_MODE_EXEC, .value = context->mode_payload });
	} else if (context->enabled) {
		begin_interrupt(parser, packet->value);
	}
	return NULL;
}

#define OPENS_EVENT (BIT(PT_EVD) | BIT(PT_CFE) | BIT(PT_MWAIT) | BIT(PT_PWRE))

static void take_note(struct parser *parser, const struct pt_packet *packet)
{
	struct context *context = &parser->context;
	struct note note = pt_note(packet);
	struct control_event *control;

	if (!note.label)
		return;
	control = add_control(parser, CONTROL_NOTE);
	control->note = note;
	control->opens_event = BIT(packet->kind) & OPENS_EVENT;
	if (packet->has_ip || (packet->kind == PT_MODE_TSX && context->enabled))
		context->awaiting_ip = last_control(parser);
	if (packet->kind == PT_VMCS)
		parser->vmcs = packet->value;
	if (packet->kind == PT_PTW)
		control->written_by = BRANCH_TRACE_WRITE;
	if (packet->kind == PT_PIP) {
		control->page_table = packet->value;
		if (context->awaiting_target == NO_CONTROL)
			control->written_by = BRANCH_SPACE_SWITCH;
	}
}

/* Of a timing packet outside a PSB+. */
static enum timestamp_kind timestamp_kind(const struct parser *parser,
					  const struct pt_packet *packet)
{
	if (packet->kind != PT_CYC)
		return packet->kind == PT_TSC ? TIMESTAMP_AFTER_SLEEP : TIMESTAMP_PERIODIC;
	/* An interrupt's cycles come between its FUP and its TIP. */
	return parser->context.awaiting_target == NO_CONTROL ? TIMESTAMP_AT_NEXT :
							       TIMESTAMP_AT_LAST;
}

/* The neighbouring sync points are consulted only if the clock jumps. */
static bool is_damaged_tsc(struct parser *parser, u64 ticks)
{
	if (parser->clock.is_set &&
	    ticks - parser->clock.ticks + PT_MAX_OVERSHOOT / 2 <= PT_MAX_OVERSHOOT)
		return false;
	if (!parser->possible_times.most)
		parser->possible_times =
			pt_possible_times(parser->interval.stream, parser->interval.start);
	return !is_possible_time(parser->possible_times, ticks);
}

static bool take_time(struct parser *parser, const struct pt_packet *packet,
		      enum timestamp_kind kind)
{
	const struct pt_clock *clock = &parser->clock;
	struct segment *segment = parser->segment;

	if (packet->kind == PT_TSC && is_damaged_tsc(parser, packet->value)) {
		pt_clock_skip_tsc(&parser->clock);
		return true;
	}
	if (!pt_clock_update(&parser->clock, packet,
			     clock->cycles &&
				     pt_follows_cyc(vec_last(&segment->timestamps), segment->end,
						    segment->trace_events.count)))
		return false;
	if (packet->kind == PT_TSC || packet->kind == PT_CYC ||
	    (packet->kind == PT_MTC && clock->mtc_mask))
		segment_add_timestamp(segment, kind, clock->ticks, clock->cycles);
	return true;
}

static void enter_guest(struct parser *parser)
{
	bool was_enabled = parser->context.enabled;

	if (was_enabled)
		take_disable(parser, &(struct pt_packet){ .kind = PT_TIP_PGD });
	reset_context(parser, parser->context.mode);
	parser->context.keeps_returns = was_enabled;
	parser->in_guest = true;
	parser->clock.problems |= BIT(PT_TSC_OF_GUEST);
	add_control(parser, CONTROL_NOTE)->note =
		(struct note){ NOTE_GUEST, parser->vmcs ? NOTE_HEX : NOTE_PLAIN, parser->vmcs };
}

/* While a guest runs, only these packets are relevant to the host. */
#define HOST_PACKETS \
	(BIT(PT_MTC) | BIT(PT_CYC) | BIT(PT_CBR) | BIT(PT_MODE_EXEC) | BIT(PT_OVF) | BIT(PT_STOP))

/* Tracks entries to and exits from a guest. Returns whether @packet applies to the host. */
static bool follow_guest(struct parser *parser, const struct pt_packet *packet)
{
	if (pt_is_guest_pip(parser->interval.stream, packet)) {
		if (!parser->in_guest)
			enter_guest(parser);
	} else if (packet->kind == PT_PIP && parser->in_guest) {
		parser->in_guest = parser->context.overflowed = false;
		parser->context.leaves_guest = true;
	} else if (parser->guest_ends_at_disable &&
		   (packet->kind == PT_TIP_PGD || packet->kind == PT_OVF)) {
		parser->in_guest = parser->guest_ends_at_disable = false;
		return packet->kind == PT_OVF;
	}
	return !parser->in_guest || BIT(packet->kind) & HOST_PACKETS;
}

static const char *take_packet(struct parser *parser, const struct pt_packet *packet)
{
	struct context *context = &parser->context;

	if (unlikely(parser->in_guest || packet->kind == PT_PIP) && !follow_guest(parser, packet))
		return NULL;
	switch (packet->kind) {
	case PT_TNT_8:
	case PT_TNT_64:
		return take_tnt(parser, packet);
	case PT_TIP:
		return take_tip(parser, packet);
	case PT_TIP_PGE:
		if (parser->offset != parser->guest_enable)
			return take_enable(parser, packet);
		parser->guest_ends_at_disable = true;
		enter_guest(parser);
		return NULL;
	case PT_TIP_PGD:
		return take_disable(parser, packet);
	case PT_FUP:
		return take_fup(parser, packet);
	case PT_PSB:
	case PT_PSBEND:
		return "a PSBEND has no PSB";
	case PT_OVF:
		add_loss(parser, GAP_OVERFLOW, NULL, 0);
		context->overflowed = true;
		return NULL;
	case PT_MODE_EXEC:
		context->mode_pending = true;
		context->mode_payload = packet->value;
		return NULL;
	case PT_MODE_TSX:
		context->aborting = context->enabled && packet->value & PT_TSX_ABORT;
		if (!context->aborting)
			take_note(parser, packet);
		return NULL;
	case PT_CBR:
		if (packet->value != parser->core_ratio)
			take_note(parser, packet);
		parser->core_ratio = packet->value;
		pt_clock_update(&parser->clock, packet, false);
		return NULL;
	default:
		if (!take_time(parser, packet, timestamp_kind(parser, packet)))
			take_note(parser, packet);
		return NULL;
	}
}

static const char *read_next(struct parser *parser, struct pt_packet *packet)
{
	parser->offset = parser->reader.at - parser->base;
	return pt_read_packet(&parser->reader, packet);
}

/* Reads a PSB+ into @sync. An OVF may end it; that is left for the caller. */
static const char *read_status(struct parser *parser, struct control_event *sync, bool is_guests)
{
	for (;;) {
		struct pt_packet packet;
		const char *fault;

		parser->offset = parser->reader.at - parser->base;
		if (parser->reader.at == parser->reader.end)
			return "a PSB has no PSBEND";
		fault = read_next(parser, &packet);
		if (fault || packet.kind == PT_PSBEND)
			return fault;
		if (BIT(packet.kind) & PT_FLOW_PACKETS)
			return "a PSB has no PSBEND";
		if (packet.kind == PT_OVF) {
			parser->reader.at -= packet.size;
			return NULL;
		}
		if (packet.kind == PT_FUP) {
			sync->has_ip = packet.has_ip;
			sync->ip = packet.value;
		} else if (packet.kind == PT_MODE_EXEC) {
			sync->mode = pt_code_mode(packet.value);
		} else if (packet.kind == PT_PIP) {
			sync->page_table = packet.value;
		} else if (packet.kind == PT_CBR) {
			parser->core_ratio = packet.value;
		} else if (packet.kind == PT_VMCS) {
			parser->vmcs = packet.value;
		}
		if (!is_guests || packet.kind == PT_CBR || packet.kind == PT_CYC)
			take_time(parser, &packet, TIMESTAMP_AT_NEXT);
	}
}

static const char *parse_status(struct parser *parser, struct span interval)
{
	struct control_event sync = { .kind = CONTROL_SYNC, .mode = MODE_X86_64 };
	const struct pt_guest_sync *guest = pt_read_status(interval).guest;
	struct pt_clock *clock = &parser->clock;
	const char *fault;

	parser->vmcs = 0;
	parser->in_guest = guest && guest->flow != PT_FLOW_UNKNOWN;
	parser->guest_ends_at_disable = guest && guest->flow == PT_GUEST_UNTIL_DISABLE;
	parser->interval = interval;
	parser->possible_times = (struct tsc_range){};
	parser->reader.at = parser->base + interval.start;
	parser->reader.end =
		parser->base + min(interval.end, interval.start + (size_t)MAX_INTERVAL_SIZE);
	fault = read_status(parser, &sync, guest);
	if (guest && guest->host_clock.is_set) {
		pt_clock_restore(clock, &guest->host_clock);
		segment_add_timestamp(parser->segment, TIMESTAMP_AT_NEXT, clock->ticks,
				      clock->cycles);
	}
	parser->guest_enable =
		parser->vmcs && !sync.page_table ? pt_find_guest_enable(interval) : 0;
	sync.in_guest = parser->in_guest;
	sync.has_ip &= !fault && !parser->in_guest;
	sync.page_table = parser->in_guest ? 0 : sync.page_table;
	*segment_add_control(parser->segment, interval.start, CONTROL_SYNC, sync.mode) = sync;
	reset_context(parser, sync.mode);
	parser->context.enabled = sync.has_ip;
	doubt_last_control(parser, PT_BDM70);
	return fault;
}

static const char *parse_body(struct parser *parser)
{
	const struct context *context = &parser->context;
	struct pt_reader *reader = &parser->reader;
	const char *fault = NULL;

	while (!fault) {
		struct pt_packet packet;

		if (context->enabled && !event_is_open(context) && !context->mode_pending &&
		    !reader->block_item_size)
			pt_scan(reader, parser->base, &parser->clock, parser->segment);
		if (reader->at == reader->end)
			break;
		fault = read_next(parser, &packet) ?: take_packet(parser, &packet);
	}
	return fault;
}

static void parse_interval(struct parser *parser, struct span interval)
{
	const char *fault = parse_status(parser, interval);

	if (parser->in_guest)
		enter_guest(parser);
	fault = fault ?: parse_body(parser);
	if (!fault && interval.end - interval.start > MAX_INTERVAL_SIZE) {
		parser->offset = interval.start + MAX_INTERVAL_SIZE;
		fault = "no PSB comes for 128 MiB";
	}
	if (fault)
		add_loss(parser, GAP_DAMAGED, fault, interval.end - parser->offset);
}

void pt_parse(struct span span, size_t until, struct segment *segment)
{
	struct parser parser = {
		.base = span.stream->bytes.data,
		.segment = segment,
		.reader = pt_reader_for(span),
	};

	pt_clock_init(&parser.clock, &span.stream->info.pt);
	segment_clear(segment);
	while (span.start < min(until, span.end)) {
		struct span interval = { span.stream, span.start, pt_next_sync(span) };

		parse_interval(&parser, interval);
		span.start = interval.end;
	}
	segment->cycles = parser.clock.cycles;
	/* The next PSB+ tells how far the flow ran after the last branch. */
	if (span.start < span.end)
		parse_status(&parser, (struct span){ span.stream, span.start, pt_next_sync(span) });
	else
		segment_add_control(segment, span.end, CONTROL_END, MODE_X86_64);
	segment->timed = parser.clock.timed;
	segment->clock_problems = parser.clock.problems;
}
