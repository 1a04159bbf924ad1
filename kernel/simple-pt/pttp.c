// SPDX-License-Identifier: GPL-2.0
/*
 * simple-pt's sideband events, which identify an address space by its page table.  They need no
 * running trace: the kprobe for mappings is attached for as long as their event is enabled.
 */
#include <linux/io.h>
#include <linux/sched/signal.h>
#include <trace/events/sched.h>

#include "core/hook.h"
#include "sideband/sideband.h"
#include "simple-pt/knobs.h"

#define CREATE_TRACE_POINTS
#include "simple-pt/pttp.h"

#define VDSO_NAME "[vdso]"

/* Empty to report every task.  A probe that races with a change may match neither name. */
static char wanted_comm[TASK_COMM_LEN];

void spt_pttp_set_comm(const char *comm)
{
	strscpy_pad(wanted_comm, comm, sizeof(wanted_comm));
}

/* Under KPTI this is the kernel's half of the pair, as in simple-pt. */
static u64 cr3_of(const struct mm_struct *mm)
{
	return virt_to_phys(mm->pgd);
}

/* A mapping of length 0 stands for an exec.  Context: any. */
static void write_event(struct spt_mapping *mapping)
{
	const char *path = mapping->path[0] ? mapping->path : "[unknown]";

	if (mapping->length)
		trace_mmap_cr3(mapping->page_table, mapping->task.tid, path, mapping->offset,
			       mapping->address, mapping->length);
	else
		trace_exec_cr3(mapping->page_table, mapping->task.tid, path);
}

/*
 * Reports the mapping @vma of @file, or its exec if @vma is NULL.  The vDSO has no @file.  It is
 * queued all the same, since readers expect a process's program to come first.
 * Context: preemption off.
 */
static void report(struct file *file, const struct vm_area_struct *vma)
{
	struct spt_mapping mapping = {
		.task.tid = current->pid,
		.page_table = cr3_of(vma ? vma->vm_mm : current->mm),
		.path = VDSO_NAME,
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

/* After an exec the process has one thread, so exe_file cannot change under us. */
static void on_exec(void *unused, struct task_struct *task, pid_t old_pid,
		    struct linux_binprm *program)
{
	if (!trace_exec_cr3_enabled())
		return;
	preempt_disable();
	report(rcu_dereference_protected(task->mm->exe_file, true), NULL);
	preempt_enable();
}

/* Context: a kprobe. */
void spt_pttp_note_mapping(struct vm_area_struct *vma)
{
	struct spt_mapping mapping = {};

	if (!(vma->vm_flags & VM_EXEC))
		return;
	spt_describe_mapping(&mapping, vma);
	if (vma->vm_file || !strcmp(mapping.path, VDSO_NAME))
		report(vma->vm_file, vma);
}

/* Context: process, with the tracepoints' mutex held. */
void spt_pttp_unwatch_exec(void)
{
	spt_paths_flush();
}

/* Context: process, with the tracepoints' mutex held. */
int spt_pttp_watch_mmap(void)
{
	struct simple_pt_refusal why;
	unsigned long missing;
	int error = spt_probes_attach(SPT_PROBES_PTTP, false, &missing, &why);

	if (error)
		pr_warn("%s\n", why.reason);
	return error;
}

/* Context: process, with the tracepoints' mutex held. */
void spt_pttp_unwatch_mmap(void)
{
	spt_probes_detach(SPT_PROBES_PTTP);
	spt_paths_flush();
}

/*
 * Always attached.  Attaching it when its event is enabled would take the tracepoints' mutex twice.
 */
static struct spt_hook exec_hook = SPT_HOOK(sched_process_exec, on_exec, NULL);

int spt_pttp_init(void)
{
	struct simple_pt_refusal why;

	return spt_hook_attach(&exec_hook, &why);
}

void spt_pttp_exit(void)
{
	spt_hook_detach(&exec_hook);
	tracepoint_synchronize_unregister();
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
