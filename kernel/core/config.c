// SPDX-License-Identifier: GPL-2.0
/* Checks a configuration, by itself and against each CPU's capabilities. */
#include "core/config.h"
#include "simple-pt/knobs.h"

/* A configuration that names no CPU chooses all that can trace.  Context: any. */
bool spt_config_traces_cpu(const struct simple_pt_config *config, unsigned int cpu)
{
	return spt_config_names_no_cpu(config) ? !!spt_cpu_caps(cpu) :
						 spt_config_has_cpu(config, cpu);
}

/* @value is 0 for "off", or else one more than a bit number in @legal. */
static int check_choice(const char *name, u64 value, u64 legal, unsigned int cpu,
			struct simple_pt_refusal *why)
{
	if (!value || (value <= 64 && (legal & BIT_ULL(value - 1))))
		return 0;
	return spt_refuse(why, -EINVAL, "CPU %u lacks %s %llu; the bitmap of its values is %#llx",
			  cpu, name, value, legal << 1 | 1);
}

static int check_flags(u64 lacking, unsigned int cpu, struct simple_pt_refusal *why)
{
	static const struct {
		u64 flags;
		const char *ability;
	} optional[] = {
		{ SIMPLE_PT_STREAM, "stream" },
		{ SIMPLE_PT_NO_RET_COMPRESSION, "record the target of every return" },
		{ SIMPLE_PT_NO_BRANCHES, "trace without branches" },
		{ SIMPLE_PT_PTWRITE | SIMPLE_PT_PTWRITE_ADDRESS, "record PTWRITE" },
		{ SIMPLE_PT_POWER_EVENTS, "record power events" },
		{ SIMPLE_PT_SINGLE_RANGE, "write to a single range" },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(optional); i++) {
		if (lacking & optional[i].flags)
			return spt_refuse(why, -EINVAL, "CPU %u cannot %s", cpu,
					  optional[i].ability);
	}
	return lacking ? spt_refuse(why, -EINVAL, "flags %#llx are unknown", lacking) : 0;
}

static u64 max_buffer_size(const struct spt_setup *setup, const struct simple_pt_caps *caps)
{
	if (spt_setup_uses_reserved(setup))
		return SPT_MAX_RESERVED_SIZE;
	if (setup->config.flags & SIMPLE_PT_SINGLE_RANGE)
		return SPT_MAX_REGION_SIZE;
	return caps->max_buffer_size;
}

/* Context: any. */
int spt_config_check_cpu(const struct spt_setup *setup, unsigned int cpu,
			 struct simple_pt_refusal *why)
{
	const struct simple_pt_config *config = &setup->config;
	const struct simple_pt_caps *caps = spt_cpu_caps(cpu);
	unsigned int range;
	int error;

	if (!caps)
		return spt_refuse(why, -ENODEV, "CPU %u has no usable trace hardware", cpu);
	if (config->buffer_size > max_buffer_size(setup, caps))
		return spt_refuse(why, -EINVAL,
				  "a ring of %llu bytes is more than CPU %u's limit of %llu",
				  config->buffer_size, cpu, max_buffer_size(setup, caps));
	for (range = caps->address_ranges; range < SIMPLE_PT_MAX_RANGES; range++) {
		if (config->ranges[range].action)
			return spt_refuse(why, -EINVAL, "CPU %u has %llu address ranges, not %u",
					  cpu, caps->address_ranges, range + 1);
	}

	if (caps->required_flags & ~config->flags)
		return spt_refuse(why, -EINVAL, "CPU %u cannot trace only user space or the kernel",
				  cpu);

	error = check_flags(config->flags & ~caps->config_flags, cpu, why);
	error = error ?: check_choice("mtc_freq", config->mtc_freq, caps->mtc_freqs, cpu, why);
	error = error ?: check_choice("psb_freq", config->psb_freq, caps->psb_freqs, cpu, why);
	if (error)
		return error;
	return check_choice("cyc_thresh", config->cyc_thresh, caps->cyc_thresholds, cpu, why);
}

/* Each *_flaw() makes the checks that hold for every CPU, and returns an error text or NULL. */
static const char *range_flaw(const struct simple_pt_range *range, bool of_knobs)
{
	if (range->action > SIMPLE_PT_RANGE_STOP)
		return "has an unknown action";
	if (range->flags & ~SIMPLE_PT_RANGE_IN_FILE)
		return "has unknown flags";
	if (!range->action)
		return NULL;
	/* Knobs are written one at a time, so their range may be reversed for a moment. */
	if (range->first > range->last && !of_knobs)
		return "ends before it begins";
	if (range->flags & SIMPLE_PT_RANGE_IN_FILE)
		return range->last < TASK_SIZE_MAX ? NULL : "lies beyond any mapping";
	if (!spt_hardware.can_match(range->first) || !spt_hardware.can_match(range->last))
		return "has an address that is not canonical";
	return NULL;
}

static const char *trigger_flaw(const struct simple_pt_trigger *trigger)
{
	bool is_function = trigger->event == SIMPLE_PT_ON_KERNEL_FUNCTION ||
			   trigger->event == SIMPLE_PT_ON_USER_FUNCTION;

	if (!trigger->event)
		return memchr_inv(trigger, 0, sizeof(*trigger)) ? "has no event" : NULL;
	if (trigger->event > SIMPLE_PT_ON_CRASH && trigger->event != SIMPLE_PT_ON_LOG)
		return "has an unknown event";
	if (trigger->action > SIMPLE_PT_DO_STOP_CPU)
		return "has an unknown action";
	if (trigger->flags & ~(SIMPLE_PT_TRIGGER_ANY_TASK | SIMPLE_PT_TRIGGER_AWAIT_MODULE))
		return "has unknown flags";
	if (!memchr(trigger->name, 0, sizeof(trigger->name)))
		return "has a name that is too long";
	if ((trigger->flags & SIMPLE_PT_TRIGGER_AWAIT_MODULE) &&
	    (trigger->event != SIMPLE_PT_ON_KERNEL_FUNCTION || !strchr(trigger->name, ':')))
		return "awaits a module, but names none";
	if (trigger->slower_than_ns && !is_function)
		return "has a time limit, but is not on a function";
	if (trigger->event == SIMPLE_PT_ON_KERNEL_FUNCTION && trigger->name[0] &&
	    trigger->offset > UINT_MAX)
		return "has an offset beyond any function";
	return NULL;
}

static const char *config_flaw(const struct simple_pt_config *config, bool of_knobs)
{
	u64 flags = config->flags;

	if (!config->buffer_size)
		return "buffer_size is 0";
	if (!(flags & (SIMPLE_PT_USER | SIMPLE_PT_KERNEL)) && !of_knobs)
		return "neither user space nor the kernel is selected";
	if ((flags & SIMPLE_PT_FROM_EXEC) && !config->pid)
		return "SIMPLE_PT_FROM_EXEC needs a pid";
	if ((flags & SIMPLE_PT_NO_CHILDREN) && !config->pid)
		return "SIMPLE_PT_NO_CHILDREN needs a pid";
	if ((flags & SIMPLE_PT_BY_COMM) && config->pid)
		return "tasks are followed by name or by pid, not both";
	if (config->tid && (flags & SIMPLE_PT_FROM_EXEC))
		return "a tid does not go with SIMPLE_PT_FROM_EXEC";
	if (config->cgroup && (config->pid || (flags & SIMPLE_PT_BY_COMM)))
		return "a cgroup does not go with a pid or a comm";
	if (config->comm[0] && !(flags & SIMPLE_PT_BY_COMM))
		return "a comm needs SIMPLE_PT_BY_COMM";
	if (!memchr(config->comm, 0, sizeof(config->comm)))
		return "a comm has at most 15 bytes";
	if (!memchr(config->event_instance, 0, sizeof(config->event_instance)))
		return "an event_instance has at most 31 bytes";
	/* CAP_PERFMON must not be enough to silence the instances of other tools. */
	if (config->event_instance[0] && !str_has_prefix(config->event_instance, "spt-"))
		return "an event_instance begins with spt-";
	if ((flags & SIMPLE_PT_PTWRITE_ADDRESS) && !(flags & SIMPLE_PT_PTWRITE))
		return "SIMPLE_PT_PTWRITE_ADDRESS needs SIMPLE_PT_PTWRITE";
	if ((flags & SIMPLE_PT_STREAM) && (flags & SIMPLE_PT_SINGLE_RANGE))
		return "a single range cannot stream";
	if ((flags & SIMPLE_PT_STREAM) && config->buffer_size < SIMPLE_PT_MIN_STREAM_SIZE)
		return "a stream needs a ring of at least 32 KiB";
	return NULL;
}

/* The caller holds the CPU hotplug lock. */
int spt_config_check(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	const struct simple_pt_config *config = &setup->config;
	const char *flaw = config_flaw(config, setup->of_knobs);
	unsigned int i, cpu, nr_cpus = 0;
	int error;

	if (flaw)
		return spt_refuse(why, -EINVAL, "%s", flaw);
	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		flaw = range_flaw(&config->ranges[i], setup->of_knobs);
		if (flaw)
			return spt_refuse(why, -EINVAL, "range %u %s", i, flaw);
	}
	for (i = 0; i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		flaw = trigger_flaw(&config->triggers[i]);
		if (flaw)
			return spt_refuse(why, -EINVAL, "trigger %u %s", i, flaw);
	}

	for_each_online_cpu(cpu) {
		if (!spt_config_traces_cpu(config, cpu))
			continue;
		error = spt_config_check_cpu(setup, cpu, why);
		if (error)
			return error;
		nr_cpus++;
	}
	/* The knobs must always have a configuration, even if no CPU can trace. */
	if (!nr_cpus && !setup->of_knobs)
		return spt_refuse(why, -EINVAL, "none of the chosen CPUs is online and can trace");
	return 0;
}
