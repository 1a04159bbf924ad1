// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "record/perf/target.h"

static int list_threads(struct perf_target *target, pid_t pid)
{
	__autofree char *pattern = xasprintf("/proc/%d/task/*", pid);
	__cleanup(globfree) glob_t found = {};

	if (glob(pattern, GLOB_NOSORT, NULL, &found))
		return -1;
	for (size_t i = 0; i < found.gl_pathc; i++)
		*vec_push(&target->threads) = (pid_t)strtol(basename(found.gl_pathv[i]), NULL, 10);
	return 0;
}

int perf_target_init(struct perf_target *target, pid_t pid, const cpu_set_t *cpus)
{
	*target = (struct perf_target){};
	if (perf_online_cpus(&target->cpus))
		return -1;
	if (cpus && CPU_COUNT(cpus))
		CPU_AND(&target->cpus, &target->cpus, cpus);
	if (!CPU_COUNT(&target->cpus))
		return fail("none of the chosen CPUs is online; 'lscpu' lists those that are");
	if (pid != PERF_ANY)
		return list_threads(target, pid) ? fail("there is no process %d", pid) : 0;
	*vec_push(&target->threads) = PERF_ANY;
	return 0;
}

void perf_target_free(struct perf_target *target)
{
	vec_free(&target->threads);
}

static int refuse(const struct perf_event *event, pid_t tid, int error)
{
	__autofree char *reason = perf_refusal(&event->attr, tid, error);

	return fail("cannot open the event %s: %s", event->name, reason);
}

int perf_target_open(const struct perf_target *target, struct perf_event *event, size_t number,
		     struct perf_rings *rings)
{
	int error = ENODEV;

	vec_for_each(tid, &target->threads) {
		for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
			int fd;

			if (!CPU_ISSET(cpu, &target->cpus))
				continue;
			fd = perf_open(&event->attr, *tid, cpu);
			error = errno;
			if (fd < 0 && (error == ESRCH || error == ENODEV))
				continue;
			if (fd < 0)
				return refuse(event, *tid, error);
			if (perf_rings_add(rings, fd, &event->attr, *tid, cpu, number))
				return -1;
			*vec_push(&event->ids) = vec_last(&rings->descriptors)->id;
		}
	}
	return event->ids.count ? 0 : refuse(event, PERF_ANY, error);
}

void perf_target_warn_of_new_threads(const struct perf_target *target, pid_t pid)
{
	__cleanup(perf_target_free) struct perf_target now = {};
	__autotable struct table known = {};
	size_t count = 0;

	if (pid == PERF_ANY || list_threads(&now, pid))
		return;
	vec_for_each(tid, &target->threads)
		*table_slot(&known, tid, sizeof(*tid)) = tid;
	vec_for_each(tid, &now.threads)
		count += !table_get(&known, tid, sizeof(*tid));
	if (count)
		notice("warning: process %d began %zu thread%s while spt was attaching, which may be missed; try again, or use -a",
		       pid, count, plural(count));
}

int perf_find_new_cpu(const cpu_set_t *covered, const cpu_set_t *wanted)
{
	cpu_set_t online;

	if (perf_online_cpus(&online))
		return -1;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &online) && !CPU_ISSET(cpu, covered) &&
		    (!CPU_COUNT(wanted) || CPU_ISSET(cpu, wanted)))
			return cpu;
	return -1;
}
