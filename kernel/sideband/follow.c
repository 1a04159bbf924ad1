// SPDX-License-Identifier: GPL-2.0
/*
 * Follows tasks: turns the trace on while they run, and reports what they do as ftrace events.
 *
 * A decoder joins events and trace by time, but timestamps are rare in a trace.  So an event that
 * changes the meaning of what follows is written with the trace disabled.  Enabling it again
 * yields a timestamp that is later than the event and earlier than any branch that depends on it.
 *
 * The probes are attached only while a trace runs.  They run with preemption off.
 */
#include <linux/kprobes.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <trace/events/sched.h>
#include <trace/events/task.h>

#include "compat/compat.h"
#include "sideband/sideband.h"

#define CREATE_TRACE_POINTS
#include "sideband/events.h"

/* Set before the probes are attached, and freed after the last one has returned. */
static struct {
	/*
	 * A bit for each global thread ID, or NULL to follow every task.  Probes need neither
	 * locks nor allocation for it.  A bit is decided anew whenever its ID is handed out.
	 */
	unsigned long *threads;
	const struct spt_setup *setup;
	bool awaiting_exec;
	bool rearming;
	struct pid_namespace *namespace;
	const char *root; /* of whoever started the trace; see spt_paths_root() */
	char root_buffer[SPT_EVENT_PATH_SIZE];
} follow;

/* Any context, like the next. */
bool spt_follows(const struct task_struct *task)
{
	return !follow.threads || test_bit(task->pid, follow.threads);
}

/* The numbers by which whoever started the trace knows @task; 0 if it cannot see it. */
struct spt_task_ids spt_ids_of(struct task_struct *task)
{
	/* A task that has been reaped may still run for a moment, and has only these left. */
	if (!follow.namespace->level)
		return (struct spt_task_ids){ .pid = task->tgid, .tid = task->pid };
	return (struct spt_task_ids){
		.pid = task_tgid_nr_ns(task, follow.namespace),
		.tid = task_pid_nr_ns(task, follow.namespace),
	};
}

static bool has_flag(u64 flag)
{
	return follow.setup->config.flags & flag;
}

/* Is what the running task writes to trace_marker wanted?  This CPU is armed; any context. */
bool spt_follows_markers(void)
{
	return spt_follows(current) || has_flag(SIMPLE_PT_ALL_MARKERS);
}

static bool is_followed_name(const char *comm)
{
	const char *wanted = follow.setup->config.comm;

	return has_flag(SIMPLE_PT_BY_COMM) && wanted[0] &&
	       !strncmp(comm, wanted, TASK_COMM_LEN - 1);
}

/* @previous may be NULL. */
static void report_switch(struct task_struct *previous, struct task_struct *next, bool preempted)
{
	struct spt_switch change = { .other_comm = "", .preempted = preempted };
	struct task_struct *other = NULL;

	if (spt_follows(next))
		change.task = spt_ids_of(next);
	/* No other event names an untraced task, or the idle one. */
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
	return trace_spt_switch_enabled() &&
	       (READ_ONCE(follow.rearming) || !spt_cpu_awaits_rearming());
}

/* Interrupts are off.  @previous is NULL unless this is a context switch. */
static void switch_to_task(struct task_struct *previous, struct task_struct *task,
			   bool was_following, bool preempted)
{
	bool following = spt_follows(task);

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

/* Catches up with the task that this CPU is running already.  Interrupts are off. */
void spt_follow_current(void)
{
	switch_to_task(NULL, current, false, false);
}

static void report_current(void *unused)
{
	switch_to_task(NULL, current, true, false);
}

/* Before a running trace is re-armed: says who runs on each CPU, and reports switches again. */
void spt_follow_begin_rearming(void)
{
	WRITE_ONCE(follow.rearming, true);
	on_each_cpu(report_current, NULL, true);
}

void spt_follow_end_rearming(void)
{
	WRITE_ONCE(follow.rearming, false);
}

/* Holds the run queue's lock, with interrupts off. */
static void on_switch(void *unused, bool preempt, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	switch_to_task(previous, next, spt_follows(previous),
		       preempt || previous_state == TASK_RUNNING);
}

static bool is_followed_from_birth(struct task_struct *task, clone_flags_t clone_flags)
{
	/* The parent may be one that mark_threads() has not reached yet. */
	if (task_tgid(task) == follow.setup->process && !READ_ONCE(follow.awaiting_exec))
		return true;
	if (is_followed_name(task->comm))
		return true;
	return spt_follows(current) &&
	       ((clone_flags & CLONE_THREAD) || !has_flag(SIMPLE_PT_NO_CHILDREN));
}

/* Unlike sched_process_fork, this also sees the threads that io_uring creates. */
static void on_new_task(void *unused, struct task_struct *task, clone_flags_t clone_flags)
{
	struct spt_task_ids child, parent;

	if (!(clone_flags & CLONE_THREAD))
		spt_ranges_note_fork(task->tgid, current->tgid);
	if (follow.threads)
		assign_bit(task->pid, follow.threads, is_followed_from_birth(task, clone_flags));
	if (!spt_follows(task))
		return;
	child = spt_ids_of(task);
	parent = spt_ids_of(current);
	trace_spt_fork(&child, &parent, task->comm);
}

static void reconsider(struct task_struct *task, const char *comm, bool is_exec)
{
	if (is_followed_name(comm)) {
		set_bit(task->pid, follow.threads);
	} else if (is_exec && has_flag(SIMPLE_PT_BY_COMM)) {
		clear_bit(task->pid, follow.threads);
	} else if (is_exec && task_tgid(task) == follow.setup->process) {
		set_bit(task->pid, follow.threads);
		WRITE_ONCE(follow.awaiting_exec, false);
	}
}

/*
 * An exec renames the task after the old address space has gone and before anything is mapped
 * into the new one, which is where its event belongs.  sched_process_exec comes too late.
 * Holds the task's lock.
 */
static void on_rename(void *unused, struct task_struct *task, const char *comm)
{
	bool is_exec = task == current && task->in_execve;
	bool was_followed = spt_follows(task);
	struct spt_task_ids ids = spt_ids_of(task);
	unsigned long flags;

	reconsider(task, comm, is_exec);
	if (is_exec)
		spt_ranges_forget(task->tgid);

	local_irq_save(flags);
	if (spt_follows(task) && is_exec)
		trace_spt_exec(&ids, comm);
	else if (spt_follows(task))
		trace_spt_comm(&ids, comm);
	/* An exec may also have taken over the ID of the group's leader. */
	if (task == current && (is_exec || was_followed != spt_follows(task)))
		switch_to_task(NULL, task, was_followed, false);
	local_irq_restore(flags);
}

/*
 * Says how a process ends.  Only the thread that took a signal goes on to dump core, whatever the
 * limit on the dump's size.  Other fatal signals end all threads alike.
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

/* Identifies the file as /proc/PID/maps does.  Its path comes later. */
static struct spt_mapping describe_mapping(struct vm_area_struct *vma)
{
	struct spt_mapping mapping = {
		.task = spt_ids_of(current),
		.address = vma->vm_start,
		.length = vma->vm_end - vma->vm_start,
		.writable = vma->vm_flags & VM_WRITE,
		.path = "",
	};

	if (vma->vm_file) {
		const struct inode *inode = file_user_inode(vma->vm_file);
		struct timespec64 mtime = inode_get_mtime(inode);

		mapping.offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
		mapping.inode = inode->i_ino;
		mapping.mtime_ns = timespec64_to_ns(&mtime);
		mapping.device = inode->i_sb->s_dev;
	} else if (vma->vm_ops && vma->vm_ops->name) {
		mapping.path = vma->vm_ops->name(vma) ?: "";
	}
	return mapping;
}

static bool wants_mapping(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_EXEC) && spt_follows(current) && trace_spt_mmap_enabled();
}

/* Any context. */
static void write_mapping(struct spt_mapping *mapping)
{
	size_t root_length = str_has_prefix(mapping->path, follow.root);

	if (mapping->path[root_length] == '/')
		mapping->path += root_length;
	trace_spt_mmap(mapping);
}

/* @file may be NULL. */
static void report_mapping(struct spt_mapping *mapping, struct file *file)
{
	unsigned long flags;

	local_irq_save(flags);
	spt_cpu_select(NULL);
	mapping->time = IS_ENABLED(CONFIG_X86) ? spt_hardware.now() : ktime_get_raw_fast_ns();
	if (file)
		spt_paths_report(mapping, file, write_mapping);
	else
		write_mapping(mapping);
	spt_cpu_select(current);
	local_irq_restore(flags);
	/* Another thread may be the first to run the code. */
	if (get_nr_threads(current) > 1)
		spt_cpu_notify_all();
}

/* There is no tracepoint for mappings, but mmap, mprotect and exec all tell perf about them. */
static int on_perf_event_mmap(struct kprobe *probe, struct pt_regs *regs)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)regs_get_kernel_argument(regs, 0);
	struct spt_mapping mapping;

	/* Other threads of the process may be running. */
	if (spt_ranges_note_mapping(current->tgid, vma) && spt_follows(current))
		spt_cpu_notify_all();
	if (!wants_mapping(vma))
		return 0;
	if (vma->vm_file)
		spt_files_hold(vma->vm_file);
	mapping = describe_mapping(vma);
	report_mapping(&mapping, vma->vm_file);
	return 0;
}

/* mremap does not tell perf.  This is how it begins to move a mapping. */
static int on_copy_vma(struct kprobe *probe, struct pt_regs *regs)
{
	struct vm_area_struct *vma = *(struct vm_area_struct **)regs_get_kernel_argument(regs, 0);
	struct spt_mapping mapping;

	if (!wants_mapping(vma))
		return 0;
	mapping = describe_mapping(vma);
	mapping.address = regs_get_kernel_argument(regs, 1);
	mapping.length = regs_get_kernel_argument(regs, 2);
	if (vma->vm_file)
		mapping.offset = (u64)regs_get_kernel_argument(regs, 3) << PAGE_SHIFT;
	report_mapping(&mapping, vma->vm_file);
	return 0;
}

static struct spt_probe probes[] = {
	{ "perf_event_mmap", on_perf_event_mmap },
	{ "copy_vma", on_copy_vma, .optional = true },
};

static struct spt_hook hooks[] = {
	SPT_HOOK(task_newtask, on_new_task, NULL),
	SPT_HOOK(task_rename, on_rename, NULL),
	SPT_HOOK(sched_process_exit, on_exit, NULL),
	SPT_HOOK(sched_switch, on_switch, NULL),
};

static void detach_tracepoints(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(hooks); i++)
		spt_hook_detach(&hooks[i]);
	tracepoint_synchronize_unregister();
}

static int attach_probes(struct simple_pt_refusal *why)
{
	unsigned int i;
	int error;

	for (i = 0; i < ARRAY_SIZE(hooks); i++) {
		error = spt_hook_attach(&hooks[i], why);
		if (error) {
			detach_tracepoints();
			return error;
		}
	}

	/* Only the event has use for the last one. */
	error = spt_probes_attach(probes, ARRAY_SIZE(probes) - !trace_spt_mmap_enabled(), why);
	if (error)
		detach_tracepoints();
	return error;
}

/* Returns whether the process still exists. */
static bool mark_threads(void)
{
	struct task_struct *leader, *thread;

	rcu_read_lock();
	leader = pid_task(follow.setup->process, PIDTYPE_TGID);
	if (leader && !READ_ONCE(follow.awaiting_exec)) {
		for_each_thread(leader, thread)
			set_bit(thread->pid, follow.threads);
	}
	rcu_read_unlock();
	return leader;
}

static void mark_named_threads(void)
{
	struct task_struct *leader, *thread;

	rcu_read_lock();
	for_each_process_thread(leader, thread) {
		task_lock(thread);
		if (is_followed_name(thread->comm))
			set_bit(thread->pid, follow.threads);
		task_unlock(thread);
	}
	rcu_read_unlock();
}

static void free_state(void)
{
	spt_paths_flush();
	kvfree(follow.threads);
	spt_ranges_stop();
	spt_files_stop();
	put_pid_ns(follow.namespace);
}

/* @setup stays valid until spt_follow_stop(). */
int spt_follow_start(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	bool selective = setup->process || (setup->config.flags & SIMPLE_PT_BY_COMM);
	int error = spt_ranges_start(setup);

	spt_files_start(&setup->config);
	follow.threads = selective ? kvzalloc(BITS_TO_BYTES(PID_MAX_LIMIT), GFP_KERNEL) : NULL;
	follow.setup = setup;
	follow.awaiting_exec = has_flag(SIMPLE_PT_FROM_EXEC);
	follow.namespace = get_pid_ns(task_active_pid_ns(current));
	follow.root = spt_paths_root(follow.root_buffer);

	if (error || (selective && !follow.threads))
		error = spt_refuse(why, -ENOMEM, "no memory to follow tasks");
	else
		error = attach_probes(why);
	if (error) {
		free_state();
		return error;
	}

	if (has_flag(SIMPLE_PT_BY_COMM))
		mark_named_threads();
	/* The knobs restart at every turn, and their process may have ended meanwhile. */
	if (setup->process && !mark_threads() && !setup->of_knobs) {
		spt_follow_stop();
		return spt_refuse(why, -ESRCH, "the pid is a thread's, or its process has ended");
	}
	spt_ranges_scan();
	return 0;
}

/* No CPU may be armed. */
void spt_follow_stop(void)
{
	spt_probes_detach(probes, ARRAY_SIZE(probes));
	detach_tracepoints();
	free_state();
}
