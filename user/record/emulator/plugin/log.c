// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/log.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include "record/emulator/plugin/backend.h"

/* The recorder is woken each time this much was written, so that it works in parallel. */
#define WAKE_WORDS (CHANNEL_RING_WORDS / 4)
#define NAP_MS	   100

struct thread_log {
	uint64_t head;
	/* Up to here there is room, and no need to wake the recorder. */
	uint64_t limit;
	uint64_t *ring;
	struct channel_slot *slot;
	unsigned int code_generation;
};

static __thread struct thread_log self __attribute__((tls_model("initial-exec")));
static struct channel *channel;
/* Counts the mappings that this process has reported. */
static atomic_uint code_generation;
static atomic_bool is_exiting;

static struct channel_slot discard_slot;
static uint64_t discard_ring[CHANNEL_RING_WORDS];

struct channel *log_attach(int channel_id)
{
	struct channel *attached = shmat(channel_id, NULL, 0);

	if ((intptr_t)attached == -1)
		return NULL;
	if (strcmp(attached->version, CHANNEL_VERSION) != 0) {
		errno = EPROTO;
		return NULL;
	}
	channel = attached;
	return channel;
}

bool log_recorder_listens(void)
{
	return channel && lifeline_is_held(&channel->lifeline);
}

static void discard_from_now_on(void)
{
	self.slot = &discard_slot;
	self.ring = discard_ring;
	self.limit = UINT64_MAX;
}

static bool is_discarding(void)
{
	return self.slot == &discard_slot;
}

/* Waits until at most @words are still unread. */
static void wait_for_recorder(uint64_t words)
{
	while (!is_discarding()) {
		/* Set before reading the tail, so that no wakeup from the recorder is lost. */
		self.slot->waiting = true;
		if (self.head - self.slot->tail <= words) {
			self.slot->waiting = false;
			return;
		}
		sem_post(&channel->doorbell);
		if (log_recorder_listens())
			semaphore_nap(&self.slot->consumed, NAP_MS);
		else
			discard_from_now_on();
	}
}

static void make_room(void)
{
	sem_post(&channel->doorbell);
	self.limit = self.head + WAKE_WORDS;
	wait_for_recorder(CHANNEL_RING_WORDS - WAKE_WORDS);
}

static bool claim_free_slot(void)
{
	for (unsigned int i = 0; i < CHANNEL_SLOTS; i++) {
		struct channel_slot *slot = &channel->slots[i];
		unsigned int state = SLOT_FREE;
		unsigned int used = channel->slots_used;

		if (slot->state != SLOT_FREE ||
		    !atomic_compare_exchange_strong(&slot->state, &state, SLOT_CLAIMED))
			continue;
		while (used <= i &&
		       !atomic_compare_exchange_weak(&channel->slots_used, &used, i + 1))
			;
		slot->head = 0;
		slot->tail = 0;
		sem_init(&slot->consumed, true, 0);
		lifeline_hold(&slot->lifeline);
		slot->state = SLOT_LIVE;
		self = (struct thread_log){ .limit = WAKE_WORDS,
					    .ring = channel->rings[i],
					    .slot = slot };
		return true;
	}
	return false;
}

static bool claim_slot(void)
{
	uint64_t first_round;

	if (!log_recorder_listens())
		return false;
	/* The slots of ended threads are freed within one full pass of the recorder over them. */
	first_round = channel->rounds;
	for (bool last_try = false; !claim_free_slot(); usleep(1000)) {
		if (last_try) {
			channel->threads_without_slot++;
			return false;
		}
		last_try = channel->rounds > first_round + 2 || !log_recorder_listens();
	}
	return true;
}

void log_start(struct event *start)
{
	/* In a PID namespace of its own, a process cannot tell the recorder who it is. */
	if (channel && start->task.origin == ORIGIN_FORK && !getppid()) {
		channel->left_pid_namespace = true;
		channel = NULL;
	}
	if (!claim_slot())
		discard_from_now_on();
	self.code_generation = code_generation;
	start->task.pid = getpid();
	start->task.tid = gettid();
	prctl(PR_GET_NAME, start->text);
	log_event(EVENT_START, start);
}

static void start_if_new_thread(void)
{
	if (!self.slot)
		log_start(&(struct event){ .task.origin = ORIGIN_THREAD });
}

static inline void append(uint64_t word)
{
	self.ring[self.head++ % CHANNEL_RING_WORDS] = word;
}

static inline void publish(void)
{
	atomic_store_explicit(&self.slot->head, self.head, memory_order_release);
}

static __attribute__((noinline)) void log_run_slowly(union log_word word)
{
	if (is_exiting)
		return;
	start_if_new_thread();
	/*
	 * Another thread has reported new code, which this one may be about to run. Logging an
	 * interrupt gives this thread a sequence number, which orders its next runs after that
	 * report.
	 */
	if (self.code_generation != code_generation) {
		self.code_generation = code_generation;
		log_event(EVENT_INTERRUPT, &(struct event){ .code.address = word.run.address });
	}
	if (self.head >= self.limit)
		make_room();
	append(word.raw);
	publish();
}

void log_run(unsigned int vcpu, void *word)
{
	if (self.head >= self.limit ||
	    self.code_generation != atomic_load_explicit(&code_generation, memory_order_relaxed)) {
		log_run_slowly((union log_word){ .raw = (uintptr_t)word });
		return;
	}
	append((uintptr_t)word);
	publish();
}

void log_event(enum event_type type, struct event *event)
{
	size_t bytes = event ? offsetof(struct event, text) + strlen(event->text) : 0;
	union log_word first = { .header = { .type = type, .words = bytes / sizeof(first) + 1 } };

	if (is_exiting)
		return;
	start_if_new_thread();
	if (!is_discarding() && self.head + first.header.words > self.limit)
		make_room();
	if (is_discarding())
		return;
	first.header.ticket = channel->tickets++;
	append(first.raw);
	for (unsigned int i = 1; event && i < first.header.words; i++) {
		uint64_t word;

		memcpy(&word, (char *)event + i * sizeof(word), sizeof(word));
		append(word);
	}
	publish();
}

void log_text(enum event_type type, const char *format, ...)
{
	struct event event = { 0 };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(event.text, sizeof(event.text), format, arguments);
	va_end(arguments);
	log_event(type, &event);
}

struct known_code log_new_code(uint64_t address, struct address_range executable, bool may_differ)
{
	struct event event = {
		.code = { .address = address, .executable = executable, .may_differ = may_differ }
	};

	backend->describe_code(&event);
	log_event(EVENT_NEW_CODE, &event);
	self.code_generation = ++code_generation;
	wait_for_recorder(0);
	return is_discarding() ? (struct known_code){ .range = executable } : self.slot->known_code;
}

void log_end_process(void)
{
	is_exiting = true;
	/* This forces every thread into log_run_slowly(), which checks is_exiting. */
	code_generation++;
}

void log_writable_code(uint64_t address)
{
	struct event event = { .code.address = address };

	backend->describe_code(&event);
	log_event(EVENT_WRITABLE_CODE, &event);
	wait_for_recorder(0);
}

void log_changed_page(uint64_t page)
{
	struct event event = { .code.address = page };

	backend->describe_code(&event);
	log_event(EVENT_CHANGED_PAGE, &event);
	self.code_generation = ++code_generation;
	wait_for_recorder(0);
}
