// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/perf/open.h"

#define ONLINE_CPUS "/sys/devices/system/cpu/online"

static int open_as_given(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	attr->size = attr->size ?: sizeof(*attr);
	return (int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	struct perf_event_attr older = *attr;
	int fd = open_as_given(attr, tid, cpu);

	if (fd >= 0 || errno != EINVAL)
		return fd;
	older.read_format &= ~PERF_FORMAT_LOST;
	older.build_id = 0;
	fd = open_as_given(&older, tid, cpu);
	if (fd >= 0)
		*attr = older;
	return fd;
}

s64 perf_setting(const char *name)
{
	__autofree char *path = xasprintf("/proc/sys/kernel/perf_event_%s", name);
	__autofree char *text = read_first_line(path);
	s64 value;

	return text && parse_s64(text, &value) ? value : 0;
}

/* The highest kernel.perf_event_paranoid that lets anyone open the event. */
static int paranoia_allowed(const struct perf_event_attr *attr, pid_t tid)
{
	if (attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_RAW)
		return -1;
	if (tid == PERF_ANY)
		return 0;
	return attr->exclude_kernel ? 2 : 1;
}

static char *explain_denial(const struct perf_event_attr *attr, pid_t tid)
{
	s64 paranoia = perf_setting("paranoid");
	int allowed = paranoia_allowed(attr, tid);

	if (geteuid() && paranoia > allowed)
		return xasprintf(
			"kernel.perf_event_paranoid is %lld; run spt with sudo, or set that to %d with sysctl",
			paranoia, allowed);
	if (geteuid() && tid > 0)
		return xstrdup(
			"the process is another user's, or a security policy forbids it; run spt with sudo");
	return xstrdup("a security policy forbids it; in a container, grant CAP_PERFMON");
}

char *perf_refusal(const struct perf_event_attr *attr, pid_t tid, int error)
{
	s64 max_rate = perf_setting("max_sample_rate");

	if (error == EACCES || error == EPERM)
		return explain_denial(attr, tid);
	if (error == EINVAL && attr->freq && (s64)attr->sample_freq > max_rate)
		return xasprintf(
			"kernel.perf_event_max_sample_rate is %lld; lower -F, or raise that with sysctl",
			max_rate);
	if ((error == EOPNOTSUPP || error == EINVAL) && attr->branch_sample_type)
		return xstrdup(
			"branch stacks need a hardware event and LBR or BRBE, which virtual machines seldom have; leave out -b");
	switch (error) {
	case ENOENT:
	case EOPNOTSUPP:
		return xstrdup("this machine does not have it; virtual machines often lack a PMU");
	case ENOSYS:
		return xstrdup("the kernel was built without CONFIG_PERF_EVENTS");
	case EBUSY:
		return xstrdup("another program has the hardware; wait until that has ended");
	case EMFILE:
		return xstrdup("each CPU and thread takes a descriptor; raise 'ulimit -Hn'");
	default:
		return xstrdup(strerror(error));
	}
}

int perf_online_cpus(cpu_set_t *cpus)
{
	__autofree char *list = read_first_line(ONLINE_CPUS);

	CPU_ZERO(cpus);
	if (!list)
		return fail("cannot read " ONLINE_CPUS ": %m; is /sys mounted?");
	if (!parse_cpu_list(list, cpus))
		return fail("CPUs %s are online, but spt can only use those below %d", list,
			    CPU_SETSIZE);
	return 0;
}

void perf_raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}
