// SPDX-License-Identifier: GPL-2.0
/*
 * Address ranges that are given as part of a file.  Each process maps the file somewhere else, and
 * a CPU must know where at a context switch, when it cannot look at mappings.  So they are noted as
 * they are made.  Processes are known by their global IDs.
 */
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/xarray.h>

#include "core.h"

/* No code is ever here. */
#define NOWHERE U64_MAX

static struct file_range {
	const struct inode *inode; /* NULL if this range is not in a file */
	u64 offset;
	struct xarray addresses; /* for each process, where it has @offset */
} ranges[SIMPLE_PT_MAX_RANGES];

static struct file_range *next_file_range(struct file_range *range)
{
	for (; range < ranges + ARRAY_SIZE(ranges); range++) {
		if (range->inode)
			return range;
	}
	return NULL;
}

#define for_each_file_range(range) \
	for (range = next_file_range(ranges); range; range = next_file_range(range + 1))

/* Do the addresses of any range depend on the process?  Any context. */
bool spt_ranges_vary(void)
{
	return next_file_range(ranges);
}

static void set_address(struct file_range *range, pid_t process, void *entry)
{
	int nmi = spt_probe_leave_nmi();

	if (xa_is_err(xa_store(&range->addresses, process, entry, GFP_ATOMIC | __GFP_NOWARN)))
		pr_warn_ratelimited("no memory to apply an address range to process %d\n", process);
	spt_probe_reenter_nmi(nmi);
}

/* Returns whether @vma holds a range.  This and the next two do not sleep. */
bool spt_ranges_note_mapping(pid_t process, const struct vm_area_struct *vma)
{
	struct file_range *range;
	bool found = false;

	if (!vma->vm_file || !(vma->vm_flags & VM_EXEC))
		return false;
	for_each_file_range(range) {
		u64 distance = range->offset - ((u64)vma->vm_pgoff << PAGE_SHIFT);

		if (range->inode != file_inode(vma->vm_file) ||
		    distance >= vma->vm_end - vma->vm_start)
			continue;
		set_address(range, process, xa_mk_value(vma->vm_start + distance));
		found = true;
	}
	return found;
}

void spt_ranges_note_fork(pid_t child, pid_t parent)
{
	struct file_range *range;

	for_each_file_range(range)
		set_address(range, child, xa_load(&range->addresses, parent));
}

void spt_ranges_note_exec(pid_t process)
{
	struct file_range *range;

	for_each_file_range(range)
		xa_erase(&range->addresses, process);
}

/* Fills in the addresses of all ranges, as they are in @process.  Any context. */
void spt_ranges_place(struct spt_stretch *stretch, pid_t process)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		const struct simple_pt_range *range = &stretch->config->ranges[i];
		u64 first = range->first, last = range->last;

		if (ranges[i].inode) {
			void *entry = xa_load(&ranges[i].addresses, process);

			first = entry ? xa_to_value(entry) : NOWHERE;
			last = entry ? min_t(u64, first + range->last - range->first,
					     TASK_SIZE_MAX) :
				       NOWHERE;
		}
		stretch->range_first[i] = first;
		stretch->range_last[i] = last;
	}
}

static void scan_process(struct task_struct *task)
{
	struct mm_struct *mm = get_task_mm(task);
	struct vm_area_struct *vma;

	VMA_ITERATOR(iterator, mm, 0);

	if (!mm)
		return;
	if (!mmap_read_lock_killable(mm)) {
		for_each_vma(iterator, vma)
			spt_ranges_note_mapping(task->tgid, vma);
		mmap_read_unlock(mm);
	}
	mmput(mm);
}

/* Returns the first process whose ID is at least *@id, which it moves on; or NULL. */
static struct task_struct *get_next_process(int *id)
{
	struct task_struct *task = NULL;
	struct pid *pid;

	rcu_read_lock();
	while (!task && (pid = find_ge_pid(*id, &init_pid_ns))) {
		*id = pid_nr(pid) + 1;
		task = get_pid_task(pid, PIDTYPE_TGID);
	}
	rcu_read_unlock();
	return task;
}

/* Catches up with the mappings that were made before anyone took note. */
void spt_ranges_scan(void)
{
	struct task_struct *task;
	int id = 1;

	while (spt_ranges_vary() && (task = get_next_process(&id))) {
		scan_process(task);
		put_task_struct(task);
		cond_resched();
	}
}

/* @setup stays valid until spt_ranges_stop(). */
void spt_ranges_start(const struct spt_setup *setup)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		struct file *file = setup->range_files[i];

		/* Under overlayfs, mappings are of the file beneath. */
		ranges[i].inode = file ? d_real_inode(file->f_path.dentry) : NULL;
		ranges[i].offset = setup->config.ranges[i].first;
		xa_init(&ranges[i].addresses);
	}
}

void spt_ranges_stop(void)
{
	struct file_range *range;

	for_each_file_range(range)
		xa_destroy(&range->addresses);
}
