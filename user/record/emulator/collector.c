// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/log-writer.h"
#include "record/emulator/thread-trace.h"

#define NO_EVENT U64_MAX

/* The reading end of a slot. */
struct thread {
	struct emulated_thread task;
	const uint64_t *ring;
	u64 tail;
	/* The slot's state as read at the start of this round. */
	u64 head;
	bool dead;
	/* The sequence number of the event at @tail, or NO_EVENT. */
	u64 ticket;
};

struct collector {
	struct channel *channel;
	struct log_writer log_writer;
	struct thread threads[CHANNEL_SLOTS];
	/* The threads with an event to take in this round. */
	VEC(struct thread *) due;
};

struct collector *collector_create(struct channel *channel, struct capture_writer *writer,
				   const struct trace_protocol *protocol, enum timing timing)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	collector->channel = channel;
	collector->log_writer =
		(struct log_writer){ .writer = writer, .protocol = protocol, .timing = timing };
	return collector;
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
	log_writer_add_event(&collector->log_writer, &thread->task, &copy.event);
}

/* Takes the runs up to the thread's next event. */
static void take_runs(struct collector *collector, struct thread *thread)
{
	while (thread->task.trace && thread->tail < thread->head) {
		size_t index = thread->tail % CHANNEL_RING_WORDS;
		size_t count = min(thread->head - thread->tail, CHANNEL_RING_WORDS - index);
		size_t taken = log_writer_add_runs(&collector->log_writer, &thread->task,
						   thread->ring + index, count);

		thread->tail += taken;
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
	log_writer_end_thread(&collector->log_writer, &thread->task, thread->dead);
	*thread = (struct thread){};
}

/* Returns false if nobody uses the slot. */
static bool look_at_slot(struct collector *collector, unsigned int index)
{
	struct channel_slot *slot = &collector->channel->slots[index];
	struct thread *thread = &collector->threads[index];

	if (slot->state != SLOT_LIVE)
		return false;
	thread->task.slot = slot;
	thread->ring = collector->channel->rings[index];
	/* Check for death first: the head of a dead thread can no longer change. */
	thread->dead = !lifeline_is_held(&slot->lifeline);
	thread->head = min((u64)slot->head, thread->tail + CHANNEL_RING_WORDS);
	return true;
}

static void answer_thread(struct collector *collector, struct thread *thread)
{
	struct channel_slot *slot = thread->task.slot;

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
		if (thread->task.slot)

void collector_drain(struct collector *collector)
{
	/* The causes of all events with a lower sequence number are already in the logs. */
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
	capture_flush(collector->log_writer.writer);
	for_each_emulated_thread(thread, collector) {
		if (thread->task.trace)
			thread_trace_flush(thread->task.trace);
	}
	return capture_flush(collector->log_writer.writer);
}

bool collector_finish(struct collector *collector)
{
	unsigned int without_slot = collector->channel->threads_without_slot;
	bool ran_code = collector->log_writer.ran_code;

	for_each_emulated_thread(thread, collector)
		end_thread(collector, thread);
	if (without_slot)
		capture_warn(collector->log_writer.writer,
			     "%u threads were not traced: the emulator follows %d at a time",
			     without_slot, CHANNEL_SLOTS);
	if (collector->channel->left_pid_namespace)
		capture_warn(collector->log_writer.writer,
			     "processes in another PID namespace were not traced");
	log_writer_finish(&collector->log_writer);
	vec_free(&collector->due);
	free(collector);
	return ran_code;
}
