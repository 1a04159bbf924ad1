// SPDX-License-Identifier: GPL-2.0
/*
 * Looks up the paths of mapped files.  Mappings are seen in kprobes, which cannot do that: a
 * breakpoint counts as an NMI, and under PREEMPT_RT d_path() sleeps during a rename.  So a probe
 * queues the mapping with a reference to its file, and a worker reports it with the path.
 */
#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/irq_work.h>
#include <linux/workqueue.h>

#include "compat/compat.h"
#include "sideband/sideband.h"

#define QUEUE_LENGTH 2048
#define DELETED	     " (deleted)"

struct lookup {
	struct spt_mapping mapping;
	spt_mapping_reporter *report;
	bool was_deleted;
	struct file *file; /* set last; NULL while the slot is free or being filled */
};

/* Any number of probes take slots at @head.  Only the worker moves @tail. */
static struct lookup queue[QUEUE_LENGTH];
static atomic_t head, tail;
static struct workqueue_struct *workqueue;
/* pttp's events can be enabled before the module's init has run, and stay so after its exit. */
static bool has_worker;

static void report_lookup(struct lookup *lookup)
{
	static char buffer[SPT_EVENT_PATH_SIZE];
	const struct path *place = file_user_path(lookup->file);
	char *path = d_path(place, buffer, sizeof(buffer));
	size_t length = IS_ERR(path) ? 0 : strlen(path);

	/* It is reported as it was when it was mapped. */
	if (!lookup->was_deleted && d_unlinked(place->dentry) && length > strlen(DELETED) &&
	    !strcmp(path + length - strlen(DELETED), DELETED))
		path[length - strlen(DELETED)] = '\0';
	lookup->mapping.path = length ? path : "";
	lookup->report(&lookup->mapping);
}

static void work_through_queue(struct work_struct *work)
{
	for (;;) {
		unsigned int next = atomic_read(&tail);
		struct lookup *lookup = &queue[next % QUEUE_LENGTH];

		/* Pairs with spt_paths_report().  Whoever fills the slot will call again. */
		if (!smp_load_acquire(&lookup->file))
			return;
		report_lookup(lookup);
		fput(lookup->file);
		lookup->file = NULL;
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

static struct lookup *take_slot(void)
{
	int taken = atomic_read(&head);

	do {
		/* Pairs with work_through_queue().  A stale @taken may lie behind the tail. */
		if ((int)((unsigned int)taken - atomic_read_acquire(&tail)) >= QUEUE_LENGTH)
			return NULL;
	} while (!atomic_try_cmpxchg(&head, &taken, (unsigned int)taken + 1));
	return &queue[(unsigned int)taken % QUEUE_LENGTH];
}

/*
 * Has @report called for @mapping with the path of @file, soon and in the order of these calls.  If
 * the worker is far behind, that happens at once and without a path.  Any context, preemption off.
 */
void spt_paths_report(struct spt_mapping *mapping, struct file *file, spt_mapping_reporter *report)
{
	/* Pairs with spt_paths_init(). */
	struct lookup *lookup = smp_load_acquire(&has_worker) ? take_slot() : NULL;

	if (!lookup) {
		mapping->path = "";
		report(mapping);
		return;
	}
	lookup->mapping = *mapping;
	lookup->report = report;
	lookup->was_deleted = d_unlinked(file_user_path(file)->dentry);
	/* Pairs with work_through_queue(). */
	smp_store_release(&lookup->file, get_file(file));
	irq_work_queue(&wake_work);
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
 * The worker's paths begin at the machine's root.  This returns what they have in front of the
 * caller's root, which is "" unless it is in a chroot; the text is in @buffer.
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
	/* Unbound, so that it can run beside the traced task rather than in its place. */
	workqueue = alloc_workqueue("simple-pt", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!workqueue)
		return -ENOMEM;
	/* Pairs with spt_paths_report(). */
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
