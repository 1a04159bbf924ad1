// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The meaning of a packet often depends on those after it: an exception may lead to a handler or
 * out of the trace, and an address may be followed by its context. So packets that stand for no
 * instruction are held back, and applied ("settled") just before the next P0 element: an atom, an
 * exception, a Q or a source address.
 *
 * An A-Sync gives no address, and atoms may come before the address that follows it. So an interval
 * begins at the first P0 element for which the packets since the A-Sync give both an address and a
 * context. Anything earlier belongs to the previous interval.
 */
#include "lib/protocol/etm/builder.h"

#define TRCIDR2_WFX_TAKES_ATOM BIT(31)

/* System calls and IRQs get no note. */
static const char *const exception_notes[] = {
	[ETM_EXCEPTION_RESET] = "reset",
	[1] = "debug halt",
	[3] = "trap",
	[4] = "system error",
	[6] = "instruction debug",
	[7] = "data debug",
	[10] = "alignment fault",
	[11] = "instruction fault",
	[12] = "data fault",
	[15] = "FIQ",
};

void etm_builder_init(struct etm_builder *builder, struct span span, size_t until,
		      struct segment *segment)
{
	const struct stream_break *cut = break_before(span) ?: &(struct stream_break){};
	const struct etm_settings *settings = etm_reader_for(span).settings;

	*builder = (struct etm_builder){
		.segment = segment,
		.span = span,
		.until = until,
		.settings = settings,
		.past = etm_look_back(span),
		.mode = settings->trcidr2 & TRCIDR2_WFX_TAKES_ATOM ? MODE_A64_WFX : MODE_A64,
		.usual = { .tid = cut->tid, .time = cut->time },
	};
	segment_clear(segment);
	segment->rules = RULES_ATOMS;
	segment->inferred_traits = settings->trcconfigr & TRCCONFIGR_RETURN_STACK ? TRAIT_POPS : 0;
}

static bool is_open(const struct etm_builder *builder)
{
	return builder->segment->trace_events.count;
}

static struct control_event *add_control(struct etm_builder *builder, size_t offset,
					 enum control_kind kind)
{
	return segment_add_control(builder->segment, offset, kind, builder->mode);
}

static void add_control_at(struct etm_builder *builder, size_t offset, enum control_kind kind,
			   u64 ip)
{
	struct control_event *control = add_control(builder, offset, kind);

	control->has_ip = true;
	control->ip = ip;
}

/* Whether events may be added now. Those before the first interval belong to the previous chunk. */
static bool may_report(struct etm_builder *builder)
{
	if (!is_open(builder) && builder->past != ETM_PAST_SYNCED)
		add_control(builder, builder->span.start, CONTROL_SYNC);
	return is_open(builder);
}

/* The address that has come since the last P0 element, if it is in the segment. */
static struct trace_event *last_target(const struct etm_builder *builder)
{
	struct segment *segment = builder->segment;
	struct trace_event *last = is_open(builder) ? vec_last(&segment->trace_events) : NULL;

	return last && last->at == segment->end + EVENT_IS_TARGET ? last : NULL;
}

/* Moves timestamps that came between a branch and its address to after the address. */
static void move_last_timestamps(struct segment *segment, u32 from, u32 to)
{
	for (size_t i = segment->timestamps.count; i--;) {
		struct timestamp *timestamp = &segment->timestamps.items[i];

		if (timestamp->at != segment->end || timestamp->trace_event != from)
			break;
		timestamp->trace_event = to;
	}
}

static void take_address(struct etm_builder *builder, u64 address)
{
	struct segment *segment = builder->segment;
	u32 count = segment->trace_events.count;

	builder->has_address = true;
	builder->address = address;
	if (builder->state != ETM_RUNNING)
		return;
	if (last_target(builder)) {
		last_target(builder)->target = address;
		return;
	}
	segment_add_target(segment, builder->offset, address);
	move_last_timestamps(segment, count, count + 1);
}

static void add_note(struct etm_builder *builder, const char *label, enum note_format format,
		     u64 value)
{
	*vec_push(&builder->notes) = (struct etm_note){ builder->offset, { label, format, value } };
}

static void flush_notes(struct etm_builder *builder)
{
	if (builder->notes.count && may_report(builder))
		vec_for_each(note, &builder->notes)
			add_control(builder, note->offset, CONTROL_NOTE)->note = note->note;
	builder->notes.count = 0;
}

/*
 * Emits the pending exception. An address that came after it is the handler's, which may be present
 * even in a trace of user space alone.
 */
static void flush_exception(struct etm_builder *builder, bool leaves_trace)
{
	const struct etm_packet *exception = &builder->exception;
	struct control_event *control;

	if (builder->state != ETM_IN_EXCEPTION)
		return;
	control = add_control(builder, exception->offset, CONTROL_INTERRUPT);
	control->has_ip = exception->has_address;
	control->ip = exception->address;
	control->has_target = builder->has_address;
	control->target = builder->has_address ? builder->address : 0;
	control->disables = leaves_trace || !builder->has_address;
	if (exception->value < ARRAY_SIZE(exception_notes))
		control->note.label = exception_notes[exception->value];
	builder->state = control->disables ? ETM_STOPPED : ETM_RUNNING;
}

static void stop(struct etm_builder *builder)
{
	struct segment *segment = builder->segment;

	flush_exception(builder, true);
	if (builder->state == ETM_RUNNING) {
		const struct trace_event *last = last_target(builder);
		u64 target = last ? last->target : 0;
		struct control_event *control;

		if (last) {
			u32 count = segment->trace_events.count--;

			move_last_timestamps(segment, count, count - 1);
		}
		control = add_control(builder, builder->offset, CONTROL_DISABLE);
		control->disables = true;
		control->has_target = last;
		control->target = target;
	}
	flush_notes(builder);
	builder->state = ETM_STOPPED;
	builder->has_address = builder->sync.has_address = false;
}

static void end_loss(struct etm_builder *builder, size_t offset)
{
	struct segment *segment = builder->segment;
	u32 index = builder->open_loss;

	if (index && offset > segment->offsets.items[index])
		segment->controls.items[segment->trace_events.items[index].control].loss.skipped =
			offset - segment->offsets.items[index];
	builder->open_loss = 0;
}

static void add_loss(struct etm_builder *builder, enum gap_cause cause, const char *detail)
{
	flush_exception(builder, false);
	flush_notes(builder);
	end_loss(builder, builder->offset);
	if (may_report(builder)) {
		struct control_event *control = add_control(builder, builder->offset, CONTROL_LOSS);

		control->loss.cause = cause;
		control->loss.detail = detail;
		builder->open_loss = builder->segment->trace_events.count - 1;
	}
	builder->state = ETM_LOST;
	builder->has_address = builder->sync.has_address = false;
}

/* A timestamp applies to the last P0 element, or with @dates_next to the next control event. */
static void add_timestamp(struct etm_builder *builder, bool dates_next)
{
	struct segment *segment = builder->segment;

	segment_add_timestamp(segment, dates_next ? TIMESTAMP_AT_NEXT : TIMESTAMP_AT_LAST,
			      builder->ticks, segment->cycles + builder->uncounted_cycles);
}

/* Cycle counts carry no time, so interpolate their times between the timestamps around them. */
static void date_cycle_counts(struct etm_builder *builder)
{
	struct timestamps *timestamps = &builder->segment->timestamps;
	struct timestamp *last = vec_last(timestamps), *first;

	first = builder->last_dated ? &timestamps->items[builder->last_dated - 1] : last;
	builder->last_dated = timestamps->count;
	builder->segment->timed = true;
	if (last->ticks < first->ticks) {
		builder->segment->clock_problems |= BIT(ETM_TIME_BEHIND);
		return;
	}
	for (struct timestamp *count = first + 1; count < last; count++)
		if (count->cycles > first->cycles && last->cycles >= count->cycles)
			count->ticks = first->ticks + mul_div(last->ticks - first->ticks,
							      count->cycles - first->cycles,
							      last->cycles - first->cycles);
}

static void take_timestamp(struct etm_builder *builder, const struct etm_packet *packet)
{
	if (builder->span.stream->info.timeless)
		return;
	builder->ticks = packet->value;
	builder->uncounted_cycles = packet->count;
	builder->sync.has_time = builder->sync.has_info;
	if (!is_open(builder))
		return;
	add_timestamp(builder, builder->state != ETM_RUNNING);
	date_cycle_counts(builder);
}

static void take_cycle_count(struct etm_builder *builder, const struct etm_packet *packet)
{
	builder->uncounted_cycles = 0;
	if (!packet->has_count || !is_open(builder))
		return;
	builder->segment->cycles += packet->count;
	add_timestamp(builder, builder->state != ETM_RUNNING);
}

/* Linux keeps the running thread's id in CONTEXTIDR, which a kernel at EL2 has traced as VMID. */
static u32 thread_of(const struct etm_builder *builder)
{
	const u64 by_vmid = TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT;

	return (builder->settings->trcconfigr & by_vmid) == by_vmid ? builder->context.vmid :
								      builder->context.id;
}

/* Records a change of thread. That must start at a trace event, so one is added if necessary. */
static void settle_owner(struct etm_builder *builder)
{
	struct segment *segment = builder->segment;
	struct owner last = segment->owners.count ? *vec_last(&segment->owners) : (struct owner){};
	struct owner owner = builder->usual;

	owner.tid = thread_of(builder) ?: owner.tid;
	if (owner.tid == last.tid && owner.time == last.time)
		return;
	if (builder->state == ETM_RUNNING && !last_target(builder))
		add_control(builder, builder->offset, CONTROL_NOTE);
	owner.trace_event = segment->trace_events.count - (builder->state == ETM_RUNNING);
	*vec_push(&segment->owners) = owner;
}

static void start(struct etm_builder *builder)
{
	end_loss(builder, builder->offset);
	add_control_at(builder, builder->offset,
		       builder->state == ETM_LOST ? CONTROL_RESUME : CONTROL_ENABLE,
		       builder->address);
	builder->state = ETM_RUNNING;
}

/* Uses only the packets since the A-Sync, so the result does not depend on where parsing began. */
static void begin_interval(struct etm_builder *builder)
{
	struct etm_sync sync = builder->sync;
	struct span from_sync = { builder->span.stream, sync.offset, builder->span.end };
	bool is_dated = sync.has_time || etm_sync_time(from_sync, &builder->ticks);

	builder->sync = (struct etm_sync){};
	builder->is_done = sync.offset >= builder->until;
	if (builder->is_done && !is_open(builder))
		return;
	end_loss(builder, sync.has_trace_on ? sync.offset : builder->offset);
	if (is_open(builder) && builder->state != ETM_RUNNING && !sync.has_trace_on)
		start(builder);
	builder->uncounted_cycles *= sync.has_time;
	if (is_dated) {
		add_timestamp(builder, true);
		date_cycle_counts(builder);
	} else {
		builder->last_dated = 0;
	}
	if (!sync.has_trace_on) {
		add_control_at(builder, sync.offset, CONTROL_SYNC, builder->address);
		builder->state = ETM_RUNNING;
		return;
	}
	add_control(builder, sync.offset, CONTROL_SYNC);
	builder->state = ETM_STOPPED;
	if (is_dated && !builder->is_done)
		add_timestamp(builder, true);
}

/* Reports a gap for a P0 element whose address or context is not usable. */
static void drop_element(struct etm_builder *builder)
{
	bool is_aarch32 = builder->has_context && !builder->context.is_aarch64;
	/* If the stream begins in the middle, that gap already covers its first few atoms. */
	bool is_covered = !is_open(builder) && builder->past == ETM_PAST_UNSYNCED &&
			  builder->sync.offset == builder->span.start;

	if (builder->state == ETM_LOST && builder->open_loss)
		return;
	if (is_aarch32)
		add_loss(builder, GAP_AARCH32, NULL);
	else if (is_open(builder))
		add_loss(builder, GAP_DAMAGED, "atoms come without an address to start from");
	else if (!is_covered)
		add_loss(builder, GAP_START_LOST,
			 "atoms come before its first address and context");
}

/* Applies the held packets before a P0 element. Returns whether the element can be decoded. */
static bool settle(struct etm_builder *builder)
{
	const struct etm_sync *sync = &builder->sync;
	bool is_aarch64 = builder->has_context && builder->context.is_aarch64;
	bool begins = sync->has_address && sync->has_context && is_aarch64;

	flush_exception(builder, false);
	if (begins || (is_aarch64 && is_open(builder) &&
		       (builder->state == ETM_RUNNING || builder->has_address))) {
		if (builder->level && builder->level != builder->context.level + 1)
			add_note(builder, "exception level", NOTE_DECIMAL, builder->context.level);
		builder->level = builder->context.level + 1;
		if (!is_open(builder))
			flush_notes(builder);
		settle_owner(builder);
		flush_notes(builder);
		if (begins)
			begin_interval(builder);
		if (builder->state != ETM_RUNNING && !builder->is_done)
			start(builder);
	} else {
		drop_element(builder);
	}
	builder->has_address = builder->sync.has_address = builder->sync.has_trace_on = false;
	return builder->state == ETM_RUNNING && !builder->is_done;
}

static void take_place(struct etm_builder *builder, const struct etm_packet *packet,
		       bool is_present_address)
{
	if (packet->has_context) {
		builder->context = packet->context;
		builder->has_context = true;
		builder->sync.has_context = builder->sync.has_info;
	}
	if (packet->has_address && is_present_address) {
		take_address(builder, packet->address);
		builder->sync.has_address = builder->sync.has_info;
	}
}

/*
 * Like settle(), but after a gap resumes at the address in an exception or
 * source address packet.
 */
static bool settle_at(struct etm_builder *builder, const struct etm_packet *packet)
{
	if (builder->state != ETM_RUNNING && !builder->has_address && packet->has_address)
		take_address(builder, packet->address);
	return settle(builder);
}

static void take_exception(struct etm_builder *builder, const struct etm_packet *packet)
{
	take_place(builder, packet, packet->is_branch_target);
	if (packet->value == ETM_EXCEPTION_RESET || !packet->has_address) {
		add_note(builder, packet->value == ETM_EXCEPTION_RESET ? "reset" : "exception",
			 NOTE_PLAIN, 0);
		stop(builder);
	} else if (settle_at(builder, packet)) {
		builder->exception = *packet;
		builder->state = ETM_IN_EXCEPTION;
	}
}

static void take_sync(struct etm_builder *builder, const struct etm_packet *packet)
{
	struct etm_sync *sync = &builder->sync;

	if (packet->kind == ETM_TRACE_INFO) {
		*sync = (struct etm_sync){ sync->offset, sync->has_async,
					   .has_info = sync->has_async };
		return;
	}
	*sync = (struct etm_sync){ .offset = packet->offset, .has_async = true };
	builder->is_done = packet->offset >= builder->until && !is_open(builder) &&
			   builder->past == ETM_PAST_SYNCED;
}

static void take_p0_element(struct etm_builder *builder, const struct etm_packet *packet)
{
	if (packet->kind == ETM_ATOM) {
		builder->is_settled = settle(builder);
		if (builder->is_settled)
			segment_add_bits(builder->segment, packet->atoms, packet->nr_atoms);
		builder->is_settled &= !builder->sync.has_async;
	} else if (packet->kind == ETM_SOURCE_ADDRESS) {
		if (settle_at(builder, packet))
			add_control_at(builder, packet->offset, CONTROL_BRANCH, packet->address);
	} else {
		if (settle(builder))
			add_loss(builder, GAP_NO_PATH, NULL);
		if (!builder->is_done)
			take_place(builder, packet, true);
	}
}

void etm_build(struct etm_builder *builder, const struct etm_packet *packet)
{
	if (builder->is_done)
		return;
	builder->offset = packet->offset;
	builder->is_settled = false;
	switch (packet->kind) {
	case ETM_ATOM:
	case ETM_SOURCE_ADDRESS:
	case ETM_Q:
		take_p0_element(builder, packet);
		break;
	case ETM_EXCEPTION:
		take_exception(builder, packet);
		break;
	case ETM_ADDRESS:
	case ETM_CONTEXT:
		take_place(builder, packet, true);
		break;
	case ETM_ASYNC:
	case ETM_TRACE_INFO:
		take_sync(builder, packet);
		break;
	case ETM_TRACE_ON:
	case ETM_DISCARD:
		stop(builder);
		builder->sync.has_trace_on = true;
		break;
	case ETM_TIMESTAMP:
		take_timestamp(builder, packet);
		break;
	case ETM_CYCLE_COUNT:
		take_cycle_count(builder, packet);
		break;
	case ETM_EVENT:
		add_note(builder, "event", NOTE_HEX, packet->value);
		break;
	case ETM_INSTRUMENTATION:
		add_note(builder, "instrumentation", NOTE_HEX, packet->value);
		break;
	case ETM_TRANSACTION_START:
		add_note(builder, "transaction start", NOTE_PLAIN, 0);
		break;
	case ETM_TRANSACTION_COMMIT:
		add_note(builder, "transaction commit", NOTE_PLAIN, 0);
		break;
	case ETM_TRANSACTION_FAILURE:
		add_loss(builder, GAP_TRANSACTION, NULL);
		break;
	default:
		break;
	}
}

void etm_build_loss(struct etm_builder *builder, size_t offset, enum gap_cause cause,
		    const char *detail)
{
	if (builder->is_done)
		return;
	builder->offset = offset;
	builder->is_settled = builder->has_context = false;
	add_loss(builder, cause, detail);
	builder->sync = (struct etm_sync){};
}

void etm_builder_finish(struct etm_builder *builder)
{
	if (!builder->is_done) {
		flush_exception(builder, true);
		flush_notes(builder);
		end_loss(builder, builder->span.end);
	}
	if (!builder->is_done || !is_open(builder))
		add_control(builder, builder->span.end, CONTROL_END);
	vec_free(&builder->notes);
}
