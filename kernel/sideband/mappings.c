// SPDX-License-Identifier: GPL-2.0
/*
 * Reports the code that followed processes map.  The time of each report is taken with the trace
 * disabled, for the reason given in follow.c.
 * Context: a probe, with preemption off, unless a function says otherwise.
 */
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>

#include "core/cpu.h"
#include "sideband/events.h"
#include "sideband/ranges.h"

/* The root directory of the task that started the trace; see spt_paths_root(). */
static const char *root;

/* Context: process. */
void spt_mappings_start(void)
{
	static char buffer[SPT_EVENT_PATH_SIZE];

	root = spt_paths_root(buffer);
}

/* Context: any. */
bool spt_mappings_are_reported(void)
{
	return trace_spt_mmap_enabled();
}

/* Context: any. */
static void write_mapping(struct spt_mapping *mapping)
{
	size_t root_length = str_has_prefix(mapping->path, root);

	if (mapping->path[root_length] == '/')
		mapping->path += root_length;
	trace_spt_mmap(mapping);
}

/* Context: interrupts off. */
static u64 now(void)
{
	return IS_ENABLED(CONFIG_X86) ? spt_hardware.now() : ktime_get_raw_fast_ns();
}

static bool is_wanted(const struct vm_area_struct *vma)
{
	return (vma->vm_flags & VM_EXEC) && spt_follows_process(current) &&
	       spt_mappings_are_reported();
}

/* @file may be NULL. */
static void report(struct spt_mapping *mapping, struct file *file)
{
	unsigned long flags;
	bool was_selected;

	mapping->task = spt_ids_of(current);
	local_irq_save(flags);
	was_selected = spt_cpu_is_selected();
	spt_cpu_select(NULL);
	mapping->time = now();
	if (file)
		spt_paths_report(mapping, file, write_mapping);
	else
		write_mapping(mapping);
	spt_cpu_select(was_selected ? current : NULL);
	local_irq_restore(flags);
	/* Another thread may be the first to run the code, so every CPU needs a timestamp. */
	if (get_nr_threads(current) > 1)
		spt_cpu_notify_all();
}

/* The running task has made @vma, or has changed its protection. */
void spt_mappings_note_new(struct vm_area_struct *vma)
{
	struct spt_mapping mapping = {};

	/* If a filter has moved, the CPUs that run the process's other threads must reload it. */
	if (spt_ranges_note_mapping(current->tgid, vma) && spt_follows_process(current))
		spt_cpu_notify_all();
	if (!is_wanted(vma))
		return;
	if (vma->vm_file)
		spt_files_hold(vma->vm_file);
	spt_describe_mapping(&mapping, vma);
	report(&mapping, vma->vm_file);
}

/* The running task is about to move a part of @vma to @address. */
void spt_mappings_note_move(struct vm_area_struct *vma, unsigned long address, unsigned long length,
			    pgoff_t page_offset)
{
	struct spt_mapping mapping = {};

	if (!is_wanted(vma))
		return;
	spt_describe_mapping(&mapping, vma);
	mapping.address = address;
	mapping.length = length;
	if (vma->vm_file)
		mapping.offset = (u64)page_offset << PAGE_SHIFT;
	report(&mapping, vma->vm_file);
}

/* @mm is @task's address space or NULL, and the caller keeps it from being replaced. */
static bool report_address_space(struct task_struct *task, struct mm_struct *mm)
{
	struct spt_mapping mapping = { .task = spt_ids_of(task) };
	unsigned long flags;

	if (mm && spt_mappings_are_reported()) {
		local_irq_save(flags);
		mapping.time = now();
		spt_paths_report_all(&mapping, mm, write_mapping);
		local_irq_restore(flags);
	}
	return mm;
}

/*
 * Reports all the code of @task's process, as if it had been mapped just now.  Returns false if the
 * task has no address space, or if its lock is taken, since a probe cannot wait for that.
 */
bool spt_mappings_report_all(struct task_struct *task)
{
	bool has_mm;

	if (task->flags & PF_KTHREAD)
		return false;
	/* Our own address space needs no lock, and during a rename the lock is held already. */
	if (same_thread_group(task, current))
		return report_address_space(task, current->mm);
	if (!spin_trylock(&task->alloc_lock))
		return false;
	has_mm = report_address_space(task, task->mm);
	spin_unlock(&task->alloc_lock);
	return has_mm;
}
