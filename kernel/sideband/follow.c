// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the trace on while a followed task runs, and reports what such tasks do as ftrace events.
 *
 * A decoder matches events to the trace by time, but a trace has few timestamps.  So an event that
 * changes how later trace is decoded, such as a context switch, is written with the trace disabled.
 * Enabling the trace again writes a timestamp, which is later than the event and earlier than any
 * branch that depends on it.
 *
 * The on_*() functions are probes.  They are attached only while a trace runs, and run with
 * preemption off.
 */
#include <linux/sched/signal.h>
#include <linux/smp.h>
#ifdef CONFIG_CGROUPS
#include <trace/events/cgroup.h>
#endif
#include <trace/events/sched.h>
#include <trace/events/task.h>

#include "core/config.h"
#include "core/cpu.h"
#include "core/hook.h"
#include "sideband/ranges.h"
#include "sideband/sideband.h"

#define CREATE_TRACE_POINTS
#include "sideband/events.h"

static bool rearming;
/* The running task is followed, but its trace is off; see guests.c. */
static DEFINE_PER_CPU(bool, in_guest);

/* Whether this CPU last switched to a followed task.  Context: interrupts off. */
static bool is_following(void)
{
	return spt_cpu_is_selected() || this_cpu_read(in_guest);
}

/* @previous may be NULL. */
static void report_switch(struct task_struct *previous, struct task_struct *next, bool preempted)
{
	struct spt_switch change = { .other_comm = "", .preempted = preempted };
	struct task_struct *other = NULL;

	if (spt_follows(next))
		change.task = spt_ids_of(next);
	/* No other event gives the name of an untraced task, or of the idle task. */
	if (!change.task.tid)
		other = next;
	else if (previous && !spt_follows(previous))
		other = previous;
	if (other) {
		change.other = spt_ids_of(other);
		change.other_comm = other->comm;
	}
	trace_spt_switch(&change);
}

/* During a long freeze, switches would push those of the frozen trace out of ftrace's buffer. */
static bool reports_switches(void)
{
	return trace_spt_switch_enabled() && (READ_ONCE(rearming) || !spt_cpu_awaits_rearming());
}

/*
 * Turns this CPU's trace on or off for @task, and reports the switch.  @previous is NULL unless
 * this is a real context switch.
 * Context: interrupts off.
 */
static void switch_to_task(struct task_struct *previous, struct task_struct *task,
			   bool was_following, bool preempted)
{
	bool following = spt_follows(task);

	this_cpu_write(in_guest, false);
	spt_event_filter_select(following);
	if (!spt_cpu_is_armed())
		return;
	if (!following || trace_spt_switch_enabled() || spt_ranges_vary())
		spt_cpu_select(NULL);
	if (reports_switches() && (following || was_following))
		report_switch(previous, task, preempted);
	if (following && spt_hardware.set_thread)
		spt_hardware.set_thread(spt_ids_of(task).tid);
	if (following)
		spt_cpu_select(task);
}

/* Acts as if this CPU had just switched to the running task.  Context: interrupts off. */
void spt_follow_current(void)
{
	switch_to_task(NULL, current, false, false);
}

/* Context: interrupts off. */
static void report_current(void *unused)
{
	switch_to_task(NULL, current, true, false);
}

/* Called before re-arming: reports each CPU's task, since no switch was reported in the freeze. */
void spt_follow_begin_rearming(void)
{
	WRITE_ONCE(rearming, true);
	on_each_cpu(report_current, NULL, true);
}

void spt_follow_end_rearming(void)
{
	WRITE_ONCE(rearming, false);
}

/* The running task is about to run a virtual machine.  Context: interrupts off. */
void spt_follow_enter_guest(void)
{
	struct spt_switch change = { .other_comm = "", .guest = true };

	if (!spt_cpu_is_armed() || !spt_cpu_is_selected() || !reports_switches())
		return;
	change.task = spt_ids_of(current);
	spt_cpu_select(NULL);
	trace_spt_switch(&change);
	/* This writes a sync point and nothing else.  A decoder begins the guest's stretch there. */
	spt_cpu_select(current);
	spt_cpu_select(NULL);
	this_cpu_write(in_guest, true);
}

/* The running task is about to return from KVM to its own code.  Context: interrupts off. */
void spt_follow_leave_guest(void)
{
	if (this_cpu_read(in_guest))
		report_current(NULL);
}

/* Context: the run queue's lock is held, and interrupts are off. */
static void on_switch(void *unused, bool preempt, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	switch_to_task(previous, next, is_following(), preempt || previous_state == TASK_RUNNING);
}

/* A "nudge" is an IPI that tells a CPU to check again whether its running task is followed. */
static DEFINE_PER_CPU(call_single_data_t, nudge);
static DEFINE_PER_CPU(unsigned long, nudge_pending);

/* Context: interrupts off. */
static void on_nudge(void *unused)
{
	bool was_following = is_following();

	clear_bit(0, this_cpu_ptr(&nudge_pending));
	/*
	 * Pairs with reconsider_cpu(): if that saw the bit set and sent no IPI, we see its change.
	 */
	smp_mb__after_atomic();
	if (spt_cpu_is_armed() && was_following != spt_follows(current))
		switch_to_task(NULL, current, was_following, false);
}

/* Sends that IPI to the CPU on which @task may be running.  Context: preemption off. */
static void reconsider_cpu(const struct task_struct *task)
{
	unsigned int cpu;

	/* If the task moves meanwhile, its next CPU sees the change as it switches to it. */
	smp_mb();
	cpu = task_cpu(task);
	if (test_and_set_bit(0, per_cpu_ptr(&nudge_pending, cpu)))
		return;
	INIT_CSD(per_cpu_ptr(&nudge, cpu), on_nudge, NULL);
	if (smp_call_function_single_async(cpu, per_cpu_ptr(&nudge, cpu)))
		clear_bit(0, per_cpu_ptr(&nudge_pending, cpu));
}

/* Reports a process's existing mappings when the first of its threads comes to be followed. */
static void introduce(struct task_struct *task)
{
	if (spt_tasks_is_newcomer(task) && spt_mappings_report_all(task))
		spt_tasks_set_known(task, true);
}

/* Unlike sched_process_fork, this also sees the threads that io_uring creates. */
static void on_new_task(void *unused, struct task_struct *task, clone_flags_t clone_flags)
{
	struct spt_task_ids child, parent;

	if (!(clone_flags & CLONE_THREAD))
		spt_ranges_note_fork(task->tgid, current->tgid);
	spt_tasks_note_birth(task, clone_flags & CLONE_THREAD);
	if (!spt_follows(task))
		return;
	child = spt_ids_of(task);
	parent = spt_ids_of(current);
	trace_spt_fork(&child, &parent, task->comm);
	introduce(task);
}

/*
 * This also reports an exec.  The kernel renames the task after it has dropped the old address
 * space and before it maps anything into the new one, which is just where the event belongs.
 * sched_process_exec would be too late.
 * Context: the task's lock is held.
 */
static void on_rename(void *unused, struct task_struct *task, const char *comm)
{
	bool is_exec = task == current && task->in_execve;
	bool was_followed = spt_follows(task);
	struct spt_task_ids ids = spt_ids_of(task);
	unsigned long flags;

	spt_tasks_note_name(task, comm, is_exec);
	if (is_exec)
		spt_ranges_forget(task->tgid);

	local_irq_save(flags);
	if (spt_follows(task) && is_exec)
		trace_spt_exec(&ids, comm);
	else if (spt_follows(task))
		trace_spt_comm(&ids, comm);
	introduce(task);
	/* An exec may also have taken over the ID of the group's leader. */
	if (is_exec)
		switch_to_task(NULL, task, spt_cpu_is_selected(), false);
	else if (was_followed != spt_follows(task))
		reconsider_cpu(task);
	local_irq_restore(flags);
}

#ifdef CONFIG_CGROUPS
/* Called after @task, or its whole process, has moved to another cgroup. */
static void on_cgroup_move(void *unused, struct cgroup *cgroup, const char *path,
			   struct task_struct *task, bool whole_process)
{
	struct task_struct *thread;
	bool any_followed = false;

	rcu_read_lock();
	for_each_thread(task, thread) {
		bool was_followed = spt_follows(thread);
		struct spt_task_ids ids = spt_ids_of(thread);

		spt_tasks_note_cgroup(thread);
		any_followed |= spt_follows(thread);
		if (was_followed == spt_follows(thread))
			continue;
		if (!was_followed)
			trace_spt_comm(&ids, thread->comm);
		introduce(thread);
		reconsider_cpu(thread);
	}
	rcu_read_unlock();
	if (!any_followed)
		spt_tasks_set_known(task, false);
}
#endif

/*
 * Reports how a process ends.  If a signal dumps core, only the thread that took it has
 * PF_DUMPCORE, even when the size limit allows no dump, so we can name that thread.  Other fatal
 * signals end all threads alike, and the last thread reports them.
 * Context: @task's own, in do_exit().
 */
static void report_status(struct task_struct *task, const struct spt_task_ids *ids)
{
	int signal = task->exit_code & 0x7f; /* as WTERMSIG() */

	if (task->flags & PF_DUMPCORE)
		trace_spt_status(ids->pid, ids->tid, signal);
	else if (!atomic_read(&task->signal->live))
		trace_spt_status(ids->pid, 0, signal);
}

static void on_exit(EXIT_PROBE_PARAMETERS(task))
{
	if (!atomic_read(&task->signal->live))
		spt_ranges_forget(task->tgid);
	if (spt_follows(task)) {
		struct spt_task_ids ids = spt_ids_of(task);

		report_status(task, &ids);
		trace_spt_exit(&ids);
	}
}

static struct spt_hook hooks[] = {
	SPT_HOOK(task_newtask, on_new_task, NULL),
	SPT_HOOK(task_rename, on_rename, NULL),
	SPT_HOOK(sched_process_exit, on_exit, NULL),
	SPT_ORDERED_HOOK(sched_switch, on_switch, NULL, SPT_AFTER_FTRACE),
#ifdef CONFIG_CGROUPS
	SPT_HOOK(cgroup_attach_task, on_cgroup_move, NULL),
#endif
};

static int attach_hooks(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	/* The last hook is needed only to follow a cgroup. */
	unsigned int i, count = ARRAY_SIZE(hooks) - (IS_ENABLED(CONFIG_CGROUPS) && !setup->cgroup);
	int error = 0;

	for (i = 0; !error && i < count; i++)
		error = spt_hook_attach(&hooks[i], why);
	return error;
}

/* @setup stays valid until spt_follow_stop(). */
int spt_follow_start(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	int error = spt_tasks_start(setup) ?: spt_ranges_start(setup);

	spt_files_start(&setup->config);
	spt_mappings_start();
	if (error)
		error = spt_refuse(why, -ENOMEM, "no memory to follow tasks");
	else
		error = spt_event_filter_start(setup->config.event_instance, why) ?:
				attach_hooks(setup, why);
	/* Every write to a knob restarts the trace, even after its process has ended. */
	if (!error && !spt_tasks_scan() && !setup->of_knobs)
		error = spt_refuse(why, -ESRCH, "the pid is a thread's, or its process has ended");
	if (error)
		spt_follow_stop();
	else
		spt_guests_start(&setup->config);
	return error;
}

/* No CPU may be armed, and no kprobe attached. */
void spt_follow_stop(void)
{
	unsigned int i;

	spt_guests_stop();
	for (i = 0; i < ARRAY_SIZE(hooks); i++)
		spt_hook_detach(&hooks[i]);
	tracepoint_synchronize_unregister();
	/* These IPIs queue behind any from reconsider_cpu(), so those have been handled too. */
	spt_cpu_sync_all();
	spt_event_filter_stop();
	spt_paths_flush();
	spt_files_stop();
	spt_ranges_stop();
	spt_tasks_stop();
}
