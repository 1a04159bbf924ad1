// SPDX-License-Identifier: GPL-2.0
/*
 * simple-pt's module parameters, the "knobs".  Each write builds a whole configuration from all of
 * them, and applies it.
 * Context: process, with the module's parameter lock held.
 */
#include <linux/module.h>
#include <linux/slab.h>

#include "core/config.h"
#include "core/hook.h"
#include "core/trace.h"
#include "crash/crash.h"
#include "simple-pt/knobs.h"

#define NR_RANGES 2

static struct {
	unsigned int start;
	unsigned int user;
	unsigned int kernel;
	unsigned int tsc;
	unsigned int dis_retc;
	unsigned int cyc_thresh;
	unsigned int mtc_freq;
	unsigned int psb_freq;
	unsigned int ptw;
	unsigned int fup_on_ptw;
	unsigned int pwr_evt;
	bool disable_branch;

	unsigned int cr3_filter;
	char comm_filter[100];
	unsigned int enumerate_all;
	unsigned int addr_cfg[NR_RANGES];
	u64 addr_start[NR_RANGES];
	u64 addr_end[NR_RANGES];
	u64 trace_start;
	u64 trace_stop;

	unsigned int pt_buffer_order;
	unsigned int pt_num_buffers;
	bool single_range;
	bool clear_on_start;
	bool force;

	unsigned int print_panic_psbs;
	unsigned int log_dump;
} knobs = {
	.user = 1,
	.kernel = 1,
	.tsc = 1,
	.pt_buffer_order = 9,
	.pt_num_buffers = 1,
	.clear_on_start = true,
};

/* Parameters can be written before the module is ready, and after it has begun to unload. */
static bool knobs_live;

static u64 flag_if(bool condition, u64 flag)
{
	return condition ? flag : 0;
}

static u64 config_flags(void)
{
	return flag_if(knobs.user, SIMPLE_PT_USER) | flag_if(knobs.kernel, SIMPLE_PT_KERNEL) |
	       flag_if(knobs.tsc, SIMPLE_PT_TIMESTAMPS) |
	       flag_if(knobs.dis_retc, SIMPLE_PT_NO_RET_COMPRESSION) |
	       flag_if(knobs.ptw, SIMPLE_PT_PTWRITE) |
	       flag_if(knobs.ptw && knobs.fup_on_ptw, SIMPLE_PT_PTWRITE_ADDRESS) |
	       flag_if(knobs.pwr_evt, SIMPLE_PT_POWER_EVENTS) |
	       flag_if(knobs.disable_branch, SIMPLE_PT_NO_BRANCHES) |
	       flag_if(knobs.cr3_filter == 1, SIMPLE_PT_BY_COMM) |
	       flag_if(knobs.cr3_filter > 1, SIMPLE_PT_NO_CHILDREN) |
	       flag_if(knobs.single_range, SIMPLE_PT_SINGLE_RANGE) |
	       flag_if(!knobs.clear_on_start, SIMPLE_PT_APPEND) |
	       flag_if(knobs.force, SIMPLE_PT_FORCE);
}

static void fill_trigger(struct simple_pt_trigger *trigger, u64 address, u64 action)
{
	if (!address)
		return;
	trigger->event = SIMPLE_PT_ON_KERNEL_FUNCTION;
	trigger->action = action;
	trigger->flags = SIMPLE_PT_TRIGGER_ANY_TASK;
	trigger->offset = address;
}

static void fill_config(struct simple_pt_config *config)
{
	u64 nr_buffers = knobs.single_range ? 1 : knobs.pt_num_buffers;
	unsigned int i;

	config->flags = config_flags();
	config->buffer_size = nr_buffers << (PAGE_SHIFT + knobs.pt_buffer_order);
	config->mtc_freq = knobs.mtc_freq;
	config->cyc_thresh = knobs.cyc_thresh;
	config->psb_freq = knobs.psb_freq;
	if (knobs.cr3_filter == 1)
		strscpy(config->comm, knobs.comm_filter, sizeof(config->comm));
	else
		config->pid = knobs.cr3_filter;

	for (i = 0; i < NR_RANGES; i++) {
		config->ranges[i].action = knobs.addr_cfg[i];
		config->ranges[i].first = knobs.addr_start[i];
		config->ranges[i].last = knobs.addr_end[i];
	}
	fill_trigger(&config->triggers[0], knobs.trace_start, SIMPLE_PT_DO_START_CPU);
	fill_trigger(&config->triggers[1], knobs.trace_stop, SIMPLE_PT_DO_STOP_CPU);
}

static int apply_config(struct simple_pt_refusal *why)
{
	bool reserved = knobs.single_range && spt_reserved_is_given();
	int max_order = get_order(reserved ? SPT_MAX_RESERVED_SIZE : SPT_MAX_REGION_SIZE);
	struct simple_pt_config *config;
	int error;

	if (knobs.pt_buffer_order > max_order)
		return spt_refuse(why, -EINVAL, "pt_buffer_order is at most %d", max_order);
	if (!knobs.pt_num_buffers)
		return spt_refuse(why, -EINVAL, "pt_num_buffers is at least 1");

	config = kzalloc(sizeof(*config), GFP_KERNEL);
	if (!config)
		return spt_refuse(why, -ENOMEM, "no memory for the configuration");
	fill_config(config);
	error = spt_trace_configure(SPT_KNOBS, config, why);
	kfree(config);
	if (!error)
		spt_pttp_set_comm(knobs.cr3_filter > 1 ? "" : knobs.comm_filter);
	return error;
}

static int apply_start(struct simple_pt_refusal *why)
{
	if (!knobs.start)
		return spt_trace_stop(SPT_KNOBS, why);
	if (spt_trace_knobs_running())
		return 0;
	/* "spt start" may have replaced the knobs' configuration, so apply it again. */
	return apply_config(why) ?: spt_trace_start(SPT_KNOBS, why);
}

static int apply(const void *changed, struct simple_pt_refusal *why)
{
	if (changed == &knobs.start)
		return apply_start(why);
	if (changed == &knobs.enumerate_all) {
		if (knobs.enumerate_all)
			spt_pttp_list_processes();
	} else if (changed == &knobs.log_dump) {
		if (knobs.log_dump)
			spt_log_on_request(knobs.log_dump);
	} else if (changed == &knobs.print_panic_psbs) {
		spt_crash_set_psbs(knobs.print_panic_psbs);
	} else {
		return apply_config(why);
	}
	return 0;
}

/* insmod sets its values before the knobs are in sysfs.  spt_knobs_init() checks those. */
static int check_writer(void)
{
	if (knobs_live)
		return spt_check_access();
	return THIS_MODULE->mkobj.kobj.state_in_sysfs ? -EBUSY : 0;
}

typedef int knob_parser(const char *text, const struct kernel_param *knob,
			struct simple_pt_refusal *why);

/* A refused write changes nothing.  Its reason can only go to the log. */
static int set_knob(const char *text, const struct kernel_param *knob, knob_parser *parse)
{
	typeof(knobs) before = knobs;
	struct simple_pt_refusal why;
	int error = check_writer();

	if (error)
		return error;
	error = parse(text, knob, &why);
	if (!error && knobs_live)
		error = apply(knob->arg, &why);
	if (error) {
		knobs = before;
		pr_warn("%s is unchanged: %s\n", knob->name, why.reason);
	}
	return error;
}

static int parse_number(const char *text, const struct kernel_param *knob,
			struct simple_pt_refusal *why)
{
	return param_set_uint(text, knob) ? spt_refuse(why, -EINVAL, "expected a number") : 0;
}

static int parse_switch(const char *text, const struct kernel_param *knob,
			struct simple_pt_refusal *why)
{
	return param_set_bool(text, knob) ? spt_refuse(why, -EINVAL, "expected 0, 1, N or Y") : 0;
}

static int parse_comm(const char *text, const struct kernel_param *knob,
		      struct simple_pt_refusal *why)
{
	size_t length = strcspn(text, "\n");

	if (length >= sizeof(knobs.comm_filter))
		return spt_refuse(why, -ENOSPC, "the name is too long");
	strscpy(knobs.comm_filter, text, length + 1);
	return 0;
}

static int parse_address(const char *text, const struct kernel_param *knob,
			 struct simple_pt_refusal *why)
{
	bool for_probe = knob->arg == &knobs.trace_start || knob->arg == &knobs.trace_stop;

	/* Checked even during insmod, because the address reveals the KASLR offset. */
	if (spt_check_access())
		return spt_refuse(why, -EPERM, "addresses need CAP_PERFMON and no lockdown");
	return spt_parse_address(text, for_probe, knob->arg, why);
}

static int set_number(const char *text, const struct kernel_param *knob)
{
	return set_knob(text, knob, parse_number);
}

static int set_switch(const char *text, const struct kernel_param *knob)
{
	return set_knob(text, knob, parse_switch);
}

static int set_comm(const char *text, const struct kernel_param *knob)
{
	return set_knob(text, knob, parse_comm);
}

static int set_address(const char *text, const struct kernel_param *knob)
{
	return set_knob(text, knob, parse_address);
}

/* The device starts and stops the knobs' trace too. */
static int get_start(char *text, const struct kernel_param *knob)
{
	return sysfs_emit(text, "%d\n", spt_trace_knobs_running());
}

static int get_comm(char *text, const struct kernel_param *knob)
{
	return sysfs_emit(text, "%s\n", knobs.comm_filter);
}

static int get_address(char *text, const struct kernel_param *knob)
{
	return spt_check_access() ?: param_get_ullong(text, knob);
}

static const struct kernel_param_ops start_ops = { .set = set_number, .get = get_start };
static const struct kernel_param_ops number_ops = { .set = set_number, .get = param_get_uint };
static const struct kernel_param_ops comm_ops = { .set = set_comm, .get = get_comm };
static const struct kernel_param_ops address_ops = { .set = set_address, .get = get_address };
static const struct kernel_param_ops switch_ops = {
	.flags = KERNEL_PARAM_OPS_FL_NOARG,
	.set = set_switch,
	.get = param_get_bool,
};

module_param_cb(start, &start_ops, &knobs.start, 0644);
MODULE_PARM_DESC(start, "1 starts tracing on every CPU, 0 stops it");
module_param_cb(user, &number_ops, &knobs.user, 0644);
MODULE_PARM_DESC(user, "Trace user space (default 1)");
module_param_cb(kernel, &number_ops, &knobs.kernel, 0644);
MODULE_PARM_DESC(kernel, "Trace the kernel (default 1)");
module_param_cb(tsc, &number_ops, &knobs.tsc, 0644);
MODULE_PARM_DESC(tsc, "Put timestamps into the trace (default 1)");
module_param_cb(dis_retc, &number_ops, &knobs.dis_retc, 0644);
MODULE_PARM_DESC(dis_retc, "Record the target of every return (default 0)");
module_param_cb(cyc_thresh, &number_ops, &knobs.cyc_thresh, 0644);
MODULE_PARM_DESC(cyc_thresh, "The threshold for CYC packets plus one; 0 is off");
module_param_cb(mtc_freq, &number_ops, &knobs.mtc_freq, 0644);
MODULE_PARM_DESC(mtc_freq, "The period of MTC packets plus one; 0 is off");
module_param_cb(psb_freq, &number_ops, &knobs.psb_freq, 0644);
MODULE_PARM_DESC(psb_freq, "n puts a PSB every 2^(n+10) bytes; 0 is as 1");
module_param_cb(ptw, &number_ops, &knobs.ptw, 0644);
MODULE_PARM_DESC(ptw, "Record the operands of PTWRITE (default 0)");
module_param_cb(fup_on_ptw, &number_ops, &knobs.fup_on_ptw, 0644);
MODULE_PARM_DESC(fup_on_ptw, "With ptw, record each PTWRITE's address too (default 0)");
module_param_cb(pwr_evt, &number_ops, &knobs.pwr_evt, 0644);
MODULE_PARM_DESC(pwr_evt, "Record power events (default 0)");
module_param_cb(disable_branch, &switch_ops, &knobs.disable_branch, 0644);
MODULE_PARM_DESC(disable_branch, "Leave out control flow (default N)");

module_param_cb(cr3_filter, &number_ops, &knobs.cr3_filter, 0644);
MODULE_PARM_DESC(cr3_filter, "0 traces all, 1 the tasks of comm_filter; more is a pid");
module_param_cb(comm_filter, &comm_ops, &knobs.comm_filter, 0644);
MODULE_PARM_DESC(comm_filter, "The name of the tasks for cr3_filter=1 and the pttp events");
module_param_cb(enumerate_all, &number_ops, &knobs.enumerate_all, 0644);
MODULE_PARM_DESC(enumerate_all, "Writing 1 lists all processes as pttp/process_cr3 events");
module_param_cb(addr0_cfg, &number_ops, &knobs.addr_cfg[0], 0644);
MODULE_PARM_DESC(addr0_cfg, "Range 0: 0 is off, 1 traces only there, 2 stops there");
module_param_cb(addr0_start, &address_ops, &knobs.addr_start[0], 0600);
MODULE_PARM_DESC(addr0_start, "Range 0's first byte: an address or symbol+offset");
module_param_cb(addr0_end, &address_ops, &knobs.addr_end[0], 0600);
MODULE_PARM_DESC(addr0_end, "Range 0's last byte: an address or symbol+offset");
module_param_cb(addr1_cfg, &number_ops, &knobs.addr_cfg[1], 0644);
MODULE_PARM_DESC(addr1_cfg, "Range 1: 0 is off, 1 traces only there, 2 stops there");
module_param_cb(addr1_start, &address_ops, &knobs.addr_start[1], 0600);
MODULE_PARM_DESC(addr1_start, "Range 1's first byte: an address or symbol+offset");
module_param_cb(addr1_end, &address_ops, &knobs.addr_end[1], 0600);
MODULE_PARM_DESC(addr1_end, "Range 1's last byte: an address or symbol+offset");
module_param_cb(trace_start, &address_ops, &knobs.trace_start, 0600);
MODULE_PARM_DESC(trace_start, "A CPU starts tracing at this kernel address or symbol+offset");
module_param_cb(trace_stop, &address_ops, &knobs.trace_stop, 0600);
MODULE_PARM_DESC(trace_stop, "A CPU stops tracing at this kernel address or symbol+offset");

module_param_cb(pt_buffer_order, &number_ops, &knobs.pt_buffer_order, 0644);
MODULE_PARM_DESC(pt_buffer_order, "A buffer is 2^n pages (default 9)");
module_param_cb(pt_num_buffers, &number_ops, &knobs.pt_num_buffers, 0644);
MODULE_PARM_DESC(pt_num_buffers, "Buffers in each CPU's ring (default 1)");
module_param_cb(single_range, &switch_ops, &knobs.single_range, 0644);
MODULE_PARM_DESC(single_range, "Write to one buffer, without tables or interrupts (default N)");
module_param_cb(clear_on_start, &switch_ops, &knobs.clear_on_start, 0644);
MODULE_PARM_DESC(clear_on_start, "Empty the rings at each start (default Y)");
module_param_cb(force, &switch_ops, &knobs.force, 0644);
MODULE_PARM_DESC(force, "Start even if someone else is tracing (default N)");

module_param_cb(print_panic_psbs, &number_ops, &knobs.print_panic_psbs, 0644);
MODULE_PARM_DESC(print_panic_psbs, "At an oops or a panic, log each CPU's last n sync points");
module_param_cb(log_dump, &number_ops, &knobs.log_dump, 0644);
MODULE_PARM_DESC(log_dump, "Writing n logs each CPU's trace from its last n sync points");

static unsigned long tasklist_lock_ptr;
module_param(tasklist_lock_ptr, ulong, 0400);
MODULE_PARM_DESC(tasklist_lock_ptr, "Ignored; simple-pt's scripts pass it");

static int apply_at_load(struct simple_pt_refusal *why)
{
	int error = spt_reserved_check(knobs.single_range, why) ?: apply_config(why);

	if (error || !(knobs.start || knobs.print_panic_psbs))
		return error;
	error = spt_check_access();
	if (error)
		return spt_refuse(why, error,
				  "start and print_panic_psbs need CAP_PERFMON and no lockdown");
	spt_crash_set_psbs(knobs.print_panic_psbs);
	return knobs.start ? spt_trace_start(SPT_KNOBS, why) : 0;
}

/* Applies the values that were given to insmod. */
int spt_knobs_init(void)
{
	struct simple_pt_refusal why;
	int error;

	kernel_param_lock(THIS_MODULE);
	error = apply_at_load(&why);
	knobs_live = !error;
	kernel_param_unlock(THIS_MODULE);

	if (error)
		pr_err("not loading: %s\n", why.reason);
	return error;
}

void spt_knobs_exit(void)
{
	kernel_param_lock(THIS_MODULE);
	knobs_live = false;
	kernel_param_unlock(THIS_MODULE);
}
