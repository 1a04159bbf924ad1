// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/sample/sampler.h"

/* Keep samples small: at the highest rates, each extra word makes the kernel lose more. */
static u64 common_fields(const struct sample_request *request)
{
	u64 fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;

	if (request->events.list.count > 1)
		fields |= PERF_SAMPLE_IDENTIFIER;
	if (request->with_cpu || request->everyone || CPU_COUNT(&request->cpus))
		fields |= PERF_SAMPLE_CPU;
	return fields;
}

static struct perf_event_attr with_common_settings(struct perf_event_attr attr,
						   const struct sample_request *request)
{
	attr.sample_type = common_fields(request);
	attr.sample_id_all = 1;
	attr.comm_exec = 1;
	attr.read_format = PERF_FORMAT_LOST;
	attr.disabled = 1;
	attr.inherit = !request->everyone;
	attr.enable_on_exec = !request->everyone && !request->pid;
	return attr;
}

static u64 asked_frequency(const struct sample_request *request)
{
	return request->frequency ?: DEFAULT_FREQUENCY;
}

static u64 allowed_frequency(const struct sample_request *request)
{
	return min(asked_frequency(request), (u64)perf_setting("max_sample_rate") ?: U64_MAX);
}

static bool goes_by_count(const struct perf_event_attr *attr, const struct sample_request *request)
{
	return request->period || (attr->type == PERF_TYPE_TRACEPOINT && !request->frequency);
}

static bool counts_nanoseconds(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Software events ignore a fixed period if PERF_SAMPLE_PERIOD is set, so set it only with freq. */
static void set_rate(struct perf_event_attr *attr, const struct sample_request *request)
{
	if (goes_by_count(attr, request)) {
		attr->sample_period = request->period ?: 1;
	} else if (counts_nanoseconds(attr)) {
		attr->sample_period = NSEC_PER_SEC / allowed_frequency(request) ?: 1;
	} else {
		attr->freq = 1;
		attr->sample_freq = allowed_frequency(request);
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	}
}

static struct perf_event sampling_event(const struct named_event *named,
					const struct sample_request *request)
{
	struct perf_event_attr attr = with_common_settings(named->attr, request);

	set_rate(&attr, request);
	attr.write_backward = request->overwrite;
	/* Precise sampling needs it, as does all sampling on some processors. */
	attr.exclude_guest = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE ||
			     attr.type == PERF_TYPE_RAW;
	attr.exclude_callchain_kernel = attr.exclude_kernel;
	if (attr.type == PERF_TYPE_TRACEPOINT)
		attr.sample_type |= PERF_SAMPLE_RAW;
	if (request->call_chains)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (request->branch_stacks) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	}
	return (struct perf_event){ .attr = attr, .name = named->name };
}

static struct perf_event tracking_event(const struct sample_request *request)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.task = 1,
		.comm = 1,
		.mmap = 1,
		.mmap2 = 1,
		.build_id = 1,
	};

	return (struct perf_event){ .attr = with_common_settings(attr, request),
				    .name = "dummy:u" };
}

/* Returns the errno value that opening the event would give. */
static int try_event(struct perf_event_attr attr, const struct perf_target *target, bool everyone)
{
	__autoclose int fd = -1;
	int cpu = 0;

	while (!CPU_ISSET(cpu, &target->cpus))
		cpu++;
	fd = perf_open(&attr, everyone ? PERF_ANY : 0, cpu);
	return fd < 0 ? errno : 0;
}

static int try_named(const struct named_event *named, const struct sample_request *request,
		     const struct perf_target *target)
{
	struct perf_target own = *target;

	if (CPU_COUNT(&named->cpus))
		own.cpus = named->cpus;
	return try_event(sampling_event(named, request).attr, &own, request->everyone);
}

/* Returns true if it had to leave out the kernel. */
static bool fit_to_privilege(struct named_event *named, const struct sample_request *request,
			     const struct perf_target *target)
{
	struct named_event user_only = *named;

	user_only.attr.exclude_kernel = 1;
	user_only.attr.exclude_hv = 1;
	if (named->has_modes || named->attr.type == PERF_TYPE_TRACEPOINT ||
	    try_named(named, request, target) != EACCES ||
	    try_named(&user_only, request, target) == EACCES)
		return false;
	user_only.name = xasprintf("%s%su", named->name, has_suffix(named->name, "/") ? "" : ":");
	free(named->name);
	*named = user_only;
	return true;
}

static void choose_default(struct sample_request *request, const struct perf_target *target)
{
	struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = U32_MAX,
		.disabled = 1,
		.exclude_kernel = !!geteuid(),
		.exclude_guest = 1,
	};
	int error = try_event(cycles, target, false);
	/* A timer has no branch stacks. */
	bool use_timer = (error == ENOENT || error == EOPNOTSUPP) && !request->branch_stacks;

	if (use_timer)
		notice("this machine has no PMU that samples cycles, so the event is cpu-clock");
	named_events_parse(&request->events, use_timer ? "cpu-clock" : "cycles");
}

void plan_make(struct plan *plan, struct sample_request *request, const struct perf_target *target)
{
	bool lacks_kernel = false, by_frequency = false;

	*plan = (struct plan){};
	if (!request->events.list.count)
		choose_default(request, target);
	vec_for_each(named, &request->events.list) {
		const struct perf_event_attr *attr;

		lacks_kernel |= fit_to_privilege(named, request, target);
		*vec_push(&plan->events) = sampling_event(named, request);
		attr = &vec_last(&plan->events)->attr;
		plan->has_kernel |= !attr->exclude_kernel;
		by_frequency |= !goes_by_count(attr, request);
	}
	*vec_push(&plan->events) = tracking_event(request);
	plan->nr_listed = request->events.list.count > 1 ? plan->events.count : 1;
	if (lacks_kernel)
		notice("sampling only user space, as kernel.perf_event_paranoid is %lld; sudo adds the kernel",
		       perf_setting("paranoid"));
	if (by_frequency && allowed_frequency(request) < asked_frequency(request))
		notice("sampling at %llu Hz, the most that kernel.perf_event_max_sample_rate allows",
		       allowed_frequency(request));
}

void plan_free(struct plan *plan)
{
	vec_free_each(&plan->events, event, vec_free(&event->ids));
}
