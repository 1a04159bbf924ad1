// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Intel PT as perf records it. */
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/aux.h"
#include "lib/format/perf/intel-pt.h"

#define MAX_FILTERS 64
/* A value of SETTING_SWITCHES. */
#define SWITCHES_AS_TRACEPOINTS 1

/* The words of PERF_RECORD_AUXTRACE_INFO. Older writers stop earlier. */
enum {
	SETTING_PMU_TYPE = 0,
	SETTING_TIME_SHIFT = 1,
	SETTING_TIME_MULTIPLIER = 2,
	SETTING_TIME_ZERO = 3,
	SETTING_HAS_TIME_ZERO = 4,
	SETTING_SWITCHES = 7,
	SETTING_SNAPSHOTS = 8,
	SETTING_PER_CPU = 9,
	SETTING_TSC_RATIO_EBX = 12,
	SETTING_TSC_RATIO_EAX = 13,
	SETTING_NOM_FREQ = 15,
	SETTING_FILTER_LENGTH = 16,
	SETTING_FILTER = 17,
};

void intel_pt_describe(const struct perf_event_attr *attr, struct stream_info *stream)
{
	u64 config = attr->config;

	stream->protocol = "pt";
	stream->control = config | (config & INTEL_PT_EXPLICIT ? 0 : INTEL_PT_BRANCHES) |
			  (attr->exclude_user ? 0 : INTEL_PT_USER) |
			  (attr->exclude_kernel ? 0 : INTEL_PT_KERNEL);
	stream->pt.mtc_freq = intel_pt_mtc_freq(config);
}

static int prepare(struct aux_data *aux)
{
	aux->event = aux_find_event(aux, aux_setting(aux, SETTING_PMU_TYPE));
	if (!aux->event || aux->settings.count <= SETTING_PER_CPU)
		return fail("%s has Intel PT data without its settings; " PERF_RECORD_AGAIN,
			    aux->file->name);
	aux->time_remedy = AUX_TSC_REMEDY;
	aux->snapshots = aux_setting(aux, SETTING_SNAPSHOTS);
	if (aux_setting(aux, SETTING_HAS_TIME_ZERO) && aux->event->attr.config & INTEL_PT_TSC &&
	    aux_setting(aux, SETTING_TIME_SHIFT) <= PERF_MAX_TIME_SHIFT)
		aux->clock = (struct perf_clock){ aux_setting(aux, SETTING_TIME_ZERO),
						  aux_setting(aux, SETTING_TIME_MULTIPLIER),
						  aux_setting(aux, SETTING_TIME_SHIFT) };
	if (aux_setting(aux, SETTING_PER_CPU) && !aux->clock.multiplier)
		notice("warning: the trace in %s cannot be related to the times of its context switches, so each CPU's goes to the last thread there; record with tsc=1, or with --per-thread",
		       aux->file->name);
	else if (aux_setting(aux, SETTING_SWITCHES) == SWITCHES_AS_TRACEPOINTS)
		notice("warning: %s has its context switches as tracepoints, which spt does not read, so trace may go to the wrong thread; record with Linux 4.3 or later, or with --per-thread",
		       aux->file->name);
	return 0;
}

/* "GenuineIntel,6,78,3" */
static void take_model(const struct perf_file *file, struct stream_info *stream)
{
	__autofree char *text = xstrdup(perf_file_text(file, PERF_FEATURE_CPUID) ?: "");
	u64 *numbers[] = { &stream->pt.family, &stream->pt.model, &stream->pt.stepping };
	char *rest = text;

	strsep(&rest, ",");
	for (size_t i = 0; rest && i < ARRAY_SIZE(numbers); i++)
		parse_u64(strsep(&rest, ","), 10, numbers[i]);
}

/* Without a @path, @start is an address. */
static void add_filter(const struct capture *capture, struct stream *stream, u64 start, u64 size,
		       const char *path)
{
	if (!path)
		*vec_push(&stream->filters) =
			(struct address_filter){ NULL, start, start + size - 1 };
	vec_for_each(event, &capture->events) {
		u64 first = event->address + start - event->offset;

		if (path && event->kind == SIDEBAND_MMAP && start - event->offset < event->length &&
		    !strcmp(event->path, path) && stream->filters.count < MAX_FILTERS)
			*vec_push(&stream->filters) =
				(struct address_filter){ NULL, first, first + size - 1 };
	}
}

/* As they were given to the kernel: "filter 0x1130/0x2a@/bin/true,stop 0xffffffff81001000/0x10" */
static void take_filters(const struct aux_data *aux, const struct capture *capture,
			 struct stream *stream)
{
	size_t words = aux->settings.count - min(aux->settings.count, (size_t)SETTING_FILTER);
	u64 length = min(aux_setting(aux, SETTING_FILTER_LENGTH), (u64)words * sizeof(u64));
	__autofree char *text = NULL;

	if (!length)
		return;
	text = xasprintf("%.*s", (int)length, (const char *)&aux->settings.items[SETTING_FILTER]);
	for (char *rest = text; rest;) {
		char *filter = trim(strsep(&rest, ","));
		const char *action = strsep(&filter, " ");
		u64 start, size;

		if (!strcmp(action, "filter") && parse_u64(strsep(&filter, "/") ?: "", 0, &start) &&
		    parse_u64(strsep(&filter, "@") ?: "", 0, &size) && size)
			add_filter(capture, stream, start, size, filter);
	}
}

static int describe(const struct aux_data *aux, const struct aux_ring *ring,
		    struct capture *capture, struct stream *stream)
{
	intel_pt_describe(&aux->event->attr, &stream->info);
	stream->info.pt.tsc_ratio_ebx = (u32)aux_setting(aux, SETTING_TSC_RATIO_EBX);
	stream->info.pt.tsc_ratio_eax = (u32)aux_setting(aux, SETTING_TSC_RATIO_EAX);
	stream->info.pt.nom_freq = (u8)aux_setting(aux, SETTING_NOM_FREQ);
	take_model(aux->file, &stream->info);
	take_filters(aux, capture, stream);
	return 0;
}

const struct aux_kind aux_intel_pt = {
	.number = 1,
	.title = "Intel PT",
	.prepare = prepare,
	.describe = describe,
};
