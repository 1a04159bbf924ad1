// SPDX-License-Identifier: GPL-2.0
/*
 * Address ranges that are given as offsets into a file.  Each process maps the file at a different
 * address.  A CPU needs that address at a context switch, where it cannot look at the mappings, so
 * we record it when the mapping is made.  Processes are identified by their global IDs.
 *
 * Mappings are seen in probes, which can neither allocate nor take a lock.  So each range has a
 * hash table of fixed size.  The low bits of the ID choose a bucket.  An entry is one word, with
 * the high bits of the ID and the address.  Only one task at a time changes a process's entry.
 */
#include <linux/bitfield.h>
#include <linux/pid_namespace.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "core/config.h"
#include "sideband/ranges.h"

/* The address for a range that the process has not mapped.  No code can be there. */
#define NOWHERE U64_MAX

#define ENTRY_TAG     GENMASK_ULL(63, 56)
#define ENTRY_ADDRESS GENMASK_ULL(55, 0)
#define NR_BUCKETS    (PID_MAX_LIMIT >> 8)
#define BUCKET_SIZE   16

static struct file_range {
	const struct inode *inode; /* NULL if this range is not in a file */
	u64 offset;
	u64 (*buckets)[BUCKET_SIZE]; /* each process's address of @offset; 0 is a free entry */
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

/* Whether any range's address depends on the process.  Context: any. */
bool spt_ranges_vary(void)
{
	return next_file_range(ranges);
}

/* Returns NULL if @process has not mapped the range.  Context: any. */
static u64 *find_entry(const struct file_range *range, pid_t process)
{
	u64 *bucket = range->buckets[process % NR_BUCKETS];
	unsigned int i;

	for (i = 0; i < BUCKET_SIZE; i++) {
		u64 entry = READ_ONCE(bucket[i]);

		if (entry && FIELD_GET(ENTRY_TAG, entry) == process / NR_BUCKETS)
			return &bucket[i];
	}
	return NULL;
}

/* Returns 0 if @process has not mapped the range.  Context: any. */
static u64 get_address(const struct file_range *range, pid_t process)
{
	const u64 *entry = find_entry(range, process);

	return entry ? FIELD_GET(ENTRY_ADDRESS, READ_ONCE(*entry)) : 0;
}

/* An @address of 0 frees the entry.  Context: any. */
static void set_address(struct file_range *range, pid_t process, u64 address)
{
	u64 value =
		FIELD_PREP(ENTRY_TAG, process / NR_BUCKETS) | FIELD_PREP(ENTRY_ADDRESS, address);
	u64 *bucket = range->buckets[process % NR_BUCKETS], *entry = find_entry(range, process);
	unsigned int i;

	if (entry)
		WRITE_ONCE(*entry, address ? value : 0);
	if (entry || !address)
		return;
	for (i = 0; i < BUCKET_SIZE; i++) {
		if (!cmpxchg(&bucket[i], 0, value))
			return;
	}
	pr_warn_once("too many processes to apply an address range to process %d\n", process);
}

/* Records the address of each range in @vma, and returns whether there was one.  Context: any. */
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
		set_address(range, process, vma->vm_start + distance);
		found = true;
	}
	return found;
}

/* Context: any. */
void spt_ranges_note_fork(pid_t child, pid_t parent)
{
	struct file_range *range;

	for_each_file_range(range)
		set_address(range, child, get_address(range, parent));
}

/* Called at an exec, and when a process ends.  Context: any. */
void spt_ranges_forget(pid_t process)
{
	struct file_range *range;

	for_each_file_range(range)
		set_address(range, process, 0);
}

/* Fills in the addresses that the ranges have in @process.  Context: any. */
void spt_ranges_place(struct spt_stretch *stretch, pid_t process)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		const struct simple_pt_range *range = &stretch->config->ranges[i];
		u64 first = range->first, last = range->last;

		if (ranges[i].inode) {
			first = get_address(&ranges[i], process) ?: NOWHERE;
			last = first == NOWHERE ? NOWHERE :
						  min_t(u64, first + range->last - range->first,
							TASK_SIZE_MAX);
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

/* Returns the first process whose ID is at least *@id, or NULL.  Advances *@id past it. */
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

/* Records the mappings that were made before the probes were attached. */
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

/* @setup stays valid until spt_ranges_stop(), which must follow even if this fails. */
int spt_ranges_start(const struct spt_setup *setup)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		struct file *file = setup->range_files[i];

		if (!file)
			continue;
		ranges[i].buckets = kvcalloc(NR_BUCKETS, sizeof(*ranges[i].buckets), GFP_KERNEL);
		if (!ranges[i].buckets)
			return -ENOMEM;
		/* Under overlayfs, a mapping refers to the underlying file. */
		ranges[i].inode = d_real_inode(file->f_path.dentry);
		ranges[i].offset = setup->config.ranges[i].first;
	}
	return 0;
}

void spt_ranges_stop(void)
{
	struct file_range *range;

	for_each_file_range(range)
		kvfree(range->buckets);
	memset(ranges, 0, sizeof(ranges));
}
