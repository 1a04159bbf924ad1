// SPDX-License-Identifier: GPL-2.0
/*
 * simple-pt's module parameters.  Each write makes a whole configuration of them.
 * Everything here runs under the module's parameter lock.
 */
#include <linux/module.h>

#include "core.h"

static struct {
	unsigned int start;
	unsigned int user;
	unsigned int kernel;
	unsigned int tsc;
	unsigned int dis_retc;
	unsigned int pt_buffer_order;
	unsigned int pt_num_buffers;
	bool clear_on_start;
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

static int apply_config(struct simple_pt_refusal *why)
{
	struct simple_pt_config config = {};

	if (knobs.pt_buffer_order > get_order(SPT_MAX_REGION_SIZE))
		return spt_refuse(why, -EINVAL, "pt_buffer_order is at most %d",
				  get_order(SPT_MAX_REGION_SIZE));
	if (!knobs.pt_num_buffers)
		return spt_refuse(why, -EINVAL, "pt_num_buffers is at least 1");

	config.buffer_size = (u64)knobs.pt_num_buffers << (PAGE_SHIFT + knobs.pt_buffer_order);
	config.flags = (knobs.user ? SIMPLE_PT_USER : 0) | (knobs.kernel ? SIMPLE_PT_KERNEL : 0) |
		       (knobs.tsc ? SIMPLE_PT_TIMESTAMPS : 0) |
		       (knobs.dis_retc ? SIMPLE_PT_NO_RET_COMPRESSION : 0) |
		       (knobs.clear_on_start ? 0 : SIMPLE_PT_APPEND);
	return spt_trace_configure(SPT_KNOBS, &config, why);
}

static int apply_start(struct simple_pt_refusal *why)
{
	return knobs.start ? spt_trace_start(SPT_KNOBS, why) : spt_trace_stop(SPT_KNOBS, why);
}

/* A refused write changes nothing.  Its reason can only go to the log. */
static int set_knob(const char *text, const struct kernel_param *knob,
		    int (*parse)(const char *text, const struct kernel_param *knob))
{
	typeof(knobs) before = knobs;
	struct simple_pt_refusal why;
	int error;

	if (!knobs_live)
		return parse(text, knob);

	error = spt_check_access();
	if (error)
		return error;

	if (parse(text, knob))
		error = spt_refuse(&why, -EINVAL, "the value is malformed");
	else
		error = knob->arg == &knobs.start ? apply_start(&why) : apply_config(&why);
	if (error) {
		knobs = before;
		pr_warn("%s is unchanged: %s\n", knob->name, why.reason);
	}
	return error;
}

static int set_uint_knob(const char *text, const struct kernel_param *knob)
{
	return set_knob(text, knob, param_set_uint);
}

static int set_bool_knob(const char *text, const struct kernel_param *knob)
{
	return set_knob(text, knob, param_set_bool);
}

static const struct kernel_param_ops uint_knob_ops = {
	.set = set_uint_knob,
	.get = param_get_uint,
};

static const struct kernel_param_ops bool_knob_ops = {
	.flags = KERNEL_PARAM_OPS_FL_NOARG,
	.set = set_bool_knob,
	.get = param_get_bool,
};

module_param_cb(start, &uint_knob_ops, &knobs.start, 0644);
MODULE_PARM_DESC(start, "1 starts tracing on every CPU, 0 stops it");
module_param_cb(user, &uint_knob_ops, &knobs.user, 0644);
MODULE_PARM_DESC(user, "Trace user space (default 1)");
module_param_cb(kernel, &uint_knob_ops, &knobs.kernel, 0644);
MODULE_PARM_DESC(kernel, "Trace the kernel (default 1)");
module_param_cb(tsc, &uint_knob_ops, &knobs.tsc, 0644);
MODULE_PARM_DESC(tsc, "Put timestamps into the trace (default 1)");
module_param_cb(dis_retc, &uint_knob_ops, &knobs.dis_retc, 0644);
MODULE_PARM_DESC(dis_retc, "Record the target of every return (default 0)");
module_param_cb(pt_buffer_order, &uint_knob_ops, &knobs.pt_buffer_order, 0644);
MODULE_PARM_DESC(pt_buffer_order, "A buffer is 2^n pages (default 9)");
module_param_cb(pt_num_buffers, &uint_knob_ops, &knobs.pt_num_buffers, 0644);
MODULE_PARM_DESC(pt_num_buffers, "Buffers in each CPU's ring (default 1)");
module_param_cb(clear_on_start, &bool_knob_ops, &knobs.clear_on_start, 0644);
MODULE_PARM_DESC(clear_on_start, "Empty the rings at each start (default Y)");

/* Applies the values that were given to insmod. */
int spt_knobs_init(void)
{
	struct simple_pt_refusal why;
	int error;

	kernel_param_lock(THIS_MODULE);
	error = apply_config(&why);
	if (!error && knobs.start) {
		error = spt_check_access();
		if (error)
			spt_refuse(&why, error, "starting needs CAP_PERFMON and no lockdown");
		else
			error = apply_start(&why);
	}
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
