// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Each thread has its own time, which counts its instructions. Events are taken in the order of
 * their tickets, and each moves its thread past the latest time that any thread has reached. So
 * a cause comes before its effect, and a mapping lies between the uses of the old and new code.
 */
#include <string.h>

#include "base/table.h"
#include "base/vec.h"
#include "emulator/collector.h"
#include "emulator/mapping.h"
#include "record/jit-code.h"

#define NO_EVENT  U64_MAX
#define NAME_SIZE 16

struct thread {
	struct channel_slot *slot;
	const uint64_t *ring;
	u64 tail;
	/* As this round found them. */
	u64 head;
	bool dead;
	/* Of the event at @tail, or NO_EVENT. */
	u64 ticket;

	pid_t pid, tid;
	char name[NAME_SIZE];
	struct thread_trace *trace;
	bool in_exec;
	/* Why the program that it is about to become will not be traced. */
	char *exec_obstacle;
};

struct collector {
	struct channel *channel;
	struct capture_writer *writer;
	const struct trace_protocol *protocol;
	enum timing timing;
	u64 clock;
	bool ran_code;
	struct jit_collector jit;
	struct thread threads[CHANNEL_SLOTS];
	/* The threads with an event to take in this round. */
	VEC(struct thread *) due;
	/* Counters, by fork ID, by thread ID and by text. */
	struct table fork_reports;
	struct table streams_of_thread;
	struct table warnings;
};

struct collector *collector_create(struct channel *channel, struct capture_writer *writer,
				   const struct trace_protocol *protocol, enum timing timing)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	collector->channel = channel;
	collector->writer = writer;
	collector->protocol = protocol;
	collector->timing = timing;
	return collector;
}

/* Returns how often @key has now been counted. */
static unsigned int count_in(struct table *table, const void *key, size_t size)
{
	void **counter = table_slot(table, key, size);

	if (!*counter)
		*counter = xcalloc(1, sizeof(unsigned int));
	return ++*(unsigned int *)*counter;
}

static __printf(2, 3) void warn_once(struct collector *collector, const char *format, ...)
{
	__autofree char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = xvasprintf(format, arguments);
	va_end(arguments);
	if (count_in(&collector->warnings, text, strlen(text)) == 1)
		capture_warn(collector->writer, "%s", text);
}

static void add_sideband(struct collector *collector, const struct thread *thread,
			 struct sideband_event event)
{
	event.time = event.time ?: ++collector->clock;
	event.pid = event.pid ?: (u64)thread->pid;
	event.tid = event.tid ?: (u64)thread->tid;
	event.comm = thread->name;
	capture_add_event(collector->writer, &event);
}

/* The record must precede all that parent and child do next, so the first to report writes it. */
static void add_fork(struct collector *collector, const struct thread *thread,
		     const struct event *event)
{
	if (count_in(&collector->fork_reports, &event->task.fork_id, sizeof(u32)) > 1)
		return;
	add_sideband(collector, thread,
		     (struct sideband_event){ .kind = SIDEBAND_FORK,
					      .pid = event->task.pid,
					      .tid = event->task.pid,
					      .parent_pid = event->task.parent_pid,
					      .parent_tid = event->task.parent_tid });
}

static void set_name(struct thread *thread, const struct event *event)
{
	snprintf(thread->name, sizeof(thread->name), "%.*s", NAME_SIZE - 1, event->text);
}

static void start_thread(struct collector *collector, struct thread *thread,
			 const struct event *event)
{
	pid_t tid = event->task.tid;
	unsigned int number = count_in(&collector->streams_of_thread, &tid, sizeof(tid));
	__autofree char *file = xasprintf("thread-%d-%u" CAPTURE_STREAM_SUFFIX, tid, number);
	struct stream_info stream = { .file = file, .cpu = -1, .pid = event->task.pid, .tid = tid };

	thread->pid = event->task.pid;
	thread->tid = tid;
	set_name(thread, event);
	thread->trace = collector->protocol->create(collector->writer, &stream, collector->timing);

	if (event->task.origin == ORIGIN_FORK)
		add_fork(collector, thread, event);
	else if (event->task.origin == ORIGIN_EXEC)
		add_sideband(collector, thread, (struct sideband_event){ .kind = SIDEBAND_EXEC });
	else /* Which thread made it is not known. */
		add_sideband(collector, thread,
			     (struct sideband_event){ .kind = SIDEBAND_FORK,
						      .parent_pid = thread->pid,
						      .parent_tid = thread->pid });
}

static void note_anonymous_code(struct collector *collector, const struct thread *thread)
{
	struct sideband_event mapping = { .time = collector->clock + 1,
					  .pid = thread->pid,
					  .tid = thread->tid };

	jit_note_anonymous(&collector->jit, &mapping);
	jit_find_dump(&collector->jit, &mapping);
	if (!jit_has_dump(&collector->jit, thread->pid))
		warn_once(
			collector,
			"%s ran code in anonymous memory, which will show as gaps unless it writes a jitdump",
			thread->name);
}

static const char *store_code(struct collector *collector, const struct thread *thread,
			      const struct host_mapping *mapping)
{
	__autoclose int fd = -1;
	const char *code = NULL;

	if (!mapping->path[0]) {
		note_anonymous_code(collector, thread);
		return NULL;
	}
	fd = host_mapping_open(thread->tid, mapping);
	if (fd >= 0)
		code = capture_store_file(collector->writer, fd);
	if (!code && !capture_flush(collector->writer))
		warn_once(collector, "cannot copy %s: %m; its code will show as gaps",
			  mapping->path);
	return code;
}

/* Returns the addresses that are dealt with. */
/* QEMU keeps it in anonymous memory, where Linux has its vDSO. */
static struct address_range add_trampoline(struct collector *collector, const struct thread *thread,
					   const struct event *event)
{
	const size_t size = sizeof(event->code.trampoline);

	add_sideband(collector, thread,
		     (struct sideband_event){
			     .kind = SIDEBAND_MMAP,
			     .address = event->code.address,
			     .length = size,
			     .path = "[sigreturn]",
			     .code = capture_store_bytes(collector->writer, &event->code.trampoline,
							 size),
		     });
	capture_flush(collector->writer);
	return (struct address_range){ event->code.address, event->code.address + size };
}

static struct address_range add_code(struct collector *collector, const struct thread *thread,
				     const struct event *event)
{
	struct address_range range = event->code.executable;
	u64 shift = event->code.host_offset;
	struct host_mapping mapping;

	if (event->code.trampoline)
		return add_trampoline(collector, thread, event);
	if (host_mapping_find(thread->tid, event->code.address + shift, &mapping)) {
		/* If it was killed while it waited, the code never ran. */
		if (lifeline_is_held(&thread->slot->lifeline))
			warn_once(
				collector,
				"cannot read the memory map of %s: %m; some code will show as gaps",
				thread->name);
		return range;
	}
	range.start = max(range.start, mapping.range.start - shift);
	range.end = min(range.end, mapping.range.end - shift);
	add_sideband(collector, thread,
		     (struct sideband_event){
			     .kind = SIDEBAND_MMAP,
			     .address = range.start,
			     .length = range.end - range.start,
			     .offset = mapping.path[0] ? mapping.offset + range.start + shift -
								 mapping.range.start :
							 0,
			     .path = mapping.path[0] ? mapping.path : "[anon]",
			     .code = store_code(collector, thread, &mapping),
		     });
	/* It is on disk before any trace that needs it. */
	capture_flush(collector->writer);
	return range;
}

static void set_exec(struct thread *thread, bool in_exec, const char *obstacle)
{
	thread->in_exec = in_exec;
	free(thread->exec_obstacle);
	thread->exec_obstacle = *obstacle ? xstrdup(obstacle) : NULL;
}

static void note_time(struct collector *collector, const struct thread *thread)
{
	collector->clock = max(collector->clock, thread->trace->time);
}

/* Threads read the real clock a little before they take their tickets. */
static void relate_clocks(struct collector *collector, u64 monotonic_ns)
{
	struct jit_collector *jit = &collector->jit;

	if (!jit->clock.count || monotonic_ns > vec_last(&jit->clock)->trace)
		*vec_push(&jit->clock) =
			(struct clock_pair){ NULL, monotonic_ns, collector->clock };
}

static void handle_event(struct collector *collector, struct thread *thread,
			 const struct event *event)
{
	if (!thread->trace)
		start_thread(collector, thread, event);

	switch (event->header.type) {
	case EVENT_FORKED:
		add_fork(collector, thread, event);
		break;
	case EVENT_SYSCALL:
		collector->protocol->syscall(thread->trace);
		break;
	case EVENT_SYSCALL_DONE:
		set_exec(thread, false, "");
		break;
	case EVENT_INTERRUPT:
		collector->protocol->interrupt(thread->trace, event->code.address);
		break;
	case EVENT_NEW_CODE:
		collector->ran_code = true;
		thread->slot->known_code = add_code(collector, thread, event);
		break;
	case EVENT_RENAME:
		set_name(thread, event);
		add_sideband(collector, thread, (struct sideband_event){ .kind = SIDEBAND_COMM });
		break;
	case EVENT_EXEC:
		set_exec(thread, true, event->text);
		break;
	default:
		break;
	}
	note_time(collector, thread);
	thread->trace->time = ++collector->clock;
	if ((event->header.type == EVENT_SYSCALL || event->header.type == EVENT_SYSCALL_DONE) &&
	    jit_has_dump(&collector->jit, thread->pid))
		relate_clocks(collector, event->monotonic_ns);
}

static union log_word word_at(const struct thread *thread, u64 position)
{
	return (union log_word){ .raw = thread->ring[position % CHANNEL_RING_WORDS] };
}

static void take_event(struct collector *collector, struct thread *thread)
{
	union {
		uint64_t words[EVENT_MAX_WORDS];
		struct event event;
	} copy = {};
	unsigned int words = word_at(thread, thread->tail).header.words ?: 1;

	for (unsigned int i = 0; i < words; i++)
		copy.words[i] = word_at(thread, thread->tail++).raw;
	copy.event.text[sizeof(copy.event.text) - 1] = '\0';
	handle_event(collector, thread, &copy.event);
}

/* Takes the runs up to the thread's next event. */
static void take_runs(struct collector *collector, struct thread *thread)
{
	while (thread->trace && thread->tail < thread->head) {
		size_t index = thread->tail % CHANNEL_RING_WORDS;
		size_t count = min(thread->head - thread->tail, CHANNEL_RING_WORDS - index);
		size_t taken =
			collector->protocol->add_runs(thread->trace, thread->ring + index, count);

		thread->tail += taken;
		note_time(collector, thread);
		if (taken < count)
			break;
	}
	thread->ticket = thread->tail < thread->head ? word_at(thread, thread->tail).header.ticket :
						       NO_EVENT;
}

static void take_events_before(struct collector *collector, u64 horizon)
{
	while (collector->due.count) {
		struct thread **first = collector->due.items;

		vec_for_each(thread, &collector->due) {
			if ((*thread)->ticket < (*first)->ticket)
				first = thread;
		}
		take_event(collector, *first);
		take_runs(collector, *first);
		if ((*first)->ticket >= horizon) {
			*first = *vec_last(&collector->due);
			collector->due.count--;
		}
	}
}

static void end_thread(struct collector *collector, struct thread *thread)
{
	bool lives_on = thread->in_exec && !thread->exec_obstacle && thread->tid == thread->pid;

	if (thread->exec_obstacle)
		warn_once(collector, "not traced, nor its children: %s", thread->exec_obstacle);
	if (thread->trace) {
		if (thread->dead && !lives_on)
			add_sideband(collector, thread,
				     (struct sideband_event){ .kind = SIDEBAND_EXIT,
							      .time = thread->trace->time + 1 });
		collector->protocol->finish(thread->trace);
	}
	free(thread->exec_obstacle);
	*thread = (struct thread){};
}

/* Returns false if nobody uses the slot. */
static bool look_at_slot(struct collector *collector, unsigned int index)
{
	struct channel_slot *slot = &collector->channel->slots[index];
	struct thread *thread = &collector->threads[index];

	if (slot->state != SLOT_LIVE)
		return false;
	thread->slot = slot;
	thread->ring = collector->channel->rings[index];
	/* In this order: a dead thread's head is final. */
	thread->dead = !lifeline_is_held(&slot->lifeline);
	thread->head = min((u64)slot->head, thread->tail + CHANNEL_RING_WORDS);
	return true;
}

static void answer_thread(struct collector *collector, struct thread *thread)
{
	struct channel_slot *slot = thread->slot;

	if (thread->dead && thread->tail >= thread->head) {
		end_thread(collector, thread);
		slot->state = SLOT_FREE;
	} else if (slot->tail != thread->tail) {
		slot->tail = thread->tail;
		if (atomic_exchange(&slot->waiting, false))
			sem_post(&slot->consumed);
	}
}

static unsigned int slots_used(const struct collector *collector)
{
	return min((unsigned int)collector->channel->slots_used, (unsigned int)CHANNEL_SLOTS);
}

#define for_each_emulated_thread(thread, collector)                           \
	for (struct thread *thread = (collector)->threads;                    \
	     thread < (collector)->threads + slots_used(collector); thread++) \
		if (thread->slot)

void collector_drain(struct collector *collector)
{
	/* Whatever caused an event with an earlier ticket than this is already in some log. */
	u64 horizon = collector->channel->tickets;

	for (unsigned int i = 0; i < slots_used(collector); i++) {
		struct thread *thread = &collector->threads[i];

		if (!look_at_slot(collector, i))
			continue;
		take_runs(collector, thread);
		if (thread->ticket < horizon)
			*vec_push(&collector->due) = thread;
	}
	take_events_before(collector, horizon);
	for_each_emulated_thread(thread, collector)
		answer_thread(collector, thread);
	collector->channel->rounds++;
}

int collector_flush(struct collector *collector)
{
	capture_flush(collector->writer);
	for_each_emulated_thread(thread, collector) {
		if (thread->trace)
			collector->protocol->flush(thread->trace);
	}
	return capture_flush(collector->writer);
}

bool collector_finish(struct collector *collector)
{
	unsigned int without_slot = collector->channel->threads_without_slot;
	bool ran_code = collector->ran_code;

	for_each_emulated_thread(thread, collector)
		end_thread(collector, thread);
	if (without_slot)
		capture_warn(collector->writer,
			     "%u threads were not traced: the emulator follows %d at a time",
			     without_slot, CHANNEL_SLOTS);
	if (collector->channel->left_pid_namespace)
		capture_warn(collector->writer,
			     "processes in another PID namespace were not traced");
	jit_finish(&collector->jit, collector->writer);
	vec_free(&collector->due);
	table_free(&collector->fork_reports, free);
	table_free(&collector->streams_of_thread, free);
	table_free(&collector->warnings, free);
	free(collector);
	return ran_code;
}
