// SPDX-License-Identifier: GPL-2.0
/* The permission check, and the texts that explain a failed request. */
#include <linux/capability.h>
#include <linux/security.h>

#include "core/core.h"

/* Context: any. */
int spt_refuse(struct simple_pt_refusal *why, int error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why->reason, sizeof(why->reason), format, arguments);
	va_end(arguments);
	return error;
}

/* A trace reveals what every process and the kernel do, so this demands the same as perf. */
int spt_check_access(void)
{
	if (!perfmon_capable())
		return -EPERM;
	return security_locked_down(LOCKDOWN_PERF);
}
