// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "record/module/backlog.h"
#include "record/host/proc.h"

/*
 * Bounds the switches kept for a ring. Each stretch of trace has at most two, and begins with a PSB
 * and a timestamp, which take 24 bytes.
 */
#define MIN_TRACE_PER_SWITCH 12
/* Other events cannot be bounded by the ring's size. This many take about 30 MB. */
#define MAX_EVENTS (128 * KIB)
/* The limit for the events' names and code. */
#define MAX_TEXT_SIZE (32 * MIB)

static struct cpu_backlog *cpu_backlog(struct backlog *backlog, u64 cpu)
{
	while (backlog->cpus.count <= cpu)
		*vec_push(&backlog->cpus) = (struct cpu_backlog){ .horizon = U64_MAX };
	return &backlog->cpus.items[cpu];
}

static void forget_switches(struct cpu_backlog *cpu, size_t count)
{
	cpu->switches.count -= count;
	memmove(cpu->switches.items, cpu->switches.items + count,
		cpu->switches.count * sizeof(*cpu->switches.items));
}

static void add_switch(struct backlog *backlog, const struct sideband_event *event)
{
	struct cpu_backlog *cpu = cpu_backlog(backlog, event->cpu);
	size_t enough = backlog->ring_size / MIN_TRACE_PER_SWITCH;

	*vec_push(&cpu->switches) = (struct task_switch){
		event->time,	  event->pid,
		event->tid,	  event->other_pid,
		event->other_tid, event->preempted,
		event->guest,	  processes_keep_text(&backlog->earlier, event->comm),
	};
	if (cpu->switches.count > 2 * enough)
		forget_switches(cpu, enough);
}

static void add_event(struct backlog *backlog, const struct task_event *event)
{
	struct task_event kept = processes_keep(&backlog->earlier, event);

	kept.sideband.sequence = backlog->sequence++;
	*vec_push(&backlog->events) = kept;
}

static int order_events(const void *left, const void *right)
{
	const struct task_event *a = left, *b = right;

	return compare(a->sideband.time, b->sideband.time) ?:
		       compare(a->sideband.sequence, b->sideband.sequence);
}

/* Moves the oldest @count events into the snapshot. The list must be sorted and not empty. */
static void fold_events(struct backlog *backlog, size_t count)
{
	struct task_event *events = backlog->events.items;

	for (size_t i = 0; i < count; i++)
		processes_apply(&backlog->earlier, &events[i]);
	backlog->events.count -= count;
	memmove(events, events + count, backlog->events.count * sizeof(*events));
}

/*
 * Moves the older half of the events into the snapshot. The rings may still hold trace from their
 * time, so one event is replaced by a SIDEBAND_LOST record.
 */
static void make_room(struct backlog *backlog)
{
	struct task_event *last;

	vec_sort(&backlog->events, order_events);
	fold_events(backlog, backlog->events.count / 2);
	last = backlog->events.items;
	processes_apply(&backlog->earlier, last);
	last->sideband = (struct sideband_event){
		.kind = SIDEBAND_LOST,
		.time = last->sideband.time,
		.cpu = last->sideband.cpu,
	};
}

static void apply_fact(void *processes, const struct task_event *fact)
{
	processes_apply(processes, fact);
}

/* Frees the texts that nothing refers to any more, and the processes that have ended. */
static void compact(struct backlog *backlog)
{
	struct processes old = backlog->earlier, *new = &backlog->earlier;

	*new = (struct processes){};
	processes_describe_all(&old, apply_fact, new);
	vec_for_each(event, &backlog->events)
		*event = processes_keep(new, event);
	vec_for_each(cpu, &backlog->cpus)
		vec_for_each(task, &cpu->switches)
			task->comm = processes_keep_text(new, task->comm);
	processes_free(&old);
	backlog->live_text_size = new->text_size;
}

static void limit_texts(struct backlog *backlog)
{
	if (backlog->earlier.text_size < backlog->live_text_size + MAX_TEXT_SIZE / 2)
		return;
	compact(backlog);
	if (backlog->live_text_size > MAX_TEXT_SIZE && backlog->events.count) {
		make_room(backlog);
		compact(backlog);
	}
}

void backlog_add(void *context, const struct task_event *event)
{
	struct backlog *backlog = context;

	if (event->sideband.time == BEFORE_TRACE)
		processes_apply(&backlog->earlier, event);
	else if (event->sideband.kind == SIDEBAND_SWITCH)
		add_switch(backlog, &event->sideband);
	else
		add_event(backlog, event);

	if (event->sideband.kind == SIDEBAND_LOST)
		backlog->unrepaired_loss = max(backlog->unrepaired_loss, event->sideband.time);
	if (backlog->events.count > MAX_EVENTS)
		make_room(backlog);
	limit_texts(backlog);
}

void backlog_set_horizon(struct backlog *backlog, u64 cpu, u64 time)
{
	cpu_backlog(backlog, cpu)->horizon = time;
}

static void include(struct table *pids, u64 pid)
{
	*table_slot(pids, &pid, sizeof(pid)) = pids;
}

static bool includes(const struct table *pids, u64 pid)
{
	return table_get(pids, &pid, sizeof(pid));
}

struct repair {
	struct backlog *backlog;
	struct table born_since;
};

static void add_as_of_loss(void *context, const struct task_event *fact)
{
	struct repair *repair = context;
	struct task_event event = *fact;

	event.sideband.time = repair->backlog->unrepaired_loss;
	if (!includes(&repair->born_since, event.sideband.pid))
		add_event(repair->backlog, &event);
}

/* Makes up for lost events by reading the state of the surviving processes from /proc. */
static void repair_loss(struct backlog *backlog)
{
	struct repair repair = { .backlog = backlog };

	vec_for_each(event, &backlog->events) {
		const struct sideband_event *what = &event->sideband;

		if (what->time >= backlog->unrepaired_loss &&
		    (what->kind == SIDEBAND_EXEC ||
		     (what->kind == SIDEBAND_FORK && what->pid != what->parent_pid)))
			include(&repair.born_since, what->pid);
	}
	proc_scan(0, add_as_of_loss, &repair);
	table_free(&repair.born_since, NULL);
	backlog->unrepaired_loss = 0;
}

void backlog_trim(struct backlog *backlog)
{
	u64 horizon = U64_MAX;
	size_t count;

	if (backlog->unrepaired_loss)
		repair_loss(backlog);
	vec_for_each(cpu, &backlog->cpus) {
		if (cpu->horizon == U64_MAX)
			continue;
		count = vec_partition_point(&cpu->switches, item, item->time <= cpu->horizon);
		/* Keep the last older switch: it says what was running when the trace begins. */
		if (count)
			forget_switches(cpu, count - 1);
		horizon = min(horizon, cpu->horizon);
	}
	vec_sort(&backlog->events, order_events);
	count = vec_partition_point(&backlog->events, item, item->sideband.time < horizon);
	if (count && horizon != U64_MAX)
		fold_events(backlog, count);
}

static void report_switches(const struct backlog *backlog, const struct cpu_backlog *cpu,
			    task_event_handler *handle, void *context)
{
	struct task_event event = {
		.sideband = { .kind = SIDEBAND_SWITCH, .cpu = cpu - backlog->cpus.items },
	};

	vec_for_each(task, &cpu->switches) {
		event.sideband.time = task->time;
		event.sideband.pid = task->pid;
		event.sideband.tid = task->tid;
		event.sideband.other_pid = task->other_pid;
		event.sideband.other_tid = task->other_tid;
		event.sideband.preempted = task->preempted;
		event.sideband.guest = task->guest;
		event.sideband.comm = task->comm;
		handle(context, &event);
	}
}

/* Finds the processes that ran, and the ancestors whose mappings they may have inherited. */
static void find_needed(const struct backlog *backlog, struct table *pids)
{
	vec_for_each(cpu, &backlog->cpus)
		if (cpu->horizon != U64_MAX)
			vec_for_each(task, &cpu->switches)
				include(pids, task->pid);
	for (size_t i = backlog->events.count; i--;) {
		const struct sideband_event *event = &backlog->events.items[i].sideband;

		if (event->kind == SIDEBAND_FORK && includes(pids, event->pid))
			include(pids, event->parent_pid);
	}
}

void backlog_select(const struct backlog *backlog, task_event_handler *handle, void *context)
{
	struct table needed = {};

	find_needed(backlog, &needed);
	vec_for_each(event, &backlog->events)
		if (!is_of_process(event) || includes(&needed, event->sideband.pid))
			handle(context, event);
	vec_for_each(cpu, &backlog->cpus)
		if (cpu->horizon != U64_MAX)
			report_switches(backlog, cpu, handle, context);
	table_free(&needed, NULL);
}

void backlog_free(struct backlog *backlog)
{
	vec_for_each(cpu, &backlog->cpus)
		vec_free(&cpu->switches);
	vec_free(&backlog->cpus);
	vec_free(&backlog->events);
	processes_free(&backlog->earlier);
}

/* In the text, this record comes before the mmap that it belongs to. */
static const struct record_format identity_format = {
	"file",
	(const struct field_format[]){
		{ "major", FIELD_DECIMAL, true, .offset = offsetof(struct file_identity, major) },
		{ "minor", FIELD_DECIMAL, true, .offset = offsetof(struct file_identity, minor) },
		{ "inode", FIELD_DECIMAL, true, .offset = offsetof(struct file_identity, inode) },
		{ "mtime_ns", FIELD_DECIMAL, true,
		  .offset = offsetof(struct file_identity, mtime_ns) },
		{},
	},
};

static void write_event(void *file, const struct task_event *event)
{
	if (event->sideband.kind == SIDEBAND_MMAP)
		record_write(file, &identity_format, &event->file);
	record_write(file, &sideband_formats[event->sideband.kind], &event->sideband);
}

void backlog_write(const struct backlog *backlog, FILE *file)
{
	processes_describe_all(&backlog->earlier, write_event, file);
	vec_for_each(event, &backlog->events)
		write_event(file, event);
	vec_for_each(cpu, &backlog->cpus)
		report_switches(backlog, cpu, write_event, file);
}

/* Returns NULL, or an allocated error message. */
static char *read_record(struct backlog *backlog, char *line, struct task_event *event)
{
	const char *name = strsep(&line, " ");
	char *fault;

	if (!strcmp(name, identity_format.name))
		return record_parse(line, &identity_format, &event->file);
	for (enum sideband_kind kind = 0; kind < NR_SIDEBAND_KINDS; kind++) {
		if (strcmp(name, sideband_formats[kind].name) != 0)
			continue;
		event->sideband.kind = kind;
		fault = record_parse(line, &sideband_formats[kind], &event->sideband);
		if (!fault && event->sideband.cpu > USHRT_MAX)
			fault = xstrdup("there is no such CPU");
		if (!fault)
			backlog_add(backlog, event);
		*event = (struct task_event){};
		return fault;
	}
	return xasprintf("'%s' is not a record", name);
}

int backlog_read(struct backlog *backlog, const char *path)
{
	struct task_event event = {};
	__autofree char *fault = NULL;
	struct lines lines;

	if (lines_open(&lines, path, AT_FDCWD, path, O_NOFOLLOW))
		return -1;
	for (char *line; !fault && (line = lines_next(&lines));)
		fault = read_record(backlog, line, &event);
	free(lines.text);
	/* The process that wrote the file has already repaired its losses. */
	backlog->unrepaired_loss = 0;
	return fault ? fail("%s:%zu: %s; remove the file", path, lines.number, fault) : 0;
}
