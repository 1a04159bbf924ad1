// SPDX-License-Identifier: GPL-2.0
/*
 * Takes references to the tasks, the cgroup and the files that a configuration names.  That must
 * happen in the caller's context, where its IDs and descriptors have their meaning.
 */
#include <linux/cgroup.h>
#include <linux/file.h>
#include <linux/pid.h>
#include <linux/sched/task.h>
#include <linux/slab.h>

#include "core/config.h"
#include "simple-pt/knobs.h"

/* Only regular files are taken.  A reference to our own device would keep it open for ever. */
static int hold_file(struct file **file, u64 fd, struct simple_pt_refusal *why)
{
	*file = fd <= INT_MAX ? fget(fd) : NULL;
	if (!*file)
		return spt_refuse(why, -EBADF, "descriptor %lld is not open", fd);
	if (!S_ISREG(file_inode(*file)->i_mode))
		return spt_refuse(why, -EINVAL, "descriptor %llu is not a regular file's", fd);
	return 0;
}

static int hold_files(struct spt_setup *setup, struct simple_pt_refusal *why)
{
	unsigned int i;
	int error = 0;

	for (i = 0; !error && i < SIMPLE_PT_MAX_RANGES; i++) {
		const struct simple_pt_range *range = &setup->config.ranges[i];

		if (range->action && (range->flags & SIMPLE_PT_RANGE_IN_FILE))
			error = hold_file(&setup->range_files[i], range->fd, why);
	}
	for (i = 0; !error && i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		const struct simple_pt_trigger *trigger = &setup->config.triggers[i];

		if (trigger->event == SIMPLE_PT_ON_USER_FUNCTION)
			error = hold_file(&setup->trigger_files[i], trigger->fd, why);
	}
	return error;
}

/* cr3_filter takes any thread of a process, as in simple-pt. */
static struct pid *get_process_of(pid_t thread)
{
	struct task_struct *task;
	struct pid *process;

	rcu_read_lock();
	task = pid_task(find_vpid(thread), PIDTYPE_PID);
	process = task ? get_task_pid(task, PIDTYPE_TGID) : NULL;
	rcu_read_unlock();
	return process;
}

static int hold_process(struct spt_setup *setup, const struct spt_setup *previous,
			struct simple_pt_refusal *why)
{
	u64 pid = setup->config.pid;

	if (!pid)
		return 0;
	if (pid < PID_MAX_LIMIT)
		setup->process = setup->of_knobs ? get_process_of(pid) : find_get_pid(pid);
	/* If cr3_filter's process has exited, writes to the other knobs must still succeed. */
	if (!setup->process && setup->of_knobs && previous && previous->config.pid == pid)
		setup->process = get_pid(previous->process);
	return setup->process ? 0 : spt_refuse(why, -ESRCH, "there is no process %llu", pid);
}

/* Keeps a reference to the task itself, because an exec may change its ID. */
static int hold_thread(struct spt_setup *setup, struct simple_pt_refusal *why)
{
	u64 tid = setup->config.tid;

	if (!tid)
		return 0;
	if (!setup->process)
		return spt_refuse(why, -EINVAL, "a tid needs the pid of its process");
	rcu_read_lock();
	setup->thread = tid < PID_MAX_LIMIT ? get_pid_task(find_vpid(tid), PIDTYPE_PID) : NULL;
	rcu_read_unlock();
	if (!setup->thread || task_tgid(setup->thread) != setup->process)
		return spt_refuse(why, -ESRCH, "process %llu has no thread %llu", setup->config.pid,
				  tid);
	return 0;
}

static int hold_cgroup(struct spt_setup *setup, struct simple_pt_refusal *why)
{
	u64 id = setup->config.cgroup;
	struct cgroup *cgroup;

	if (!id)
		return 0;
	cgroup = cgroup_get_from_id(id);
	if (IS_ERR_OR_NULL(cgroup))
		return spt_refuse(why, -ENOENT, "there is no cgroup with the ID %llu", id);
	setup->cgroup = cgroup;
	return 0;
}

/* Returns an ERR_PTR() on failure.  @previous, which the result is to replace, may be NULL. */
struct spt_setup *spt_setup_create(const struct simple_pt_config *config, bool of_knobs,
				   const struct spt_setup *previous, struct simple_pt_refusal *why)
{
	struct spt_setup *setup = kzalloc(sizeof(*setup), GFP_KERNEL);
	int error;

	if (!setup)
		return ERR_PTR(spt_refuse(why, -ENOMEM, "no memory for the configuration"));
	setup->config = *config;
	setup->of_knobs = of_knobs;
	error = hold_process(setup, previous, why) ?: hold_thread(setup, why);
	error = error ?: hold_cgroup(setup, why) ?: hold_files(setup, why);
	if (error) {
		spt_setup_free(setup);
		return ERR_PTR(error);
	}
	return setup;
}

static void put_files(struct file **files, unsigned int count)
{
	while (count--) {
		if (files[count])
			fput(files[count]);
	}
}

/* @setup may be NULL. */
void spt_setup_free(struct spt_setup *setup)
{
	if (!setup)
		return;
	put_files(setup->range_files, SIMPLE_PT_MAX_RANGES);
	put_files(setup->trigger_files, SIMPLE_PT_MAX_TRIGGERS);
	if (setup->cgroup)
		cgroup_put(setup->cgroup);
	if (setup->thread)
		put_task_struct(setup->thread);
	put_pid(setup->process);
	kfree(setup);
}

/* Whether the rings are in memory that was reserved at boot.  Context: any. */
bool spt_setup_uses_reserved(const struct spt_setup *setup)
{
	return setup->of_knobs && (setup->config.flags & SIMPLE_PT_SINGLE_RANGE) &&
	       spt_reserved_is_given();
}
