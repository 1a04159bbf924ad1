// SPDX-License-Identifier: GPL-2.0
/* Loading and unloading. */
#include <linux/module.h>

#include "core/trace.h"
#include "sideband/sideband.h"
#include "simple-pt/knobs.h"

static void remove_hardware(void)
{
	if (spt_hardware.remove)
		spt_hardware.remove();
}

static int __init spt_init(void)
{
	struct simple_pt_refusal why;
	int error;

	error = spt_hardware.probe(&why);
	if (error) {
		pr_err("not loading: %s\n", why.reason);
		return error;
	}

	error = spt_paths_init();
	if (error)
		goto exit_hardware;
	error = spt_pttp_init();
	if (error)
		goto exit_paths;
	error = spt_trace_init();
	if (error)
		goto exit_pttp;
	error = spt_knobs_init();
	if (error)
		goto exit_trace;
	error = spt_device_init();
	if (error)
		goto exit_knobs;
	return 0;

exit_knobs:
	spt_knobs_exit();
exit_trace:
	spt_trace_exit();
exit_pttp:
	spt_pttp_exit();
exit_paths:
	spt_paths_exit();
exit_hardware:
	remove_hardware();
	return error;
}
module_init(spt_init);

static void __exit spt_exit(void)
{
	spt_device_exit();
	spt_knobs_exit();
	spt_trace_exit();
	spt_pttp_exit();
	spt_paths_exit();
	remove_hardware();
}
module_exit(spt_exit);

MODULE_DESCRIPTION("Records every branch with the processor's trace hardware");
MODULE_LICENSE("GPL");
