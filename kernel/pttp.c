// SPDX-License-Identifier: GPL-2.0
/*
 * simple-pt's sideband, which knows address spaces by their page tables.  It does not depend on a
 * trace: an event's kprobe is attached for as long as the event is enabled.
 */
#include <linux/io.h>
#include <linux/kprobes.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "compat/compat.h"
#include "core.h"

#define CREATE_TRACE_POINTS
#include "pttp.h"

/* Empty for every task.  A probe that races with a change may match neither name. */
static char wanted_comm[TASK_COMM_LEN];

static struct kprobe exec_probe, mmap_probe;

void spt_pttp_set_comm(const char *comm)
{
	strscpy_pad(wanted_comm, comm, sizeof(wanted_comm));
}

/* Under KPTI this is the kernel's half of the pair, as in simple-pt. */
static u64 cr3_of(const struct mm_struct *mm)
{
	return virt_to_phys(mm->pgd);
}

/* Reports the mapping @vma of @file or, if @vma is NULL, its execution.  Preemption is off. */
static void report(struct file *file, const struct vm_area_struct *vma)
{
	const char *path = NULL;
	char *buffer;
	int nmi;

	if (wanted_comm[0] && strncmp(current->comm, wanted_comm, TASK_COMM_LEN))
		return;
	nmi = spt_probe_leave_nmi();
	buffer = kmalloc(SPT_EVENT_PATH_SIZE, GFP_ATOMIC | __GFP_NOWARN);
	if (buffer)
		path = d_path(file_user_path(file), buffer, SPT_EVENT_PATH_SIZE);
	if (IS_ERR_OR_NULL(path))
		path = "[unknown]";
	if (vma)
		trace_mmap_cr3(cr3_of(vma->vm_mm), current->pid, path, vma);
	else
		trace_exec_cr3(cr3_of(current->mm), current->pid, path);
	kfree(buffer);
	spt_probe_reenter_nmi(nmi);
}

/* No other thread is left to change exe_file. */
static int on_finalize_exec(struct kprobe *probe, struct pt_regs *regs)
{
	report(rcu_dereference_protected(current->mm->exe_file, true), NULL);
	return 0;
}

static int on_perf_event_mmap(struct kprobe *probe, struct pt_regs *regs)
{
	struct vm_area_struct *vma = (struct vm_area_struct *)regs_get_kernel_argument(regs, 0);

	if (vma->vm_file && (vma->vm_flags & VM_EXEC))
		report(vma->vm_file, vma);
	return 0;
}

static int watch(struct kprobe *probe, const char *function, kprobe_pre_handler_t handler)
{
	*probe = (struct kprobe){ .symbol_name = function, .pre_handler = handler };
	return register_kprobe(probe);
}

/* These four run under the tracepoints' mutex. */
int spt_pttp_watch_exec(void)
{
	return watch(&exec_probe, "finalize_exec", on_finalize_exec);
}

void spt_pttp_unwatch_exec(void)
{
	unregister_kprobe(&exec_probe);
}

int spt_pttp_watch_mmap(void)
{
	return watch(&mmap_probe, "perf_event_mmap", on_perf_event_mmap);
}

void spt_pttp_unwatch_mmap(void)
{
	unregister_kprobe(&mmap_probe);
}

void spt_pttp_list_processes(void)
{
	struct task_struct *task;

	rcu_read_lock();
	for_each_process(task) {
		task_lock(task);
		if (task->mm && !(task->flags & PF_KTHREAD))
			trace_process_cr3(cr3_of(task->mm), task);
		task_unlock(task);
	}
	rcu_read_unlock();
}
