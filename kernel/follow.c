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

#include "compat/compat.h"
#include "core.h"

#define CREATE_TRACE_POINTS
#include "events.h"

/* An event must fit into one page of ftrace's buffer. */
struct path_buffer {
	char text[PATH_MAX - 256];
};

/* Set before the probes are attached, and freed after the last one has returned. */
static struct {
	/*
	 * A bit for each global thread ID, or NULL to follow every task.  Probes need neither
	 * locks nor allocation for it.  A bit is decided anew whenever its ID is handed out.
	 */
	unsigned long *threads;
	struct pid *process;
	bool awaiting_exec;
	struct pid_namespace *namespace;
	struct path_buffer __percpu *paths;
} follow;

static bool is_followed(const struct task_struct *task)
{
	return !follow.threads || test_bit(task->pid, follow.threads);
}

/* The numbers by which whoever started the trace knows @task; 0 if it cannot see it. */
static struct spt_task_ids ids_of(struct task_struct *task)
{
	return (struct spt_task_ids){
		.pid = task_tgid_nr_ns(task, follow.namespace),
		.tid = task_pid_nr_ns(task, follow.namespace),
	};
}

/* Interrupts are off. */
static void switch_to_task(struct task_struct *task)
{
	if (!is_followed(task)) {
		spt_cpu_disable();
		return;
	}
	if (trace_spt_switch_enabled()) {
		struct spt_task_ids ids = ids_of(task);

		spt_cpu_disable();
		trace_spt_switch(&ids);
	}
	spt_cpu_enable();
}

/* Catches up with the task that this CPU is running already.  Interrupts are off. */
void spt_follow_current(void)
{
	switch_to_task(current);
}

/* Holds the run queue's lock, with interrupts off. */
static void on_switch(void *unused, bool preempt, struct task_struct *previous,
		      struct task_struct *next, unsigned int previous_state)
{
	switch_to_task(next);
	if (is_followed(previous) && !is_followed(next))
		trace_spt_switch(&(struct spt_task_ids){});
}

/* Unlike sched_process_fork, this also sees the threads that io_uring creates. */
static void on_new_task(void *unused, struct task_struct *task, unsigned long clone_flags)
{
	struct spt_task_ids child, parent;

	if (follow.threads) {
		/* The second test is for a parent that mark_threads() has not reached yet. */
		bool inherits = is_followed(current) || (task_tgid(task) == follow.process &&
							 !READ_ONCE(follow.awaiting_exec));

		assign_bit(task->pid, follow.threads, inherits);
		if (!inherits)
			return;
	}
	child = ids_of(task);
	parent = ids_of(current);
	trace_spt_fork(&child, &parent, task->comm);
}

/*
 * An exec renames the task after the old address space has gone and before anything is mapped
 * into the new one, which is where its event belongs.  sched_process_exec comes too late.
 * Holds the task's lock.
 */
static void on_rename(void *unused, struct task_struct *task, const char *comm)
{
	bool is_exec = task == current && task->in_execve;
	struct spt_task_ids ids;
	unsigned long flags;

	if (is_exec && follow.threads && task_tgid(task) == follow.process) {
		set_bit(task->pid, follow.threads);
		WRITE_ONCE(follow.awaiting_exec, false);
	}
	if (!is_followed(task))
		return;

	ids = ids_of(task);
	if (!is_exec) {
		trace_spt_comm(&ids, comm);
		return;
	}
	local_irq_save(flags);
	trace_spt_exec(&ids, comm);
	/* The task may be newly followed, or have taken over its group leader's ID. */
	switch_to_task(task);
	local_irq_restore(flags);
}

static void on_exit(void *unused, struct task_struct *task)
{
	if (is_followed(task)) {
		struct spt_task_ids ids = ids_of(task);

		trace_spt_exit(&ids);
	}
}

/* Identifies the file as /proc/PID/maps does.  The path is good until preemption is enabled. */
static struct spt_mapped_file describe_mapping(struct vm_area_struct *vma)
{
	struct path_buffer *buffer = this_cpu_ptr(follow.paths);
	struct spt_mapped_file file = {};

	if (vma->vm_file) {
		const struct inode *inode = file_user_inode(vma->vm_file);
		struct timespec64 mtime = inode_get_mtime(inode);

		file.offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
		file.inode = inode->i_ino;
		file.mtime_ns = timespec64_to_ns(&mtime);
		file.device = inode->i_sb->s_dev;
		file.path = d_path(file_user_path(vma->vm_file), buffer->text, sizeof(*buffer));
	} else if (vma->vm_ops && vma->vm_ops->name) {
		file.path = vma->vm_ops->name(vma);
	}
	if (IS_ERR_OR_NULL(file.path))
		file.path = "";
	return file;
}

/* There is no tracepoint for mappings, but mmap, mprotect and exec all tell perf about them. */
static int on_perf_event_mmap(struct kprobe *probe, struct pt_regs *regs)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)regs_get_kernel_argument(regs, 0);
	struct spt_mapped_file file;
	struct spt_task_ids ids;
	unsigned long flags;

	if (!(vma->vm_flags & VM_EXEC) || !is_followed(current) || !trace_spt_mmap_enabled())
		return 0;

	ids = ids_of(current);
	file = describe_mapping(vma);
	local_irq_save(flags);
	spt_cpu_disable();
	trace_spt_mmap(&ids, vma, &file);
	spt_cpu_enable();
	local_irq_restore(flags);
	return 0;
}

static struct kprobe mmap_probe;

static struct hook {
	const char *name;
	void *probe;
	struct tracepoint *tracepoint; /* set while attached */
} hooks[] = {
	{ "task_newtask", on_new_task },
	{ "task_rename", on_rename },
	{ "sched_process_exit", on_exit },
	{ "sched_switch", on_switch },
};

/* These tracepoints are not exported, so they are found by name. */
static void attach_if_named(struct tracepoint *tracepoint, void *data)
{
	struct hook *hook = data;

	if (!strcmp(tracepoint->name, hook->name) &&
	    !tracepoint_probe_register(tracepoint, hook->probe, NULL))
		hook->tracepoint = tracepoint;
}

static void detach_tracepoints(void)
{
	struct hook *hook;

	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		if (hook->tracepoint)
			tracepoint_probe_unregister(hook->tracepoint, hook->probe, NULL);
		hook->tracepoint = NULL;
	}
	tracepoint_synchronize_unregister();
}

static int attach_probes(struct simple_pt_refusal *why)
{
	struct hook *hook;
	int error;

	for (hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		for_each_kernel_tracepoint(attach_if_named, hook);
		if (!hook->tracepoint) {
			detach_tracepoints();
			return spt_refuse(why, -EOPNOTSUPP, "cannot attach to the tracepoint %s",
					  hook->name);
		}
	}

	mmap_probe = (struct kprobe){
		.symbol_name = "perf_event_mmap",
		.pre_handler = on_perf_event_mmap,
	};
	error = register_kprobe(&mmap_probe);
	if (error) {
		detach_tracepoints();
		return spt_refuse(why, error, "cannot put a kprobe on %s", mmap_probe.symbol_name);
	}
	return 0;
}

/* Returns whether the process still exists. */
static bool mark_threads(void)
{
	struct task_struct *leader, *thread;

	rcu_read_lock();
	leader = pid_task(follow.process, PIDTYPE_TGID);
	if (leader && !READ_ONCE(follow.awaiting_exec)) {
		for_each_thread(leader, thread)
			set_bit(thread->pid, follow.threads);
	}
	rcu_read_unlock();
	return leader;
}

static void free_state(void)
{
	kvfree(follow.threads);
	free_percpu(follow.paths);
	put_pid(follow.process);
	put_pid_ns(follow.namespace);
}

/* Follows @process, or every task if that is NULL. */
int spt_follow_start(struct pid *process, bool from_exec, struct simple_pt_refusal *why)
{
	int error;

	follow.threads = process ? kvzalloc(BITS_TO_BYTES(PID_MAX_LIMIT), GFP_KERNEL) : NULL;
	follow.process = get_pid(process);
	follow.awaiting_exec = from_exec;
	follow.namespace = get_pid_ns(task_active_pid_ns(current));
	follow.paths = alloc_percpu(struct path_buffer);

	if (!follow.paths || (process && !follow.threads))
		error = spt_refuse(why, -ENOMEM, "no memory to follow tasks");
	else
		error = attach_probes(why);
	if (error) {
		free_state();
		return error;
	}

	if (process && !mark_threads()) {
		spt_follow_stop();
		return spt_refuse(why, -ESRCH, "the pid is a thread's, or its process has ended");
	}
	return 0;
}

/* No CPU may be armed. */
void spt_follow_stop(void)
{
	unregister_kprobe(&mmap_probe);
	detach_tracepoints();
	free_state();
}
