// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/perfetto-packets.h"
#include "tools/export/protobuf.h"

/* Field numbers, from protos/perfetto/trace in Perfetto's source. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_TRACK_DESCRIPTOR = 60,

	INTERNED_EVENT_NAMES = 2,
	INTERNED_ANNOTATION_NAMES = 3,
	INTERNED_ID = 1,
	INTERNED_NAME = 2,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TASK_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	PROCESS_NAME = 6,

	EVENT_ANNOTATIONS = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORIES = 22,
	EVENT_NAME = 23,

	ANNOTATION_NAME_ID = 1,
	ANNOTATION_NUMBER = 3,
	ANNOTATION_TEXT = 6,
};

enum event_type {
	TYPE_SLICE_BEGIN = 1,
	TYPE_SLICE_END = 2,
	TYPE_INSTANT = 3,
};

#define SEQUENCE_ID	       1
#define SEQUENCE_STATE_CLEARED 1

/* A track's UUID is FIRST_TRACK_UUID + its index; a process's is PROCESS_UUID | that index. */
#define SUMMARY_UUID	 1
#define FIRST_TRACK_UUID 2
#define PROCESS_UUID	 BIT(32)

/* Room for all of a packet but its texts. */
#define PACKET_ROOM 256

enum argument {
	ARG_INSTRUCTIONS = 1,
	ARG_CALLS,
	ARG_DROPPED_CALLS,
	ARG_GAPS,
	ARG_TEXT,
	ARG_TIME_UNIT,
	ARG_ALREADY_RUNNING,
	ARG_NO_RETURN_SEEN,
	ARG_ASYNCHRONOUS,
	ARG_SPANS_GAP,
	NR_ARGUMENTS,
};

static const struct {
	const char *name;
	enum slice_flag flag;
} arguments[NR_ARGUMENTS] = {
	[ARG_INSTRUCTIONS] = { .name = "instructions" },
	[ARG_CALLS] = { .name = "calls" },
	[ARG_DROPPED_CALLS] = { .name = "dropped_calls" },
	[ARG_GAPS] = { .name = "gaps" },
	[ARG_TEXT] = { .name = "text" },
	[ARG_TIME_UNIT] = { .name = "time_unit" },
	[ARG_ALREADY_RUNNING] = { "already_running", SLICE_START_UNSEEN },
	[ARG_NO_RETURN_SEEN] = { "no_return_seen", SLICE_END_UNSEEN },
	[ARG_ASYNCHRONOUS] = { "asynchronous", SLICE_ASYNCHRONOUS },
	[ARG_SPANS_GAP] = { "spans_gap", SLICE_SPANS_GAP },
};

/* A packet with one message in it. */
struct draft {
	u8 *bytes;
	u8 *packet;
	u8 *message;
};

static u8 *open_packet(struct draft *draft, u8 *bytes)
{
	draft->bytes = bytes;
	draft->packet = proto_open(bytes, TRACE_PACKET);
	return proto_number(draft->packet, PACKET_SEQUENCE_ID, SEQUENCE_ID);
}

static u8 *open_message(struct draft *draft, u8 *at, u32 field)
{
	draft->message = proto_open(at, field);
	return draft->message;
}

static u8 *open_event(struct draft *draft, u8 *bytes, enum event_type type, u64 uuid, u64 time)
{
	u8 *at = proto_number(open_packet(draft, bytes), PACKET_TIMESTAMP, time);

	at = proto_number(open_message(draft, at, PACKET_TRACK_EVENT), EVENT_TYPE, type);
	return proto_number(at, EVENT_TRACK_UUID, uuid);
}

static u8 *open_track(struct draft *draft, u8 *bytes, u64 uuid)
{
	return proto_number(open_message(draft, open_packet(draft, bytes), PACKET_TRACK_DESCRIPTOR),
			    TRACK_UUID, uuid);
}

static void submit(struct packet_writer *writer, const struct draft *draft, const u8 *at)
{
	size_t size = proto_close(draft->packet, proto_close(draft->message, at)) - draft->bytes;

	writer->size += size;
	if (writer->out)
		fwrite_unlocked(draft->bytes, 1, size, writer->out);
}

static u8 *put_interned(u8 *at, u32 field, u64 id, const char *name)
{
	u8 *entry = proto_open(at, field);

	return proto_close(entry,
			   proto_text(proto_number(entry, INTERNED_ID, id), INTERNED_NAME, name));
}

static u8 *put_number(u8 *at, enum argument argument, u64 value)
{
	u8 *fields = proto_open(at, EVENT_ANNOTATIONS);

	at = proto_number(fields, ANNOTATION_NAME_ID, argument);
	return proto_close(fields, proto_number(at, ANNOTATION_NUMBER, value));
}

static u8 *put_string(u8 *at, enum argument argument, const char *value)
{
	u8 *fields = proto_open(at, EVENT_ANNOTATIONS);

	at = proto_number(fields, ANNOTATION_NAME_ID, argument);
	return proto_close(fields, proto_text(at, ANNOTATION_TEXT, value));
}

void packets_start(struct packet_writer *writer)
{
	struct draft draft;
	u8 bytes[2 * PACKET_ROOM];
	u8 *at = open_packet(&draft, bytes);

	at = proto_number(at, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
	at = open_message(&draft, at, PACKET_INTERNED_DATA);
	for (enum argument i = ARG_INSTRUCTIONS; i < NR_ARGUMENTS; i++)
		at = put_interned(at, INTERNED_ANNOTATION_NAMES, i, arguments[i].name);
	submit(writer, &draft, at);
}

static void write_named_track(struct packet_writer *writer, u64 uuid, const char *name)
{
	__autofree u8 *bytes = xcalloc(PACKET_ROOM + strlen(name), 1);
	struct draft draft;

	submit(writer, &draft, proto_text(open_track(&draft, bytes, uuid), TRACK_NAME, name));
}

void packets_track(struct packet_writer *writer, u32 index, const struct track *track)
{
	const struct thread *thread = track->thread;
	u8 bytes[PACKET_ROOM + MAX_COMM_LENGTH], *fields, *at;
	struct draft draft;

	if (!thread || !thread->pid || !thread->tid) {
		write_named_track(writer, FIRST_TRACK_UUID + index, track->name);
		return;
	}
	if (thread->pid == thread->tid) {
		fields = proto_open(open_track(&draft, bytes, PROCESS_UUID | index), TRACK_PROCESS);
		at = proto_number(fields, TASK_PID, thread->pid);
		submit(writer, &draft,
		       proto_close(fields, proto_text(at, PROCESS_NAME, thread->comm)));
	}
	fields = proto_open(open_track(&draft, bytes, FIRST_TRACK_UUID + index), TRACK_THREAD);
	at = proto_number(proto_number(fields, TASK_PID, thread->pid), THREAD_TID, thread->tid);
	submit(writer, &draft, proto_close(fields, proto_text(at, THREAD_NAME, thread->comm)));
}

static void write_name(struct packet_writer *writer, const struct function *function)
{
	__autofree u8 *bytes = xcalloc(PACKET_ROOM + strlen(function->name), 1);
	struct draft draft;
	u8 *at = open_message(&draft, open_packet(&draft, bytes), PACKET_INTERNED_DATA);

	submit(writer, &draft,
	       put_interned(at, INTERNED_EVENT_NAMES, function->id + 1, function->name));
}

void packets_begin(struct packet_writer *writer, u32 index, u64 time,
		   const struct function *function)
{
	bool *named = vec_slot(&writer->named, function->id);
	u8 bytes[PACKET_ROOM], *at;
	struct draft draft;

	if (!*named)
		write_name(writer, function);
	*named = true;
	at = open_event(&draft, bytes, TYPE_SLICE_BEGIN, FIRST_TRACK_UUID + index, time);
	submit(writer, &draft, proto_number(at, EVENT_NAME_ID, function->id + 1));
}

void packets_end(struct packet_writer *writer, u32 index, const struct slice *slice)
{
	struct draft draft;
	u8 bytes[PACKET_ROOM];
	u8 *at = open_event(&draft, bytes, TYPE_SLICE_END, FIRST_TRACK_UUID + index,
			    slice->time + slice->length.time);

	at = put_number(at, ARG_INSTRUCTIONS, slice->length.instructions);
	if (writer->counts_calls && slice->calls > 1)
		at = put_number(at, ARG_CALLS, slice->calls - 1);
	for (enum argument i = ARG_INSTRUCTIONS; slice->flags && i < NR_ARGUMENTS; i++)
		if (slice->flags & arguments[i].flag)
			at = put_number(at, i, true);
	submit(writer, &draft, at);
}

void packets_mark(struct packet_writer *writer, u32 index, const struct mark *mark)
{
	__autofree u8 *bytes = xcalloc(PACKET_ROOM + strlen(mark->name) + strlen(mark->text), 1);
	struct draft draft;
	u8 *at = open_event(&draft, bytes, TYPE_INSTANT, FIRST_TRACK_UUID + index, mark->time);

	at = proto_text(proto_text(at, EVENT_CATEGORIES, mark->category), EVENT_NAME, mark->name);
	submit(writer, &draft, *mark->text ? put_string(at, ARG_TEXT, mark->text) : at);
}

void packets_summary(struct packet_writer *writer, const struct summary *summary)
{
	__autofree u8 *bytes = xcalloc(PACKET_ROOM + strlen(summary->verdict), 1);
	struct draft draft;
	u8 *at;

	write_named_track(writer, SUMMARY_UUID, "spt");
	at = open_event(&draft, bytes, TYPE_INSTANT, SUMMARY_UUID, summary->time);
	at = proto_text(proto_text(at, EVENT_CATEGORIES, "summary"), EVENT_NAME, summary->verdict);
	at = put_string(at, ARG_TIME_UNIT, summary->unit);
	at = put_number(at, ARG_INSTRUCTIONS, summary->instructions);
	at = put_number(at, ARG_CALLS, summary->calls);
	at = put_number(at, ARG_DROPPED_CALLS, summary->dropped_calls);
	submit(writer, &draft, put_number(at, ARG_GAPS, summary->gaps));
}
