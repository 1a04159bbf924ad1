// SPDX-License-Identifier: GPL-2.0
/*
 * Limits the events of one ftrace instance to the tasks that are traced.
 *
 * ftrace's own filter, set_event_pid, is a list of IDs.  It cannot follow a name or a cgroup, and
 * it mistakes a new task for the dead one whose ID that has been given.  So this turns each CPU's
 * buffer off while the CPU runs a task that is not traced.  Like set_event_pid, it lets the wakeup
 * of a traced task and the switch to it through: a probe before ftrace's turns the buffer on, and
 * one after it turns the buffer off again.
 */
#include <linux/ring_buffer.h>
#include <linux/smp.h>
#include <linux/trace_events.h>
#include <trace/events/sched.h>

#include "core/hook.h"
#include "sideband/sideband.h"

/* As in tracefs's events/simple_pt/spt_running/format. */
struct running_record {
	struct trace_entry header;
	bool frozen;
};

/* Both are set before the probes are attached.  Holding the file keeps the instance alive. */
static struct trace_event_file *event_file;
static struct trace_buffer *buffer;

static DEFINE_PER_CPU(bool, runs_traced_task);
static DEFINE_PER_CPU(bool, is_disabled);

/* ftrace counts the disables, so they must pair up.  Context: preemption off, not an NMI. */
static void set_recording(bool on)
{
	unsigned long flags;

	local_irq_save(flags);
	if (on && this_cpu_read(is_disabled))
		ring_buffer_record_enable_cpu(buffer, smp_processor_id());
	else if (!on && !this_cpu_read(is_disabled))
		ring_buffer_record_disable_cpu(buffer, smp_processor_id());
	this_cpu_write(is_disabled, !on);
	local_irq_restore(flags);
}

/* Says whether the task that this CPU runs from now on is traced.  Context: interrupts off. */
void spt_event_filter_select(bool traced)
{
	if (!buffer)
		return;
	this_cpu_write(runs_traced_task, traced);
	set_recording(traced);
}

/* Context: interrupts off. */
static void select_no_task(void *unused)
{
	spt_event_filter_select(false);
}

/* Context: a tracepoint's probe, like the next two. */
static void before_wakeup(void *unused, struct task_struct *task)
{
	if (spt_follows(task))
		set_recording(true);
}

static void after_wakeup(void *unused, struct task_struct *task)
{
	set_recording(this_cpu_read(runs_traced_task));
}

/* The probe that comes after ftrace's is in follow.c, and calls spt_event_filter_select(). */
static void before_switch(void *unused, bool preempt, struct task_struct *previous,
			  struct task_struct *next, unsigned int previous_state)
{
	if (spt_follows(next))
		set_recording(true);
}

/* Each probe that turns the buffer on is attached after the one that turns it off again. */
static struct spt_hook hooks[] = {
	SPT_ORDERED_HOOK(sched_waking, after_wakeup, NULL, SPT_AFTER_FTRACE),
	SPT_ORDERED_HOOK(sched_wakeup, after_wakeup, NULL, SPT_AFTER_FTRACE),
	SPT_ORDERED_HOOK(sched_wakeup_new, after_wakeup, NULL, SPT_AFTER_FTRACE),
	SPT_ORDERED_HOOK(sched_waking, before_wakeup, NULL, SPT_BEFORE_FTRACE),
	SPT_ORDERED_HOOK(sched_wakeup, before_wakeup, NULL, SPT_BEFORE_FTRACE),
	SPT_ORDERED_HOOK(sched_wakeup_new, before_wakeup, NULL, SPT_BEFORE_FTRACE),
	SPT_ORDERED_HOOK(sched_switch, before_switch, NULL, SPT_BEFORE_FTRACE),
};

/*
 * A module learns an instance's buffer by writing an event there, even if the instance is off.
 * Returns NULL if the instance has a filter on IDs, or the event a trigger with a condition.
 */
static struct trace_buffer *find_buffer(struct trace_event_file *file)
{
	struct trace_event_buffer event = {};
	struct running_record *record;

	if (file->flags & (EVENT_FILE_FL_PID_FILTER | EVENT_FILE_FL_TRIGGER_COND))
		return NULL;
	preempt_disable();
	record = trace_event_buffer_reserve(&event, file, sizeof(*record));
	if (record) {
		record->frozen = false;
		trace_event_buffer_commit(&event);
	}
	preempt_enable();
	return event.buffer;
}

/* Does nothing if @instance is empty.  spt_event_filter_stop() must follow, even on failure. */
int spt_event_filter_start(const char *instance, struct simple_pt_refusal *why)
{
	struct trace_event_file *file;
	unsigned int i;
	int error = 0;

	if (!instance[0])
		return 0;
	file = trace_get_event_file(instance, "simple_pt", "spt_running");
	if (IS_ERR(file))
		return spt_refuse(why, PTR_ERR(file), "there is no ftrace instance %s", instance);
	event_file = file;
	buffer = find_buffer(file);
	if (!buffer)
		return spt_refuse(why, -EBUSY, "the ftrace instance %s has a filter of its own",
				  instance);
	on_each_cpu(select_no_task, NULL, true);
	for (i = 0; !error && i < ARRAY_SIZE(hooks); i++)
		error = spt_hook_attach(&hooks[i], why);
	return error;
}

/* No call of spt_event_filter_select() may be running, or come later. */
void spt_event_filter_stop(void)
{
	unsigned int i, cpu;

	if (!event_file)
		return;
	for (i = 0; i < ARRAY_SIZE(hooks); i++)
		spt_hook_detach(&hooks[i]);
	tracepoint_synchronize_unregister();
	for_each_possible_cpu(cpu) {
		if (per_cpu(is_disabled, cpu))
			ring_buffer_record_enable_cpu(buffer, cpu);
		per_cpu(is_disabled, cpu) = false;
		per_cpu(runs_traced_task, cpu) = false;
	}
	buffer = NULL;
	trace_put_event_file(event_file);
	event_file = NULL;
}
