// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "record/software/tracee.h"

static struct tracee **find_link(const struct tracer *tracer, pid_t tid)
{
	struct tracee *const *link = &tracer->tracees[tid % NR_TRACEE_BUCKETS];

	while (*link && (*link)->tid != tid)
		link = &(*link)->next;
	return (struct tracee **)link;
}

struct tracee *tracee_find(const struct tracer *tracer, pid_t tid)
{
	return tid > 0 ? *find_link(tracer, tid) : NULL;
}

struct tracee *tracee_create(struct tracer *tracer, pid_t tid)
{
	struct tracee *tracee = xcalloc(1, sizeof(*tracee));

	tracee->tracer = tracer;
	tracee->tid = tid;
	*find_link(tracer, tid) = tracee;
	tracer->nr_tracees++;
	return tracee;
}

void tracee_free(struct tracee *tracee)
{
	struct tracer *tracer = tracee->tracer;

	tracee_close_log(tracee);
	mm_remove_tracee(tracee);
	*find_link(tracer, tracee->tid) = tracee->next;
	tracer->nr_tracees--;
	tracer->bell->pending |= tracer->postponed;
	tracer->postponed = 0;
	free(tracee);
}

bool tracee_read_name(struct tracee *tracee)
{
	__autofree char *path = xasprintf("/proc/%d/comm", tracee->tid);
	__autofree char *name = read_first_line(path);

	if (!name || !strncmp(name, tracee->comm, COMM_SIZE - 1))
		return false;
	snprintf(tracee->comm, COMM_SIZE, "%s", name);
	return true;
}

u64 tracee_time(const struct tracee *tracee)
{
	return tracee->is_in_cache ? tracee->slot->time : tracee->time;
}

void tracee_add_event(struct tracee *tracee, struct sideband_event event)
{
	event.time = event.time ?: tracee_time(tracee);
	event.pid = tracee->pid;
	event.tid = tracee->tid;
	event.comm = tracee->comm;
	writer_add_event(tracee->tracer->writer, &event);
}

u64 tracee_status(const struct tracee *tracee, const char *name, int column, int base)
{
	__autofree char *path = xasprintf("/proc/%d/status", tracee->tid), *line = NULL;
	__autofclose FILE *file = fopen(path, "re");
	size_t size;

	while (file && getline(&line, &size, file) > 0) {
		char *at = line + strlen(name);
		u64 value;

		if (!has_prefix(line, name))
			continue;
		if (!base)
			return *trim(at);
		do
			value = strtoull(at, &at, base);
		while (column--);
		return value;
	}
	return 0;
}

int tracee_open_log(struct tracee *tracee)
{
	struct tracer *tracer = tracee->tracer;
	struct mm *mm = tracee->mm;
	struct slot *slot;
	int index;

	if (mm->tracees.count > NR_SLOTS)
		return -1;
	/* The slots of threads that have ended come back once their logs are read. */
	while ((index = log_segment_take_slot(mm->segment)) < 0)
		writer_hurry(tracer->writer);
	tracee->slot = slot = slot_at(mm->segment, index);
	tracee->slot_index = index;
	tracee->log_end = 0;
	tracee->is_tracing = false;
	slot->self = mm->base + SLOTS_OFFSET + (u64)index * SLOT_SIZE;
	slot->log = mm->base + (u64)index * LOG_SIZE;
	slot->bell_bit = BIT(tracee->tid % NR_TRACEE_BUCKETS);
	slot->distance = tracer->stamp_distance;
	slot->spins = tracer->spins;
	tracee->log = writer_add_log(tracer->writer, mm->segment, index, tracee->pid, tracee->tid);
	return 0;
}

void tracee_close_log(struct tracee *tracee)
{
	if (!tracee->slot)
		return;
	tracee->time = tracee_time(tracee);
	writer_end_log(tracee->tracer->writer, tracee->log);
	tracee->slot = NULL;
	tracee->is_in_cache = false;
}

static void append(struct tracee *tracee, u8 kind, const u64 *words, size_t count)
{
	size_t size = 1 + count * sizeof(u64);
	u8 *end;

	if (!tracee->slot || tracee->log_end % CHUNK_SIZE + size >= CHUNK_SIZE)
		return;
	end = log_at(tracee->mm->segment, tracee->slot_index) + tracee->log_end;
	*end = kind;
	if (count)
		memcpy(end + 1, words, size - 1);
	tracee->log_end += size;
	tracee->slot->log = tracee->mm->base + (u64)tracee->slot_index * LOG_SIZE + tracee->log_end;
}

void tracee_log_time(struct tracee *tracee, u64 pc)
{
	append(tracee, LOG_TIME, (const u64[]){ pc, tracee->time }, 2);
	tracee->is_tracing = true;
	tracee->logged_pc = pc;
}

void tracee_log_interrupt(struct tracee *tracee)
{
	if (tracee->is_tracing)
		append(tracee, LOG_INTERRUPT, NULL, 0);
	tracee->is_tracing = false;
}

void tracee_log_outcome(struct tracee *tracee, bool is_taken)
{
	append(tracee, is_taken, NULL, 0);
}

void tracee_log_native_start(struct tracee *tracee, u64 pc)
{
	if (tracee->logged_pc != pc || tracee->epoch != tracee->mm->epoch)
		tracee_log_interrupt(tracee);
	tracee->epoch = tracee->mm->epoch;
	tracee->time = max(tracee->time, tracee->epoch) + 1;
	tracee_log_time(tracee, pc);
}

void tracee_log_call(struct tracee *tracee)
{
	const struct system_call *call = &tracee->call;

	append(tracee, LOG_SYSCALL, (const u64[]){ call->number, tracee->time, call->result }, 3);
	tracee->is_tracing = false;
}
