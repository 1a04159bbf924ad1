// SPDX-License-Identifier: GPL-2.0
/*
 * simple-pt's sideband, which knows address spaces by their page tables.  It does not depend on a
 * trace: an event's kprobe is attached for as long as the event is enabled.
 */
#include <linux/io.h>
#include <linux/kprobes.h>
#include <linux/sched/signal.h>

#include "compat/compat.h"
#include "sideband/sideband.h"
#include "simple-pt/knobs.h"

#define CREATE_TRACE_POINTS
#include "simple-pt/pttp.h"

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

/* A mapping without a length stands for an exec.  Any context. */
static void write_event(struct spt_mapping *mapping)
{
	const char *path = mapping->path[0] ? mapping->path : "[unknown]";

	if (mapping->length)
		trace_mmap_cr3(mapping->page_table, mapping->task.tid, path, mapping->offset,
			       mapping->address, mapping->length);
	else
		trace_exec_cr3(mapping->page_table, mapping->task.tid, path);
}

/* Reports the mapping @vma of @file or, if @vma is NULL, its execution.  Preemption is off. */
static void report(struct file *file, const struct vm_area_struct *vma)
{
	struct spt_mapping mapping = {
		.task.tid = current->pid,
		.page_table = cr3_of(vma ? vma->vm_mm : current->mm),
	};

	if (wanted_comm[0] && strncmp(current->comm, wanted_comm, TASK_COMM_LEN))
		return;
	if (vma) {
		mapping.address = vma->vm_start;
		mapping.length = vma->vm_end - vma->vm_start;
		mapping.offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	}
	spt_paths_report(&mapping, file, write_event);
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
	spt_paths_flush();
}

int spt_pttp_watch_mmap(void)
{
	return watch(&mmap_probe, "perf_event_mmap", on_perf_event_mmap);
}

void spt_pttp_unwatch_mmap(void)
{
	unregister_kprobe(&mmap_probe);
	spt_paths_flush();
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
