// SPDX-License-Identifier: GPL-2.0
/* Triggers on user functions.  The on_*() run in the task that hit the uprobe, and may sleep. */
#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <linux/workqueue.h>

#include "core/freeze.h"
#include "sideband/sideband.h"
#include "trigger/trigger.h"

static struct spt_trigger *trigger_of(struct uprobe_consumer *consumer)
{
	return container_of(consumer, struct spt_trigger, user.consumer);
}

/* The key of a timed call.  A thread may be in several at once; @depth is how many enclose it. */
static unsigned long call_key(unsigned int depth)
{
	return (unsigned long)current->pid * (MAX_URETPROBE_DEPTH + 1) + depth;
}

/*
 * Whether the running process can drop the breakpoint for good.  A uprobe enters every process that
 * maps the file.  If we follow one process and its descendants, all others drop it at their first
 * hit.  If we follow a name or a cgroup, every process keeps it, since it may be followed later.
 */
static bool is_bystander(const struct spt_trigger *trigger)
{
	return trigger->setup->process && !spt_trigger_concerns_task(trigger) &&
	       !spt_follows_process(current);
}

static bool wants_breakpoint(UPROBE_FILTER_PARAMETERS(consumer, mm))
{
	return mm != current->mm || !is_bystander(trigger_of(consumer));
}

static int on_entry(UPROBE_ENTRY_PARAMETERS(consumer))
{
	struct spt_trigger *trigger = trigger_of(consumer);

	if (is_bystander(trigger))
		return UPROBE_HANDLER_REMOVE;
	if (!trigger->config->slower_than_ns)
		spt_trigger_hit(trigger, 0);
	else if (spt_trigger_concerns_task(trigger) &&
		 xa_is_err(xa_store(&trigger->user.calls, call_key(current->utask->depth),
				    xa_mk_value(ktime_get_mono_fast_ns()), GFP_KERNEL)))
		spt_freeze_count_missed(1);
	return 0;
}

static int on_return(UPROBE_RETURN_PARAMETERS(consumer))
{
	struct spt_trigger *trigger = trigger_of(consumer);
	void *called = xa_erase(&trigger->user.calls, call_key(current->utask->depth - 1));

	if (called)
		spt_trigger_return(trigger, xa_to_value(called));
	return 0;
}

struct patching {
	struct work_struct work;
	struct spt_trigger *trigger;
};

static void insert_breakpoints(struct work_struct *work)
{
	struct spt_trigger *trigger = container_of(work, struct patching, work)->trigger;

	trigger->user.uprobe = uprobe_attach(trigger->user.inode, trigger->config->offset,
					     &trigger->user.consumer);
}

static void remove_breakpoints(struct work_struct *work)
{
	struct spt_trigger *trigger = container_of(work, struct patching, work)->trigger;

	uprobe_detach(trigger->user.uprobe, trigger->user.inode, trigger->config->offset,
		      &trigger->user.consumer);
}

/*
 * Runs @function in a worker.  The caller may have a fatal signal pending, and then could not fault
 * in other processes' pages, so their breakpoints would stay.
 */
static void patch_in_worker(struct spt_trigger *trigger, work_func_t function)
{
	struct patching patching = { .trigger = trigger };

	INIT_WORK_ONSTACK(&patching.work, function);
	queue_work(system_dfl_wq, &patching.work);
	flush_work(&patching.work);
	destroy_work_on_stack(&patching.work);
}

int spt_user_trigger_attach(struct spt_trigger *trigger, struct simple_pt_refusal *why)
{
	struct file *file = trigger->setup->trigger_files[trigger->index];
	u64 offset = trigger->config->offset;

	/* Under overlayfs, a mapping refers to the underlying file. */
	trigger->user.inode = d_real_inode(file->f_path.dentry);
	if (offset >= i_size_read(trigger->user.inode))
		return spt_refuse(why, -EINVAL, "offset %#llx is past the end of %pD", offset,
				  file);

	xa_init(&trigger->user.calls);
	trigger->user.consumer.filter = wants_breakpoint;
	trigger->user.consumer.handler = on_entry;
	if (trigger->config->slower_than_ns)
		trigger->user.consumer.ret_handler = on_return;
	patch_in_worker(trigger, insert_breakpoints);
	if (IS_ERR(trigger->user.uprobe)) {
		xa_destroy(&trigger->user.calls);
		return spt_refuse(why, -EINVAL, "a uprobe cannot go to offset %#llx of %pD: %pe",
				  offset, file, trigger->user.uprobe);
	}
	return 0;
}

void spt_user_trigger_detach(struct spt_trigger *trigger)
{
	patch_in_worker(trigger, remove_breakpoints);
	xa_destroy(&trigger->user.calls);
}
