// SPDX-License-Identifier: GPL-2.0
/*
 * Decides which tasks are followed: all, a process and its descendants, one thread, those with a
 * name, or those in a cgroup.  The answer is kept in a bitmap with a bit for each global task ID,
 * so a probe needs no lock and no allocation to ask.  A bit is set or cleared whenever a new task
 * gets its ID.
 * Context: any, except for spt_tasks_start(), spt_tasks_scan() and spt_tasks_stop(), which need
 * process context.
 */
#include <linux/cgroup.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "core/config.h"
#include "sideband/sideband.h"

/* Set before the probes are attached, and freed after the last one has returned. */
static struct {
	const struct spt_setup *setup;
	unsigned long *threads; /* NULL to follow every task */
	/* The processes whose mappings a reader knows, from /proc, their parent or our events. */
	unsigned long *known;
	bool awaiting_exec;
	struct pid_namespace *namespace;
} tasks;

static bool has_flag(u64 flag)
{
	return tasks.setup->config.flags & flag;
}

bool spt_follows(const struct task_struct *task)
{
	return !tasks.threads || test_bit(task->pid, tasks.threads);
}

/* Whether a followed thread could run the code that @task maps. */
bool spt_follows_process(const struct task_struct *task)
{
	return spt_follows(task) || test_bit(task->tgid, tasks.known);
}

/* Whether to record the running task's writes to trace_marker.  This CPU must be armed. */
bool spt_follows_markers(void)
{
	return spt_follows(current) || has_flag(SIMPLE_PT_ALL_MARKERS);
}

/* @task's IDs in the PID namespace that started the trace, or zeroes if it is not visible there. */
struct spt_task_ids spt_ids_of(struct task_struct *task)
{
	/* A reaped task may still run for a moment, and has only its global IDs left. */
	if (!tasks.namespace->level)
		return (struct spt_task_ids){ .pid = task->tgid, .tid = task->pid };
	return (struct spt_task_ids){
		.pid = task_tgid_nr_ns(task, tasks.namespace),
		.tid = task_pid_nr_ns(task, tasks.namespace),
	};
}

/* Whether @task is followed, but a reader does not yet know its process's mappings. */
bool spt_tasks_is_newcomer(const struct task_struct *task)
{
	return tasks.threads && spt_follows(task) && !test_bit(task->tgid, tasks.known);
}

void spt_tasks_set_known(const struct task_struct *task, bool known)
{
	assign_bit(task->tgid, tasks.known, known);
}

static bool is_followed_name(const char *comm)
{
	const char *wanted = tasks.setup->config.comm;

	return has_flag(SIMPLE_PT_BY_COMM) && wanted[0] &&
	       !strncmp(comm, wanted, TASK_COMM_LEN - 1);
}

/* When tracing a cgroup: updates the bit of @task, whose cgroup may have changed. */
void spt_tasks_note_cgroup(struct task_struct *task)
{
	bool is_inside;

	rcu_read_lock();
	/* If the task moves meanwhile, we may overwrite that move's bit, so check again. */
	do {
		is_inside = task_under_cgroup_hierarchy(task, tasks.setup->cgroup);
		assign_bit(task->pid, tasks.threads, is_inside);
		/* Write the bit before reading the cgroup again. */
		smp_mb();
	} while (is_inside != task_under_cgroup_hierarchy(task, tasks.setup->cgroup));
	rcu_read_unlock();
}

static bool is_followed_from_birth(struct task_struct *task, bool is_thread)
{
	if (tasks.setup->thread)
		return false;
	/* spt_tasks_scan() may not have set the parent's bit yet. */
	if (task_tgid(task) == tasks.setup->process && !READ_ONCE(tasks.awaiting_exec))
		return true;
	if (is_followed_name(task->comm))
		return true;
	return spt_follows(current) && (is_thread || !has_flag(SIMPLE_PT_NO_CHILDREN));
}

/* The running task has created @task, which has yet to run. */
void spt_tasks_note_birth(struct task_struct *task, bool is_thread)
{
	spt_ids_note(task);
	if (!tasks.threads)
		return;
	if (tasks.setup->cgroup)
		spt_tasks_note_cgroup(task);
	else
		assign_bit(task->pid, tasks.threads, is_followed_from_birth(task, is_thread));
	if (!is_thread)
		spt_tasks_set_known(task,
				    spt_follows(task) && test_bit(current->tgid, tasks.known));
}

/* After an exec @task is alone in its process, has the ID of its leader, and has mapped nothing. */
static void note_exec(struct task_struct *task, const char *comm)
{
	const struct spt_setup *setup = tasks.setup;

	if (setup->cgroup) {
		spt_tasks_note_cgroup(task);
	} else if (setup->thread) {
		assign_bit(task->pid, tasks.threads, task == setup->thread);
	} else if (has_flag(SIMPLE_PT_BY_COMM)) {
		assign_bit(task->pid, tasks.threads, is_followed_name(comm));
	} else if (task_tgid(task) == setup->process) {
		set_bit(task->pid, tasks.threads);
		WRITE_ONCE(tasks.awaiting_exec, false);
	}
	spt_tasks_set_known(task, spt_follows(task));
}

/* @task is about to be called @comm. */
void spt_tasks_note_name(struct task_struct *task, const char *comm, bool is_exec)
{
	if (tasks.threads && is_exec)
		note_exec(task, comm);
	else if (is_followed_name(comm))
		set_bit(task->pid, tasks.threads);
}

/* Returns whether the process still exists. */
static bool scan_process(void)
{
	struct task_struct *leader = pid_task(tasks.setup->process, PIDTYPE_TGID), *thread;

	if (!leader || READ_ONCE(tasks.awaiting_exec))
		return leader;
	spt_tasks_set_known(leader, true);
	for_each_thread(leader, thread) {
		if (!tasks.setup->thread || thread == tasks.setup->thread)
			set_bit(thread->pid, tasks.threads);
	}
	return true;
}

static void scan_thread(struct task_struct *thread)
{
	if (tasks.setup->cgroup) {
		spt_tasks_note_cgroup(thread);
	} else {
		task_lock(thread);
		spt_tasks_note_name(thread, thread->comm, false);
		task_unlock(thread);
	}
	if (spt_follows(thread))
		spt_tasks_set_known(thread, true);
}

/*
 * Sets the bits of the tasks that existed before the probes were attached.  A reader gets their
 * mappings from /proc.  Returns false if the process to be followed has ended.
 */
bool spt_tasks_scan(void)
{
	struct task_struct *leader, *thread;
	bool exists = true;

	spt_ids_scan();
	rcu_read_lock();
	if (tasks.setup->process) {
		exists = scan_process();
	} else if (tasks.threads) {
		for_each_process_thread(leader, thread)
			scan_thread(thread);
	}
	rcu_read_unlock();
	return exists;
}

/* @setup stays valid until spt_tasks_stop(), which must follow even if this fails. */
int spt_tasks_start(const struct spt_setup *setup)
{
	tasks.setup = setup;
	tasks.awaiting_exec = has_flag(SIMPLE_PT_FROM_EXEC);
	tasks.namespace = get_pid_ns(task_active_pid_ns(current));
	tasks.threads = NULL;
	tasks.known = NULL;
	if (spt_ids_start(tasks.namespace))
		return -ENOMEM;
	if (!setup->process && !setup->cgroup && !has_flag(SIMPLE_PT_BY_COMM))
		return 0;
	tasks.threads = kvzalloc(BITS_TO_BYTES(PID_MAX_LIMIT), GFP_KERNEL);
	tasks.known = kvzalloc(BITS_TO_BYTES(PID_MAX_LIMIT), GFP_KERNEL);
	return tasks.threads && tasks.known ? 0 : -ENOMEM;
}

void spt_tasks_stop(void)
{
	kvfree(tasks.known);
	kvfree(tasks.threads);
	put_pid_ns(tasks.namespace);
}
