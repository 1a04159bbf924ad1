// SPDX-License-Identifier: GPL-2.0
/*
 * Looks up the paths of mapped files.
 *
 * We learn of mappings in kprobes, which cannot call d_path(): the kernel treats a breakpoint as an
 * NMI, and under PREEMPT_RT d_path() sleeps during a rename.  So a probe queues the mapping with a
 * reference to its file, and a worker reports it with the path.  A probe cannot walk a process's
 * existing mappings either, so the worker does that too.
 */
#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/irq_work.h>
#include <linux/sched/mm.h>
#include <linux/workqueue.h>

#include "sideband/sideband.h"

#define QUEUE_LENGTH 2048
#define DELETED	     " (deleted)"

struct lookup {
	struct spt_mapping mapping;
	spt_mapping_reporter *report;
	struct file *file;
	struct mm_struct *mm; /* in place of @file: report all its code */
	bool was_deleted;
	bool filled;
};

/* Any number of probes take slots at @head.  Only the worker moves @tail. */
static struct lookup queue[QUEUE_LENGTH];
static atomic_t head, tail;
static struct workqueue_struct *workqueue;
/* pttp's events can be enabled before the module's init has run, and stay so after its exit. */
static bool has_worker;

/*
 * Whether the task has made a file's pages writable and written to them.  VM_ACCOUNT stays when
 * they are protected again.  An anon_vma alone may come from the breakpoint of a uprobe.
 * Context: any.
 */
static bool was_written(const struct vm_area_struct *vma)
{
	return vma->vm_file && vma->vm_flags & VM_ACCOUNT && vma->anon_vma;
}

/* Fills in @mapping with what /proc/PID/maps would show, except a file's path.  Context: any. */
void spt_describe_mapping(struct spt_mapping *mapping, struct vm_area_struct *vma)
{
	*mapping = (struct spt_mapping){
		.task = mapping->task,
		.time = mapping->time,
		.address = vma->vm_start,
		.length = vma->vm_end - vma->vm_start,
		.writable = vma->vm_flags & VM_WRITE || was_written(vma),
		.path = "",
	};
	if (vma->vm_file) {
		const struct inode *inode = file_user_inode(vma->vm_file);
		struct timespec64 mtime = inode_get_mtime(inode);

		mapping->offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
		mapping->inode = inode->i_ino;
		mapping->mtime_ns = timespec64_to_ns(&mtime);
		mapping->device = inode->i_sb->s_dev;
	} else if (vma->vm_ops && vma->vm_ops->name) {
		mapping->path = vma->vm_ops->name(vma) ?: "";
	}
}

static void report_file(struct lookup *lookup, struct file *file)
{
	static char buffer[SPT_EVENT_PATH_SIZE];
	const struct path *place = file_user_path(file);
	char *path = d_path(place, buffer, sizeof(buffer));
	size_t length = IS_ERR(path) ? 0 : strlen(path);

	/* If the file was deleted after it was mapped, report the path that it had then. */
	if (!lookup->was_deleted && d_unlinked(place->dentry) && length > strlen(DELETED) &&
	    !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
	lookup->mapping.path = length ? path : "";
	lookup->report(&lookup->mapping);
}

static void report_address_space(struct lookup *lookup)
{
	struct vm_area_struct *vma;

	VMA_ITERATOR(iterator, lookup->mm, 0);

	mmap_read_lock(lookup->mm);
	for_each_vma(iterator, vma) {
		if (!(vma->vm_flags & VM_EXEC))
			continue;
		spt_describe_mapping(&lookup->mapping, vma);
		if (vma->vm_file) {
			spt_files_hold(vma->vm_file);
			report_file(lookup, vma->vm_file);
		} else {
			lookup->report(&lookup->mapping);
		}
	}
	mmap_read_unlock(lookup->mm);
}

static void work_through_queue(struct work_struct *work)
{
	for (;;) {
		unsigned int next = atomic_read(&tail);
		struct lookup *lookup = &queue[next % QUEUE_LENGTH];

		/* Pairs with submit(), which queues this work again when it fills the slot. */
		if (!smp_load_acquire(&lookup->filled))
			return;
		if (lookup->mm) {
			report_address_space(lookup);
			mmput(lookup->mm);
		} else if (lookup->file) {
			report_file(lookup, lookup->file);
			fput(lookup->file);
		} else {
			lookup->report(&lookup->mapping);
		}
		*lookup = (struct lookup){};
		/* Pairs with take_slot(). */
		atomic_set_release(&tail, next + 1);
		cond_resched();
	}
}

static DECLARE_WORK(lookup_work, work_through_queue);

static void wake_worker(struct irq_work *work)
{
	queue_work(workqueue, &lookup_work);
}

static struct irq_work wake_work = IRQ_WORK_INIT_HARD(wake_worker);

/* Returns NULL if the queue is full.  Context: any, with preemption off. */
static struct lookup *take_slot(void)
{
	int taken = atomic_read(&head);

	/* Pairs with spt_paths_init(). */
	if (!smp_load_acquire(&has_worker))
		return NULL;
	do {
		/* Pairs with work_through_queue().  A stale @taken may lie behind the tail. */
		if ((int)((unsigned int)taken - atomic_read_acquire(&tail)) >= QUEUE_LENGTH)
			return NULL;
	} while (!atomic_try_cmpxchg(&head, &taken, (unsigned int)taken + 1));
	return &queue[(unsigned int)taken % QUEUE_LENGTH];
}

/* Context: any, with preemption off. */
static void submit(struct lookup *lookup, const struct spt_mapping *mapping,
		   spt_mapping_reporter *report)
{
	lookup->mapping = *mapping;
	lookup->report = report;
	/* Pairs with work_through_queue(). */
	smp_store_release(&lookup->filled, true);
	irq_work_queue(&wake_work);
}

/*
 * Queues @mapping.  The worker will add the path of @file and call @report, in the order of these
 * calls.  If the queue is full, @report is called at once, without a path.  With a NULL @file, the
 * mapping keeps its own path, which must be a constant.
 * Context: any, with preemption off.
 */
void spt_paths_report(struct spt_mapping *mapping, struct file *file, spt_mapping_reporter *report)
{
	struct lookup *lookup = take_slot();

	if (!lookup) {
		mapping->path = "";
		report(mapping);
		return;
	}
	if (file) {
		lookup->file = get_file(file);
		lookup->was_deleted = d_unlinked(file_user_path(file)->dentry);
	}
	submit(lookup, mapping, report);
}

/*
 * Like spt_paths_report(), for each executable mapping in @mm, whose mm_users must not be 0.
 * @mapping gives the task and the time.
 * Context: any, with preemption off.
 */
void spt_paths_report_all(const struct spt_mapping *mapping, struct mm_struct *mm,
			  spt_mapping_reporter *report)
{
	struct lookup *lookup = take_slot();

	if (!lookup)
		return;
	mmget(mm);
	lookup->mm = mm;
	submit(lookup, mapping, report);
}

/* Returns when all that has been queued so far is reported. */
void spt_paths_flush(void)
{
	unsigned int end = atomic_read(&head);

	while ((int)(end - atomic_read_acquire(&tail)) > 0) {
		queue_work(workqueue, &lookup_work);
		flush_work(&lookup_work);
	}
}

struct root_lookup {
	struct work_struct work;
	struct path root;
	char *buffer;
	const char *path;
};

static void look_up_root(struct work_struct *work)
{
	struct root_lookup *lookup = container_of(work, struct root_lookup, work);

	lookup->path = d_path(&lookup->root, lookup->buffer, SPT_EVENT_PATH_SIZE);
}

/*
 * Returns the caller's root directory as the worker sees it, using @buffer.  That is "" unless the
 * caller is in a chroot.  The worker's paths start at the machine's root, so they have this prefix.
 */
const char *spt_paths_root(char buffer[SPT_EVENT_PATH_SIZE])
{
	struct root_lookup lookup = { .buffer = buffer };

	get_fs_root(current->fs, &lookup.root);
	INIT_WORK_ONSTACK(&lookup.work, look_up_root);
	queue_work(workqueue, &lookup.work);
	flush_work(&lookup.work);
	destroy_work_on_stack(&lookup.work);
	path_put(&lookup.root);
	return IS_ERR(lookup.path) || !strcmp(lookup.path, "/") ? "" : lookup.path;
}

int spt_paths_init(void)
{
	/* Unbound, so that the worker can use another CPU and need not preempt the traced task. */
	workqueue = alloc_workqueue("simple-pt", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!workqueue)
		return -ENOMEM;
	/* Pairs with take_slot(). */
	smp_store_release(&has_worker, true);
	return 0;
}

void spt_paths_exit(void)
{
	WRITE_ONCE(has_worker, false);
	synchronize_rcu();
	spt_paths_flush();
	irq_work_sync(&wake_work);
	destroy_workqueue(workqueue);
}
