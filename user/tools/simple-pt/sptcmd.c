// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * sptcmd uses the module's parameters and ftrace's top-level buffer. Scripts expect to find its
 * settings and events there, and tracing can continue after sptcmd has exited.
 */
#include <fcntl.h>
#include <string.h>
#include <tracefs/tracefs.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "tools/simple-pt/commands.h"
#include "tools/simple-pt/plumbing.h"
#include "tools/simple-pt/sptcmd.h"
#include "record/host/child.h"

#define KNOBS	    "/sys/module/simple_pt/parameters"
#define MODULE_FILE "simple-pt.ko"

static int set_knob(const char *name, const char *value)
{
	__autofree char *path = xasprintf(KNOBS "/%s", name), *line = xasprintf("%s\n", value);
	__autoclose int knob = open(path, O_WRONLY | O_CLOEXEC);

	if (knob < 0 || write_all(knob, line, strlen(line)))
		return fail("cannot set the knob %s to '%s': %m; dmesg has the module's reason",
			    name, value);
	return 0;
}

static int set_flag(const char *name, bool value)
{
	return set_knob(name, value ? "1" : "0");
}

static u64 knob_value(const char *name)
{
	__autofree char *path = xasprintf(KNOBS "/%s", name);
	__autofree char *text = read_first_line(path);

	return text ? strtoull(text, NULL, 0) : 0;
}

static int load_module(const struct sptcmd_options *options)
{
	const char *force = options->force ? "force=1" : NULL;
	const char *const rmmod[] = { "/sbin/rmmod", "simple_pt", NULL };
	const char *const insmod[] = { "/sbin/insmod", MODULE_FILE, force, NULL };
	const char *const modprobe[] = { "/sbin/modprobe", "simple-pt", force, NULL };
	const char *const *load = access(MODULE_FILE, R_OK) ? modprobe : insmod;

	if (options->reload && !access(KNOBS, F_OK) && run_program(*rmmod, rmmod, NULL))
		return -1;
	if (access(KNOBS, F_OK) && run_program(*load, load, NULL))
		return fail("the module is not loaded; run 'insmod' on " MODULE_FILE " first");
	return 0;
}

static int set_events(bool sideband, bool msr)
{
	static const char *const events[] = { "msr", "exec_cr3", "mmap_cr3", "process_cr3" };

	for (size_t i = 0; i < ARRAY_SIZE(events); i++)
		if (tracefs_event_file_write(NULL, "pttp", events[i], "enable",
					     (i ? sideband : msr) ? "1" : "0") < 0)
			return fail("cannot switch the ftrace event pttp/%s: %m", events[i]);
	return 0;
}

static int set_range(size_t index, const struct sptcmd_range *range)
{
	__autofree char *start = xasprintf("addr%zu_start", index);
	__autofree char *end = xasprintf("addr%zu_end", index);
	__autofree char *cfg = xasprintf("addr%zu_cfg", index);

	/* Disable it first: the new start with the old end may not be a valid range. */
	if (set_knob(cfg, "0"))
		return -1;
	if (!range->start)
		return 0;
	return set_knob(start, range->start) || set_knob(end, range->end) ||
	       set_knob(cfg, range->stops ? "2" : "1");
}

static int set_knobs(const struct sptcmd_options *options)
{
	for (size_t i = 0; i < SPTCMD_MAX_RANGES; i++)
		if (set_range(i, &options->ranges[i]))
			return -1;
	return set_knob("comm_filter", options->comm ?: "") ||
	       set_flag("cr3_filter", options->comm) || set_flag("kernel", !options->no_kernel) ||
	       set_flag("user", !options->no_user) || set_flag("dis_retc", options->dis_retc) ||
	       set_flag("force", options->force) ||
	       set_knob("mtc_freq", options->mtc_freq ?: "0") ||
	       set_knob("cyc_thresh", options->cyc_thresh ?: "0") ||
	       set_knob("psb_freq", options->psb_freq ?: "0") ||
	       set_flag("disable_branch", options->disable_branch) ||
	       set_flag("ptw", options->ptw) || set_flag("fup_on_ptw", options->fup_on_ptw) ||
	       set_flag("pwr_evt", options->pwr_evt) ||
	       set_knob("trace_start", options->trace_start ?: "0") ||
	       set_knob("trace_stop", options->trace_stop ?: "0");
}

static int stop(const struct sptcmd_options *options)
{
	return set_flag("start", false) || (!options->keep && set_events(false, false));
}

static int start(const struct sptcmd_options *options)
{
	if (options->no_kernel && !options->comm)
		notice("warning: without the kernel, a trace cannot tell processes apart; add --comm");
	if (check_ring_files(options->prefix) || set_flag("start", false) || set_knobs(options) ||
	    set_events(true, options->msr_trace))
		return -1;
	if (tracefs_instance_file_clear(NULL, "trace") || tracefs_trace_on(NULL))
		return fail("cannot empty and start ftrace's buffer: %m");
	if (set_flag("enumerate_all", options->enumerate) ||
	    write_maps(options->prefix, options->enumerate) || write_cpuid(options->prefix) ||
	    remove_kernel(options->prefix) || set_flag("start", true)) {
		set_events(false, false);
		return -1;
	}
	return 0;
}

static int save_with(const struct sptcmd_options *options, const struct module_device *device)
{
	__autofree char *events = tracefs_instance_file_read(NULL, "trace", NULL);
	const char *prefix = options->prefix;

	if (!events)
		return fail("cannot read ftrace's buffer: %m");
	if (dump_rings(device, prefix) || write_cpuid(prefix) ||
	    write_sideband(prefix, events, device->cpus.items, knob_value("mtc_freq")) ||
	    (options->msr_trace && write_msr_trace(prefix, events)))
		return -1;
	printf("Wrote sideband to %s.sideband\n", prefix);
	return 0;
}

/*
 * Saves the kernel's code before tracing stops. Stopping removes the module's probes, and the code
 * would then differ from what ran.
 */
static int keep_kernel(const struct sptcmd_options *options, const struct module_device *device)
{
	if (!knob_value("start") || !knob_value("kernel"))
		return 0;
	return module_control(device, SIMPLE_PT_PAUSE, NULL) ?:
							       write_kernel(options->prefix, device);
}

/* With @go_on, tracing restarts afterwards, so the ftrace events stay enabled. */
static int finish(const struct sptcmd_options *options, bool dumps, bool go_on)
{
	int error = options->print_regs ? print_registers() : 0;
	struct module_device device;
	__autofree char *blocker = module_open(&device);

	error |= blocker ? fail("%s", blocker) : keep_kernel(options, &device);
	if (go_on ? set_flag("start", false) : stop(options)) {
		module_close(&device);
		return -1;
	}
	if (dumps && !blocker)
		error |= save_with(options, &device);
	module_close(&device);
	return (go_on && set_flag("start", true)) || error;
}

static int trace_child(const struct sptcmd_options *options, struct child *child)
{
	int status;

	if (start(options))
		return EXIT_CANCELED;
	status = child_release(child);
	if (status) {
		stop(options);
		return status;
	}
	/* Unlike "spt record", this does not wait for the command's children. */
	while (!child->ended && child_wait(child, -1))
		;
	return finish(options, !options->dont_dump, false) ? EXIT_CANCELED : 0;
}

static int trace_command(const struct sptcmd_options *options)
{
	__autofree char *program = NULL;
	int status = child_find_program(*options->command, &program), command_status;
	struct child child;

	if (status)
		return status;
	child_hold_signals();
	if (child_create(&child, program, options->command, environ))
		return EXIT_CANCELED;
	status = trace_child(options, &child);
	command_status = child_finish(&child);
	return status ?: command_status;
}

int run_sptcmd(int argc, char **argv)
{
	struct sptcmd_options options;
	int error;

	sptcmd_parse(argc, argv, &options);
	if (geteuid())
		error = fail("sptcmd needs root; run it with sudo");
	else if (load_module(&options))
		error = -1;
	else if (options.dump)
		error = finish(&options, !options.dont_dump,
			       !options.disable && knob_value("start"));
	else if (options.disable)
		error = finish(&options, false, false);
	else if (options.enable)
		error = start(&options) || puts("PT running") < 0;
	else
		return trace_command(&options);
	return error ? EXIT_CANCELED : EXIT_SUCCESS;
}
