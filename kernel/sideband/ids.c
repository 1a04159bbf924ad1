// SPDX-License-Identifier: GPL-2.0
/*
 * Translates the thread IDs in ftrace's own events, which are those of the first PID namespace, for
 * a trace that was started in another.  The events are read later, often after their thread has
 * ended or the trace has stopped.  So each thread's ID is noted when the thread is created, and
 * kept until the next start.
 */
#include <linux/nospec.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "sideband/sideband.h"

/* Keeps the table from being replaced under a reader.  No probe is attached at that time. */
static DEFINE_MUTEX(table_mutex);
/* Indexed by global ID.  NULL if the trace was started in the first namespace. */
static pid_t *local_ids;

static void replace_table(pid_t *table)
{
	mutex_lock(&table_mutex);
	swap(local_ids, table);
	mutex_unlock(&table_mutex);
	vfree(table);
}

int spt_ids_start(const struct pid_namespace *namespace)
{
	pid_t *table = NULL;

	if (namespace->level) {
		table = vzalloc(array_size(PID_MAX_LIMIT, sizeof(*table)));
		if (!table)
			return -ENOMEM;
	}
	replace_table(table);
	return 0;
}

/* Context: any. */
void spt_ids_note(struct task_struct *task)
{
	if (local_ids)
		WRITE_ONCE(local_ids[task->pid], spt_ids_of(task).tid);
}

/* Notes the threads that existed before the probes were attached. */
void spt_ids_scan(void)
{
	struct task_struct *leader, *thread;

	if (!local_ids)
		return;
	rcu_read_lock();
	for_each_process_thread(leader, thread)
		spt_ids_note(thread);
	rcu_read_unlock();
}

/* See SIMPLE_PT_GET_LOCAL_ID. */
long spt_ids_translate(unsigned long global_id)
{
	long id = global_id;

	if (global_id >= PID_MAX_LIMIT)
		return -EINVAL;
	mutex_lock(&table_mutex);
	if (local_ids)
		id = READ_ONCE(local_ids[array_index_nospec(global_id, PID_MAX_LIMIT)]);
	mutex_unlock(&table_mutex);
	return id;
}

void spt_ids_exit(void)
{
	replace_table(NULL);
}
