// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/kernel-text.h"
#include "lib/format/perf/intel-pt.h"
#include "record/perf/pmu.h"
#include "record/recorder/function.h"
#include "record/perf/config.h"
#include "record/host/processor.h"

/* For what comes between two drains, a few milliseconds. */
#define SIDEBAND_RING_SIZE	 (512 * KIB)
#define SMALL_SIDEBAND_RING_SIZE (128 * KIB)
/* The kernel counts a ring's pages in an int, and its watermark has 32 bits. */
#define MAX_RING_SIZE (4 * GIB)
#define DRAIN_STEPS   4

#define RECORD_FIELDS (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct filters {
	char *text; /* as the kernel takes them */
	VEC(int) files;
	bool any_in_kernel;
};

/* 0 if the driver has no such file. */
static u64 read_number(const char *file, int base)
{
	__autofree char *text = perf_pmu_read(INTEL_PT_PMU, file);
	u64 value;

	return text && parse_u64(text, base, &value) ? value : 0;
}

static bool read_clock(const volatile struct perf_event_mmap_page *page, struct perf_clock *clock)
{
	u32 sequence;

	do {
		sequence = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
		*clock = (struct perf_clock){ page->time_zero, page->time_mult, page->time_shift };
	} while (sequence != __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE));
	return page->cap_user_time_zero;
}

static char *probe_clock(int fd)
{
	struct perf_clock clock;
	struct perf_ring ring;
	bool has_clock;

	if (perf_ring_map(&ring, fd, getpagesize(), false))
		return xasprintf("cannot map a ring: %m; raise 'ulimit -l'");
	has_clock = read_clock(ring.control, &clock);
	perf_ring_unmap(&ring);
	return has_clock ?
		       NULL :
		       xstrdup("the kernel does not take its time from the TSC, so threads cannot be told apart in a trace; use the module");
}

char *perf_trace_probe(void)
{
	struct perf_event_attr attr = {
		.type = read_number("type", 10),
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	__autoclose int fd = -1;
	struct pt_leaves leaves;

	if (!attr.type && !processor_read_pt(&leaves))
		return processor_blocker() ?: xstrdup("this source needs Intel PT; use the module");
	if (!attr.type)
		return xstrdup("the kernel has no " INTEL_PT_PMU
			       " driver, or that found the hardware in use at boot; see its log");
	fd = perf_open(&attr, 0, PERF_ANY);
	return fd < 0 ? perf_refusal(&attr, 0, errno) : probe_clock(fd);
}

/* What this user may lock for each CPU. */
static u64 lockable_size(size_t nr_cpus)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (!geteuid() || perf_setting("paranoid") < 0 || limit.rlim_cur == RLIM_INFINITY)
		return U64_MAX;
	return perf_setting("mlock_kb") * KIB + limit.rlim_cur / nr_cpus;
}

static u64 sideband_ring_size(size_t nr_cpus)
{
	return lockable_size(nr_cpus) < 4 * SIDEBAND_RING_SIZE ? SMALL_SIDEBAND_RING_SIZE :
								 SIDEBAND_RING_SIZE;
}

u64 perf_trace_default_size(size_t nr_cpus, bool stream)
{
	u64 size = default_ring_size(nr_cpus, MAX_RING_SIZE, stream), page = getpagesize();

	while (size > page && size + sideband_ring_size(nr_cpus) + page > lockable_size(nr_cpus))
		size /= 2;
	return size;
}

static int size_rings(struct perf_trace *trace, const struct trace_options *options, size_t nr_cpus)
{
	u64 wanted = options->buffer_size ?: perf_trace_default_size(nr_cpus, options->stream);
	struct perf_rings *rings = &trace->rings;

	if (wanted > MAX_RING_SIZE)
		return fail("the kernel's rings hold up to 4G; lower --buffer-size");
	rings->ring_size = sideband_ring_size(nr_cpus);
	rings->aux_overwrite = !options->stream;
	/* The driver needs two pages at least. */
	for (rings->aux_size = 2 * (size_t)getpagesize(); rings->aux_size < wanted;)
		rings->aux_size *= 2;
	return 0;
}

static int choose_timing(enum timing timing, __u64 *config)
{
	u64 choices = read_number("caps/mtc", 16) && timing != TIMING_TSC ?
			      read_number("caps/mtc_periods", 16) >> PREFERRED_MTC_FREQ :
			      0;

	if ((!choices && timing == TIMING_MTC) ||
	    (timing == TIMING_CYC && !(choices && read_number("caps/psb_cyc", 16))))
		return fail("this CPU has only coarse timestamps; use --timing=tsc");
	*config |= INTEL_PT_TSC | (timing == TIMING_CYC ? INTEL_PT_CYC : 0);
	if (choices)
		*config |= INTEL_PT_MTC | (u64)(PREFERRED_MTC_FREQ + __builtin_ctzll(choices))
						  << INTEL_PT_MTC_SHIFT;
	return 0;
}

static int add_filter(struct perf_trace *trace, const struct trace_options *options,
		      const struct function_range *range, struct filters *filters)
{
	__autofree char *file = NULL;
	struct function_extent function;

	if (find_range(options, range, &function))
		return -1;
	if (!*function.file) {
		filters->any_in_kernel = true;
		*vec_push(&trace->filters) =
			(struct address_filter){ NULL, function.start,
						 function.start + function.size - 1 };
	} else if (!options->pid) {
		return fail(
			"perf's driver finds %s in a file only for a command or -p; use those, or the module",
			range->function);
	} else {
		/* The kernel's syntax has no room for a path with a space or a comma. */
		*vec_push(&filters->files) = open(function.file, O_PATH | O_CLOEXEC);
		file = xasprintf("@/proc/self/fd/%d", *vec_last(&filters->files));
	}
	xappendf(&filters->text, "%sfilter %#llx/%#llx%s", filters->text ? "," : "", function.start,
		 function.size, file ?: "");
	return 0;
}

static int find_filters(struct perf_trace *trace, const struct trace_options *options,
			struct filters *filters)
{
	u64 nr_ranges = read_number("nr_addr_filters", 10);

	if (options->nr_ranges > nr_ranges)
		return fail("this CPU has %llu address range%s, and each --filter takes one",
			    nr_ranges, plural(nr_ranges));
	for (size_t i = 0; i < options->nr_ranges; i++)
		if (add_filter(trace, options, &options->ranges[i], filters))
			return -1;
	return 0;
}

static void free_filters(struct filters *filters)
{
	vec_free_each(&filters->files, fd, close_indirect(fd));
	free(filters->text);
}

static void describe_events(struct perf_trace *trace, const struct trace_options *options,
			    bool kernel)
{
	struct perf_event_attr *pt = &trace->events[PERF_TRACE_EVENT].attr;
	struct perf_event_attr *sideband = &trace->events[PERF_SIDEBAND_EVENT].attr;

	*pt = *sideband = (struct perf_event_attr){
		.sample_period = 1,
		.sample_type = RECORD_FIELDS,
		.sample_id_all = 1,
		.disabled = 1,
		.enable_on_exec = options->from_exec,
		.inherit = !!options->pid,
		.exclude_kernel = !kernel,
		.exclude_hv = 1,
	};
	trace->events[PERF_TRACE_EVENT].name = INTEL_PT_PMU;
	pt->type = read_number("type", 10);
	pt->inherit = options->pid && !options->tid;
	pt->exclude_user = !traces_user(options);
	pt->aux_watermark = options->stream ? trace->rings.aux_size / DRAIN_STEPS : 0;

	trace->events[PERF_SIDEBAND_EVENT].name = "dummy";
	sideband->type = PERF_TYPE_SOFTWARE;
	sideband->config = PERF_COUNT_SW_DUMMY;
	sideband->read_format = PERF_FORMAT_LOST;
	sideband->task = sideband->comm = sideband->comm_exec = sideband->context_switch = 1;
	sideband->mmap = sideband->mmap2 = sideband->build_id = traces_user(options);
	sideband->disabled = options->from_exec;

	trace->events[PERF_KERNEL_CODE_EVENT] = (struct perf_event){
		.name = "dummy",
		.attr = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .sample_period = 1,
			  .sample_type = RECORD_FIELDS, .read_format = PERF_FORMAT_LOST, .sample_id_all = 1, .text_poke = 1, .ksymbol = 1, },
	};
}

static void describe_streams(struct perf_trace *trace)
{
	__autofree char *ratio = perf_pmu_read(INTEL_PT_PMU, "tsc_art_ratio");
	struct processor_model model = processor_model();
	struct stream_info *stream = &trace->stream;
	char *rest = ratio;

	intel_pt_describe(&trace->events[PERF_TRACE_EVENT].attr, stream);
	stream->pt.family = model.family;
	stream->pt.model = model.model;
	stream->pt.stepping = model.stepping;
	stream->pt.nom_freq = read_number("max_nonturbo_ratio", 10);
	parse_u64(strsep(&rest, ":") ?: "", 10, &stream->pt.tsc_ratio_ebx);
	parse_u64(rest ?: "", 10, &stream->pt.tsc_ratio_eax);
	read_clock(trace->rings.sources.items->ring.control, &trace->clock);
}

/* The sideband comes from all threads of the process, since any may map the code that one runs. */
static int open_trace_event(struct perf_trace *trace, const struct perf_target *target, pid_t tid)
{
	struct perf_target one_thread = { { &tid, 1, 1 }, target->cpus };

	return perf_target_open(tid ? &one_thread : target, &trace->events[PERF_TRACE_EVENT],
				PERF_TRACE_EVENT, &trace->rings);
}

int perf_trace_open(struct perf_trace *trace, const struct trace_options *options)
{
	__cleanup(perf_target_free) struct perf_target target = {};
	__cleanup(free_filters) struct filters filters = {};
	struct perf_event *events = trace->events;

	perf_raise_file_limit();
	if (perf_target_init(&target, options->pid ?: PERF_ANY, &options->cpus) ||
	    size_rings(trace, options, CPU_COUNT(&target.cpus)) ||
	    find_filters(trace, options, &filters))
		return -1;
	describe_events(trace, options, traces_kernel(options, filters.any_in_kernel));
	if (choose_timing(options->timing, &events[PERF_TRACE_EVENT].attr.config) ||
	    open_trace_event(trace, &target, options->tid))
		return -1;
	vec_for_each(descriptor, &trace->rings.descriptors)
		if (filters.text && ioctl(descriptor->fd, PERF_EVENT_IOC_SET_FILTER, filters.text))
			return fail(
				"the kernel refuses the filter: %m; leave out --filter, or use the module");
	describe_streams(trace);
	trace->cpus = target.cpus;
	/* A process maps code and forks on any CPU, whichever are traced. */
	trace->rings.aux_size = 0;
	if (perf_online_cpus(&target.cpus) ||
	    perf_target_open(&target, &events[PERF_SIDEBAND_EVENT], PERF_SIDEBAND_EVENT,
			     &trace->rings))
		return -1;
	perf_target_warn_of_new_threads(&target, options->pid ?: PERF_ANY);
	/* Only who can read the kernel's code has use for its changes. */
	if (events[PERF_TRACE_EVENT].attr.exclude_kernel || !kcore_is_readable())
		return 0;
	target.threads.items[0] = PERF_ANY;
	target.threads.count = 1;
	return perf_target_open(&target, &events[PERF_KERNEL_CODE_EVENT], PERF_KERNEL_CODE_EVENT,
				&trace->rings);
}

void perf_trace_close(struct perf_trace *trace)
{
	perf_rings_close(&trace->rings);
	for (size_t i = 0; i < NR_PERF_TRACE_EVENTS; i++)
		vec_free(&trace->events[i].ids);
	vec_free(&trace->filters);
}
