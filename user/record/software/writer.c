// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/host/clock.h"
#include "record/recorder/recording.h"
#include "record/software/futex.h"
#include "record/software/ring.h"
#include "record/software/writer.h"

/* The longest that a quiet thread's log lies unread, and that trace is kept from the disk. */
#define NAP_US	 10000
#define FLUSH_MS 100
#define HURRY_US 200
/* Large writes cost the kernel less for each byte. */
#define WRITE_SIZE (512 * KIB)
/* A ring takes a thread's packets in blocks of this size, or of this share of a small ring. */
#define BLOCK_SIZE (64 * KIB)
#define RING_SHARE 16

struct thread_log {
	struct log_segment *segment;
	int index;
	struct stream_name name;
	u32 head; /* as far as it is to be read in this round */
	u32 tail; /* the program could change the slot's copy */
	bool is_listed;
	bool is_ignored; /* it is damaged, or the capture is full */
	struct ring_stream *in_ring;
	struct packer packer;
};

enum job_kind {
	JOB_EVENT,
	JOB_WARNING,
	JOB_ADD_LOG,
	JOB_END_LOG,
	JOB_ADD_HISTORY,
	JOB_END_HISTORY,
	JOB_SIGNAL,
	JOB_CRASH,
	JOB_FINISH,
};

struct job {
	enum job_kind kind;
	void *object;
};

struct writer {
	const struct record_request *request;
	struct bell *bell;
	u64 clock_hz;
	pthread_t thread;
	pthread_mutex_t lock; /* for the queue */
	VEC(struct job) queue;
	_Atomic bool is_done;

	/* The rest is the thread's own. */
	struct capture_writer *capture; /* NULL with triggers */
	struct size_limit limit;
	struct trace_ring ring; /* has no limit unless it is used */
	VEC(struct thread_log *) logs;
	bool is_finished;
	struct table streams_by_tid; /* how many each has had */
	struct table warnings_by_text;
	VEC(char *) warnings;
	u64 last_number; /* these three are about the captures of triggers */
	u64 nr_captures;
	bool has_failed;
};

static void queue_job(struct writer *writer, enum job_kind kind, void *object)
{
	pthread_mutex_lock(&writer->lock);
	*vec_push(&writer->queue) = (struct job){ kind, object };
	pthread_mutex_unlock(&writer->lock);
}

static void take_warning(struct writer *writer, char *text)
{
	void **seen = table_slot(&writer->warnings_by_text, text, strlen(text));

	if (*seen) {
		free(text);
		return;
	}
	*seen = *vec_push(&writer->warnings) = text;
	if (writer->capture)
		capture_warn(writer->capture, "%s", text);
	else
		notice("warning: %s", text);
}

/* A ring's blocks begin at sync points, so what follows the latest stays with the packer. */
static void move_to_ring(struct writer *writer, struct thread_log *log)
{
	struct packer *packer = &log->packer;
	struct packed_trace *output = &packer->output, block = *output;

	block.packets.count = packer->sync_packets;
	block.events.count = packer->sync_events;
	trace_ring_append(&writer->ring, log->in_ring, &block);
	output->packets.count -= block.packets.count;
	output->events.count -= block.events.count;
	memmove(output->packets.items, output->packets.items + block.packets.count,
		output->packets.count);
	if (block.events.count)
		memmove(output->events.items, output->events.items + block.events.count,
			output->events.count);
	packer->sync_packets = packer->sync_events = 0;
}

static void move_to_capture(struct writer *writer, struct thread_log *log)
{
	struct packed_trace *output = &log->packer.output;

	if (!output->packets.count)
		return;
	if (!log->is_listed)
		store_stream(writer->capture, &log->name, 0);
	log->is_listed = true;
	/* Write the sideband first, so that a partial capture decodes. */
	capture_flush(writer->capture);
	store_trace(writer->capture, &log->name, output);
	output->packets.count = output->events.count = 0;
}

static void hand_on_block(struct writer *writer, struct thread_log *log)
{
	const struct packed_trace *output = &log->packer.output;
	size_t size = output->packets.count + output->events.count;

	if (!log->in_ring && size >= WRITE_SIZE)
		move_to_capture(writer, log);
	else if (log->in_ring && size >= min(BLOCK_SIZE, writer->ring.limit / RING_SHARE))
		move_to_ring(writer, log);
}

static void give_room(struct thread_log *log)
{
	struct slot *slot = slot_at(log->segment, log->index);

	slot->tail = log->tail;
	if (slot->needs_room && atomic_exchange(&slot->needs_room, 0))
		futex_wake(&slot->tail);
}

static u32 head_of(const struct thread_log *log)
{
	return slot_at(log->segment, log->index)->log % LOG_SIZE;
}

/* Returns true if it has stopped early, at the hit of a trigger. */
static bool pack_log(struct writer *writer, struct thread_log *log)
{
	u32 head = log->head;
	const u8 *start = log_at(log->segment, log->index);

	while (log->tail != head && !log->is_ignored) {
		u32 chunk_end = log->tail / CHUNK_SIZE * CHUNK_SIZE + CHUNK_SIZE;
		bool is_last = head > log->tail && head < chunk_end;
		const u8 *at = start + log->tail;
		enum packer_status status =
			packer_run(&log->packer, &at, start + (is_last ? head : chunk_end));

		log->tail = at - start;
		hand_on_block(writer, log);
		if (status == PACKER_HIT)
			return true;
		if (status == PACKER_CHUNK_END && !is_last) {
			log->tail = chunk_end % LOG_SIZE;
			give_room(log);
		} else if (status != PACKER_MORE && (status != PACKER_DONE || !is_last)) {
			log->is_ignored = true;
			take_warning(
				writer,
				xasprintf(
					"thread %d has overwritten its log, so its trace ends there",
					log->name.tid));
		}
	}
	if (log->is_ignored) {
		log->tail = head;
		give_room(log);
	}
	return false;
}

static void save_ring(struct writer *writer, struct capture_writer *capture)
{
	vec_for_each(log, &writer->logs) {
		struct packed_trace ended;

		packer_cut(&(*log)->packer, &ended);
		trace_ring_append(&writer->ring, (*log)->in_ring, &ended);
		packed_trace_free(&ended);
	}
	trace_ring_save(&writer->ring, capture);
}

static void take_hit(struct writer *writer, const char *cause)
{
	const struct record_request *request = writer->request;
	struct capture_writer *capture;
	__autofree char *path = NULL;

	if (writer->is_done)
		return;
	path = numbered_path(request->output, &writer->last_number);
	capture = store_create(request, path, writer->clock_hz);
	if (capture) {
		vec_for_each(text, &writer->warnings)
			capture_add_warning(capture, *text);
		save_ring(writer, capture);
	}
	if (!capture || capture_commit(capture)) {
		writer->has_failed = true;
		writer->is_done = true;
		return;
	}
	notice("after %s, saved %s", cause, path);
	writer->is_done = ++writer->nr_captures == request->max_captures;
}

static void take_function_hit(struct writer *writer, const struct packer *packer)
{
	const struct trace_options *options = &writer->request->options;
	const char *name = options->triggers[packer->hit.trigger % options->nr_triggers].name;
	u64 us = mul_div(packer->time - packer->hit.began, 1000000, writer->clock_hz);
	__autofree char *cause = options->slower_than_ns ?
					 xasprintf("a call of %s that took %llu us", name, us) :
					 xasprintf("a call of %s", name);

	take_hit(writer, cause);
}

static void read_log(struct writer *writer, struct thread_log *log)
{
	while (pack_log(writer, log))
		if (!writer->capture)
			take_function_hit(writer, &log->packer);
}

static void read_logs(struct writer *writer)
{
	vec_for_each(log, &writer->logs)
		read_log(writer, *log);
}

static void add_log(struct writer *writer, struct thread_log *log)
{
	void **count = table_slot(&writer->streams_by_tid, &log->name.tid, sizeof(pid_t));

	*count = (void *)((size_t)*count + 1);
	log->name.number = (size_t)*count;
	log->is_ignored = writer->limit.is_reached;
	if (writer->ring.limit)
		log->in_ring = trace_ring_open(&writer->ring, &log->name);
	*vec_push(&writer->logs) = log;
}

static void end_log(struct writer *writer, struct thread_log *log)
{
	log->head = head_of(log);
	read_log(writer, log);
	log_segment_return_slot(log->segment, log->index);
	if (!log->is_ignored)
		packer_end(&log->packer);
	if (log->in_ring) {
		trace_ring_append(&writer->ring, log->in_ring, &log->packer.output);
		trace_ring_close(&writer->ring, log->in_ring);
	} else {
		move_to_capture(writer, log);
	}
	vec_for_each(other, &writer->logs)
		if (*other == log)
			*other = writer->logs.items[--writer->logs.count];
	packed_trace_free(&log->packer.output);
	free(log);
}

static void take_event(struct writer *writer, struct kept_event *event)
{
	if (writer->ring.limit) {
		trace_ring_add_event(&writer->ring, event);
	} else {
		if (!writer->limit.is_reached)
			store_event(writer->capture, event);
		kept_event_free(event);
	}
	free(event);
}

static void do_job(struct writer *writer, const struct job *job)
{
	switch (job->kind) {
	case JOB_EVENT:
		take_event(writer, job->object);
		break;
	case JOB_WARNING:
		take_warning(writer, job->object);
		break;
	case JOB_ADD_LOG:
		add_log(writer, job->object);
		break;
	case JOB_END_LOG:
		end_log(writer, job->object);
		break;
	case JOB_ADD_HISTORY:
		trace_ring_add_history(&writer->ring, job->object);
		break;
	case JOB_END_HISTORY:
		store_history(writer->capture, job->object);
		jit_history_free(job->object);
		break;
	case JOB_SIGNAL:
	case JOB_CRASH:
		read_logs(writer);
		take_hit(writer, job->kind == JOB_SIGNAL ? "SIGUSR2" : "a crash");
		break;
	case JOB_FINISH:
		writer->is_finished = true;
	}
}

static void do_jobs(struct writer *writer)
{
	typeof(writer->queue) jobs = {};

	pthread_mutex_lock(&writer->lock);
	swap(jobs, writer->queue);
	pthread_mutex_unlock(&writer->lock);
	vec_for_each(job, &jobs)
		do_job(writer, job);
	vec_free(&jobs);
}

/*
 * The mappings that a stretch of log needs were queued before it was logged. So the logs are read
 * only as far as they went before the queue was emptied. Returns whether any has much more.
 */
static bool work(struct writer *writer)
{
	bool is_behind = false;

	vec_for_each(log, &writer->logs)
		(*log)->head = head_of(*log);
	do_jobs(writer);
	vec_for_each(log, &writer->logs) {
		read_log(writer, *log);
		is_behind |= (head_of(*log) - (*log)->tail) % LOG_SIZE >= CHUNK_SIZE;
	}
	return is_behind;
}

/*
 * Ends the streams if the capture is full or has failed. The threads keep logging until the tracer
 * detaches, and that is ignored.
 */
static void check_capture(struct writer *writer)
{
	if (writer->is_done ||
	    (!capture_flush(writer->capture) && !size_limit_check(&writer->limit, writer->capture)))
		return;
	vec_for_each(log, &writer->logs) {
		if (!(*log)->is_ignored)
			packer_end(&(*log)->packer);
		(*log)->is_ignored = true;
	}
	writer->is_done = true;
	futex_rouse(&writer->bell->tracer_sleeps);
}

static void *run(void *context)
{
	struct writer *writer = context;
	_Atomic u32 *sleeps = &writer->bell->writer_sleeps;
	u64 flushed_at = monotonic_ms();

	while (!writer->is_finished) {
		/*
		 * Set before working: whoever adds work after this clears it, and so prevents the
		 * sleep.
		 */
		*sleeps = true;
		if (!work(writer) && !writer->is_finished)
			futex_nap(sleeps, NAP_US);
		if (writer->ring.limit || writer->is_finished)
			continue;
		check_capture(writer);
		if (monotonic_ms() - flushed_at < FLUSH_MS)
			continue;
		vec_for_each(log, &writer->logs)
			move_to_capture(writer, *log);
		flushed_at = monotonic_ms();
	}
	return NULL;
}

/* Report an unwritable output now, and not when a rare trigger finally fires. */
static int try_numbered_capture(struct writer *writer)
{
	u64 number = 0;
	__autofree char *path = numbered_path(writer->request->output, &number);
	struct capture_writer *trial = store_create(writer->request, path, writer->clock_hz);

	if (!trial)
		return -1;
	capture_discard(trial);
	return 0;
}

struct writer *writer_start(const struct record_request *request, struct bell *bell, u64 clock_hz)
{
	const struct trace_options *options = &request->options;
	struct writer *writer = xcalloc(1, sizeof(*writer));

	*writer = (struct writer){ request, bell, clock_hz, .lock = PTHREAD_MUTEX_INITIALIZER };
	writer->limit.max_size = request->max_size;
	if (!options->stream)
		writer->ring.limit = options->buffer_size ?: default_ring_size(1, U64_MAX, false);
	if (!options->nr_triggers)
		writer->capture = store_create(request, request->output, clock_hz);
	if (options->nr_triggers ? !try_numbered_capture(writer) : !!writer->capture) {
		errno = pthread_create(&writer->thread, NULL, run, writer);
		if (!errno)
			return writer;
		notice("error: cannot start a thread: %m; check 'ulimit -u'");
	}
	if (writer->capture)
		capture_discard(writer->capture);
	free(writer);
	return NULL;
}

static int end_capture(struct writer *writer, enum writer_ending ending)
{
	if (ending == WRITER_DISCARD) {
		capture_discard(writer->capture);
		return 0;
	}
	if (writer->ring.limit)
		save_ring(writer, writer->capture);
	if (ending == WRITER_COMMIT)
		return capture_commit(writer->capture);
	capture_flush(writer->capture);
	capture_abandon(writer->capture);
	return -1;
}

int writer_finish(struct writer *writer, enum writer_ending ending)
{
	u64 count;
	int error;

	queue_job(writer, JOB_FINISH, NULL);
	futex_rouse(&writer->bell->writer_sleeps);
	pthread_join(writer->thread, NULL);
	count = writer->nr_captures;
	error = writer->capture ? end_capture(writer, ending) : -writer->has_failed;
	if (!writer->capture && !error && ending == WRITER_COMMIT)
		notice("%llu capture%s saved%s", count, plural(count),
		       writer->is_done ? "; --max-captures allows no more" :
		       count	       ? "" :
					 ": no trigger fired");
	trace_ring_free(&writer->ring);
	table_free(&writer->streams_by_tid, NULL);
	table_free(&writer->warnings_by_text, free);
	vec_free(&writer->warnings);
	vec_free(&writer->logs);
	free(writer);
	return error;
}

bool writer_is_done(const struct writer *writer)
{
	return writer->is_done;
}

void writer_hurry(struct writer *writer)
{
	futex_rouse(&writer->bell->writer_sleeps);
	usleep(HURRY_US);
}

void writer_add_event(struct writer *writer, const struct sideband_event *event)
{
	writer_add_mapping(writer, event, -1, false);
}

void writer_add_mapping(struct writer *writer, const struct sideband_event *event, int fd,
			bool is_vdso)
{
	struct kept_event kept = { *event, fd, is_vdso };

	kept.sideband.comm = event->comm ? xstrdup(event->comm) : NULL;
	kept.sideband.path = event->path ? xstrdup(event->path) : NULL;
	queue_job(writer, JOB_EVENT, xmemdup(&kept, sizeof(kept), sizeof(kept)));
}

void writer_warn(struct writer *writer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	queue_job(writer, JOB_WARNING, xvasprintf(format, arguments));
	va_end(arguments);
}

struct thread_log *writer_add_log(struct writer *writer, struct log_segment *segment, int index,
				  pid_t pid, pid_t tid)
{
	struct thread_log *log = xcalloc(1, sizeof(*log));

	log->segment = segment;
	log->index = index;
	log->name = (struct stream_name){ .pid = pid, .tid = tid };
	log->packer.tid = tid;
	log->packer.slower_than =
		mul_div(writer->request->options.slower_than_ns, writer->clock_hz, NSEC_PER_SEC);
	queue_job(writer, JOB_ADD_LOG, log);
	return log;
}

void writer_end_log(struct writer *writer, struct thread_log *log)
{
	queue_job(writer, JOB_END_LOG, log);
}

/* A ring needs the history each time it is saved. A stream needs it only at the end. */
struct jit_history *writer_add_history(struct writer *writer, pid_t pid, const char *comm)
{
	struct jit_history *history = jit_history_create(pid, comm);

	if (writer->ring.limit)
		queue_job(writer, JOB_ADD_HISTORY, history);
	return history;
}

void writer_end_history(struct writer *writer, struct jit_history *history)
{
	jit_history_find_map(history);
	if (!writer->ring.limit)
		queue_job(writer, JOB_END_HISTORY, history);
}

void writer_add_signal(struct writer *writer)
{
	queue_job(writer, JOB_SIGNAL, NULL);
}

void writer_add_crash(struct writer *writer)
{
	const struct trace_options *options = &writer->request->options;

	for (size_t i = 0; i < options->nr_triggers; i++) {
		if (options->triggers[i].kind == TRIGGER_CRASH) {
			queue_job(writer, JOB_CRASH, NULL);
			return;
		}
	}
}
