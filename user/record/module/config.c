// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/recorder/function.h"
#include "record/module/config.h"
#include "record/module/event-log.h"

struct draft {
	const struct trace_options *options;
	struct simple_pt_config *config;
	VEC(int) files;
	bool names_kernel; /* a range or a trigger is in it */
};

u64 module_default_ring_size(const struct module_device *device, bool stream)
{
	u64 limit = U64_MAX;

	vec_for_each(caps, &device->cpus)
		limit = min(limit, caps->max_buffer_size);
	return default_ring_size(device->cpus.count, limit, stream);
}

static int set_timing(struct draft *draft, const struct module_device *device)
{
	enum timing timing = draft->options->timing;
	u64 choices = timing == TIMING_TSC ? 0 : U64_MAX << PREFERRED_MTC_FREQ;

	vec_for_each(caps, &device->cpus)
		choices &= caps->mtc_freqs;
	if (device->cpus.items->protocol == SIMPLE_PT_PROTOCOL_N_TRACE && timing > TIMING_TSC)
		return fail(
			"--timing=mtc and --timing=cyc are Intel PT's; N-Trace dates every message");
	if (!choices && (timing == TIMING_MTC || timing == TIMING_CYC))
		return fail("this CPU has only coarse timestamps; use --timing=tsc");
	draft->config->mtc_freq = __builtin_ffsll((long long)choices);
	draft->config->cyc_thresh = timing == TIMING_CYC;
	return 0;
}

static int set_cpus(struct draft *draft, const struct module_device *device)
{
	cpu_set_t missing = draft->options->cpus;

	vec_for_each(caps, &device->cpus)
		CPU_CLR(caps->cpu, &missing);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &missing))
			return fail("there is no CPU %d that can trace; change -C", cpu);
		if (CPU_ISSET(cpu, &draft->options->cpus))
			draft->config->cpus[cpu / 64] |= BIT(cpu % 64);
	}
	return 0;
}

static int open_file(struct draft *draft, const struct function_extent *function, u64 *fd)
{
	int file = open(function->file, O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return fail("cannot open %s: %m", function->file);
	*vec_push(&draft->files) = file;
	*fd = file;
	return 0;
}

static int set_range(struct draft *draft, const struct function_range *wanted,
		     struct simple_pt_range *range)
{
	struct function_extent function;
	bool in_file;

	if (find_range(draft->options, wanted, &function))
		return -1;
	in_file = *function.file;
	draft->names_kernel |= !in_file;
	*range = (struct simple_pt_range){
		.action = wanted->stops ? SIMPLE_PT_RANGE_STOP : SIMPLE_PT_RANGE_FILTER,
		.flags = in_file ? SIMPLE_PT_RANGE_IN_FILE : 0,
		.first = function.start,
		.last = function.start + function.size - 1,
	};
	return in_file ? open_file(draft, &function, &range->fd) : 0;
}

static int set_name(struct draft *draft, struct simple_pt_trigger *trigger, u64 event,
		    const char *name)
{
	draft->names_kernel = true;
	trigger->event = event;
	if (strlen(name) >= sizeof(trigger->name))
		return fail("the trigger '%s' is over the limit of %zu bytes; shorten it", name,
			    sizeof(trigger->name) - 1);
	memcpy(trigger->name, name, strlen(name));
	return 0;
}

/* By its name, because the module may be loaded later, or again at another address. */
static int set_module_trigger(struct draft *draft, const char *name, size_t module_length,
			      struct simple_pt_trigger *trigger)
{
	__autofree char *folder = NULL;
	struct function_extent function;

	if (set_name(draft, trigger, SIMPLE_PT_ON_KERNEL_FUNCTION, name))
		return -1;
	trigger->flags = SIMPLE_PT_TRIGGER_AWAIT_MODULE;
	trigger->slower_than_ns = draft->options->slower_than_ns;
	/* As for modprobe, '-' and '_' in a module's name are the same. */
	for (size_t i = 0; i < module_length; i++)
		if (trigger->name[i] == '-')
			trigger->name[i] = '_';
	folder = xasprintf("/sys/module/%.*s", (int)module_length, trigger->name);
	if (!access(folder, F_OK))
		return find_traced_function(draft->options, name, &function);
	notice("the module %.*s is not loaded; the trigger waits for it", (int)module_length, name);
	return 0;
}

static int set_trigger(struct draft *draft, const struct trigger *wanted,
		       struct simple_pt_trigger *trigger)
{
	struct function_extent function;

	switch (wanted->kind) {
	case TRIGGER_SIGNAL:
		return 0;
	case TRIGGER_CRASH:
		trigger->event = SIMPLE_PT_ON_CRASH;
		return 0;
	case TRIGGER_TRACEPOINT:
		return set_name(draft, trigger, SIMPLE_PT_ON_TRACEPOINT, wanted->name);
	case TRIGGER_LOG:
		/* A watchdog reports from its own thread or timer. */
		trigger->flags = SIMPLE_PT_TRIGGER_ANY_TASK;
		return set_name(draft, trigger, SIMPLE_PT_ON_LOG, wanted->name);
	default:
		if (module_name_length(wanted->name))
			return set_module_trigger(draft, wanted->name,
						  module_name_length(wanted->name), trigger);
		if (find_traced_function(draft->options, wanted->name, &function))
			return -1;
		trigger->event =
			*function.file ? SIMPLE_PT_ON_USER_FUNCTION : SIMPLE_PT_ON_KERNEL_FUNCTION;
		draft->names_kernel |= !*function.file;
		trigger->offset = function.start;
		trigger->slower_than_ns = draft->options->slower_than_ns;
		return *function.file ? open_file(draft, &function, &trigger->fd) : 0;
	}
}

static u64 choose_modes(const struct draft *draft)
{
	return (traces_user(draft->options) ? SIMPLE_PT_USER : 0) |
	       (traces_kernel(draft->options, draft->names_kernel) ? SIMPLE_PT_KERNEL : 0);
}

/* It costs nothing unless the traced code has PTWRITE, and then it is wanted. */
static u64 choose_ptwrite(const struct module_device *device)
{
	u64 flag = SIMPLE_PT_PTWRITE;

	vec_for_each(caps, &device->cpus)
		flag &= caps->config_flags;
	return flag;
}

/* Some CPUs cannot do what is only a default. */
static void adapt_to_cpus(struct draft *draft, const struct module_device *device)
{
	const struct trace_options *options = draft->options;
	u64 *flags = &draft->config->flags;

	vec_for_each(caps, &device->cpus) {
		if (!module_is_online(device, caps->cpu) ||
		    (CPU_COUNT(&options->cpus) && !CPU_ISSET(caps->cpu, &options->cpus)))
			continue;
		if (*flags & SIMPLE_PT_STREAM & ~caps->config_flags) {
			notice("CPU %llu has %s, so only the end of the trace is kept, as with --ring",
			       caps->cpu,
			       caps->shared_sink ? "a shared sink" : "only an SRAM sink");
			*flags &= ~SIMPLE_PT_STREAM;
		}
		if (caps->required_flags & ~*flags && !options->user && !options->kernel) {
			notice("CPU %llu has no privilege filter, so the kernel is traced too",
			       caps->cpu);
			*flags |= caps->required_flags;
		}
	}
}

static int fill(struct draft *draft, const struct module_device *device)
{
	const struct trace_options *options = draft->options;
	struct simple_pt_config *config = draft->config;
	u64 nr_ranges = device->cpus.items[0].address_ranges;

	*config = (struct simple_pt_config){
		.size = sizeof(*config),
		.pid = options->pid,
		.tid = options->tid,
		.cgroup = options->cgroup,
	};
	if (options->nr_ranges > nr_ranges)
		return fail(
			"this CPU has %llu address range%s, and each --filter and --stop-at takes one",
			nr_ranges, plural(nr_ranges));
	for (size_t i = 0; i < options->nr_ranges; i++)
		if (set_range(draft, &options->ranges[i], &config->ranges[i]))
			return -1;
	for (size_t i = 0; i < options->nr_triggers; i++)
		if (set_trigger(draft, &options->triggers[i], &config->triggers[i]))
			return -1;
	snprintf(config->comm, sizeof(config->comm), "%s", options->comm ?: "");
	if (options->nr_events && (options->pid || options->comm || options->cgroup))
		snprintf(config->event_instance, sizeof(config->event_instance), "%s",
			 event_log_instance(options));
	config->flags = choose_modes(draft) | choose_ptwrite(device) | SIMPLE_PT_TIMESTAMPS |
			(options->from_exec ? SIMPLE_PT_FROM_EXEC : 0) |
			(options->comm ? SIMPLE_PT_BY_COMM : 0) |
			(options->all_markers ? SIMPLE_PT_ALL_MARKERS : 0) |
			(options->stream ? SIMPLE_PT_STREAM : 0) |
			(options->detached ? SIMPLE_PT_DETACHED : 0);
	adapt_to_cpus(draft, device);
	config->buffer_size =
		options->buffer_size ?:
			module_default_ring_size(device, config->flags & SIMPLE_PT_STREAM);
	/* Whoever fills a ring stores code only at the end, and would keep file systems busy. */
	if (config->flags & SIMPLE_PT_STREAM && config->flags & SIMPLE_PT_USER)
		config->flags |= device->cpus.items[0].config_flags & SIMPLE_PT_HOLD_FILES;
	return set_cpus(draft, device) ?: set_timing(draft, device);
}

int module_configure(const struct module_device *device, const struct trace_options *options,
		     struct simple_pt_config *config)
{
	struct draft draft = { .options = options, .config = config };
	int error;

	error = fill(&draft, device) ?: module_control(device, SIMPLE_PT_CONFIGURE, config);
	vec_for_each(fd, &draft.files)
		close(*fd);
	vec_free(&draft.files);
	return error;
}
