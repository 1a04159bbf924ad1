// SPDX-License-Identifier: GPL-2.0
/* What may be asked for, and by whom. */
#include <linux/capability.h>
#include <linux/security.h>

#include "core.h"

int spt_refuse(struct simple_pt_refusal *why, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why->reason, sizeof(why->reason), format, arguments);
	va_end(arguments);
	return error;
}

/* A trace shows what every process and the kernel do, so the rules are perf's. */
int spt_check_access(void)
{
	if (!perfmon_capable())
		return -EPERM;
	return security_locked_down(LOCKDOWN_PERF);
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

/* Any context. */
int spt_config_check_cpu(const struct simple_pt_config *config, unsigned int cpu,
			 struct simple_pt_refusal *why)
{
	const struct simple_pt_caps *caps = spt_cpu_caps(cpu);

	if (!caps)
		return spt_refuse(why, -ENODEV, "CPU %u has no usable trace hardware", cpu);
	if (config->flags & ~caps->config_flags)
		return spt_refuse(why, -EINVAL, "flags %#llx are unknown, or not for CPU %u",
				  config->flags & ~caps->config_flags, cpu);
	if (config->buffer_size > caps->max_buffer_size)
		return spt_refuse(why, -EINVAL,
				  "a ring of %llu bytes is more than CPU %u's limit of %llu",
				  config->buffer_size, cpu, caps->max_buffer_size);
	return check_choice("mtc_freq", config->mtc_freq, caps->mtc_freqs, cpu, why) ?:
		       check_choice("cyc_thresh", config->cyc_thresh, caps->cyc_thresholds, cpu,
				    why);
}

/* The caller holds the CPU hotplug lock. */
int spt_config_check(const struct simple_pt_config *config, struct simple_pt_refusal *why)
{
	unsigned int cpu;
	int error;

	if (!config->buffer_size)
		return spt_refuse(why, -EINVAL, "buffer_size is 0");
	if ((config->flags & SIMPLE_PT_FROM_EXEC) && !config->pid)
		return spt_refuse(why, -EINVAL, "SIMPLE_PT_FROM_EXEC needs a pid");

	for_each_online_cpu(cpu) {
		error = spt_config_check_cpu(config, cpu, why);
		if (error)
			return error;
	}
	return 0;
}
