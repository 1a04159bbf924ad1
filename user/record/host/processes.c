// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/vec.h"
#include "record/host/processes.h"

struct process {
	/* A comm event for each thread, and the mmap events that still matter, oldest first. */
	VEC(struct task_event) facts;
};

static struct bytes keep_bytes(struct processes *processes, struct bytes bytes)
{
	void **kept;

	if (!bytes.size)
		return (struct bytes){};
	kept = table_slot(&processes->texts, bytes.data, bytes.size);
	if (!*kept) {
		*kept = xmemdup(bytes.data, bytes.size, bytes.size);
		processes->text_size += bytes.size + sizeof(struct table_entry);
	}
	return (struct bytes){ *kept, bytes.size };
}

const char *processes_keep_text(struct processes *processes, const char *text)
{
	struct bytes bytes = { (const u8 *)text, text ? strlen(text) + 1 : 0 };

	return (const char *)keep_bytes(processes, bytes).data;
}

struct task_event processes_keep(struct processes *processes, const struct task_event *event)
{
	struct task_event copy = *event;
	struct sideband_event *what = &copy.sideband;

	what->comm = processes_keep_text(processes, what->comm);
	what->path = processes_keep_text(processes, what->path);
	what->name = processes_keep_text(processes, what->name);
	what->build_id = processes_keep_text(processes, what->build_id);
	what->old_bytes = keep_bytes(processes, what->old_bytes);
	what->new_bytes = keep_bytes(processes, what->new_bytes);
	return copy;
}

static struct process *process_of(struct processes *processes, u64 pid)
{
	return table_record(&processes->by_pid, &pid, sizeof(pid), sizeof(struct process));
}

static bool supersedes(const struct sideband_event *event, const struct sideband_event *fact)
{
	if (event->kind != SIDEBAND_MMAP)
		return fact->kind == SIDEBAND_COMM && fact->tid == event->tid;
	return fact->kind == SIDEBAND_MMAP && event->address <= fact->address &&
	       fact->address + fact->length <= event->address + event->length;
}

static void add_fact(struct process *process, struct task_event fact)
{
	fact.sideband.time = BEFORE_TRACE;
	if (fact.sideband.kind != SIDEBAND_MMAP)
		fact.sideband.kind = SIDEBAND_COMM;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&process->facts) = fact;
}

static void inherit_mappings(struct process *child, const struct process *parent, u64 pid)
{
	vec_for_each(fact, &parent->facts) {
		struct task_event mapping = *fact;

		mapping.sideband.pid = mapping.sideband.tid = pid;
		if (mapping.sideband.kind == SIDEBAND_MMAP)
			add_fact(child, mapping);
	}
}

static bool has_threads(const struct process *process)
{
	vec_for_each(fact, &process->facts)
		if (fact->sideband.kind == SIDEBAND_COMM)
			return true;
	return false;
}

void processes_apply(struct processes *processes, const struct task_event *event)
{
	const struct sideband_event *what = &event->sideband;
	bool is_new_process = what->kind == SIDEBAND_FORK && what->pid != what->parent_pid;
	struct process *process;

	if (!is_of_process(event))
		return;
	process = process_of(processes, what->pid);
	if (is_new_process || what->kind == SIDEBAND_EXEC)
		process->facts.count = 0;
	if (is_new_process)
		inherit_mappings(process, process_of(processes, what->parent_pid), what->pid);
	vec_keep_if(&process->facts, fact, !supersedes(what, &fact->sideband));
	if (what->kind != SIDEBAND_EXIT)
		add_fact(process, processes_keep(processes, event));
	else if (!has_threads(process))
		vec_free(&process->facts);
}

static void describe(const struct process *process, task_event_handler *handle, void *context)
{
	if (process)
		vec_for_each(fact, &process->facts)
			handle(context, fact);
}

void processes_describe(const struct processes *processes, u64 pid, task_event_handler *handle,
			void *context)
{
	describe(table_get(&processes->by_pid, &pid, sizeof(pid)), handle, context);
}

void processes_describe_all(const struct processes *processes, task_event_handler *handle,
			    void *context)
{
	table_for_each(process, &processes->by_pid)
		describe(process->value, handle, context);
}

void processes_free(struct processes *processes)
{
	table_free(&processes->by_pid, vec_destroy);
	table_free(&processes->texts, free);
}
