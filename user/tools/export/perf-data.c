// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Writes a perf.data with LBR-style branch stacks, for perf and profile-guided optimisers. */
#include <string.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/stack/stack.h"
#include "tools/export/export.h"
#include "record/perf/synthesize.h"

/* Readers sort the records of two rounds at a time, in memory. */
#define SAMPLES_PER_ROUND 4096
/* The thread of a stream without sideband. perf takes 0 for the idle task. */
#define NAMELESS_TID 1

/* The branches that a thread took last. */
struct history {
	struct moment now;
	const struct space *announced;
	u64 expected; /* the next address, unless the flow is broken */
	u64 unsampled;
	/* Newest first, from @first on. Filled downwards, and copied to the end at index 0. */
	struct perf_branch_entry *branches;
	size_t first;
	size_t count;
};

struct perf_export {
	struct view view;
	struct exporter exporter;
	const struct export_options *options;
	struct perf_event event;
	struct perf_writer *writer;
	const struct trace *trace;
	const struct graph *graph;
	struct history *histories; /* by thread, then by stream */
	size_t nr_histories;
	struct table build_ids; /* by file */
	u64 nr_samples;
	u64 nr_branches;
};

static u16 cpumode_of(u64 address)
{
	return (s64)address < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

static struct perf_sample identify(const struct perf_export *export, const struct moment *now)
{
	const struct trace *trace = export->trace;
	u32 nameless = NAMELESS_TID + stream_index(trace, now->stream);

	/* perf takes a time of 0 for none. */
	return (struct perf_sample){
		.time = max(trace->clock_hz ? trace_nanoseconds(trace, now->time) : now->time,
			    1ULL),
		.pid = now->thread->pid ?: nameless,
		.tid = now->thread->tid ?: nameless,
		.cpu = max(now->stream->info.cpu, 0),
		.cpumode = PERF_RECORD_MISC_USER,
	};
}

static const char *build_id(struct perf_export *export, const struct code_file *file)
{
	void **slot = table_slot(&export->build_ids, &file, sizeof(void *));

	if (file && !*slot)
		*slot = build_id_of(file->bytes.data, file->bytes.size);
	return *slot;
}

/* Writes mmap records for @space, skipping most mappings that it shares with @known. */
static void announce_space(struct perf_export *export, struct perf_sample who,
			   const struct space *space, const struct space *known)
{
	for (const struct mapping *mapping = space_changed_from(space, known, 0); mapping;
	     mapping = space_changed_from(space, known, mapping->end)) {
		/* A file that was named on the command line may have a relative path. */
		__autofree char *full =
			*mapping->path == '/' ? NULL : realpath(mapping->path, NULL);

		perf_write_mmap(export->writer, &who,
				&(struct perf_mapping){
					.address = mapping->start,
					.length = mapping->end - mapping->start,
					.offset = mapping->offset,
					.path = full ?: mapping->path,
					.build_id = build_id(export, mapping->file),
				});
	}
}

/* The records come from the image and not from the sideband, which a raw stream lacks. */
static void announce(struct perf_export *export, struct history *history, struct perf_sample who)
{
	const struct image *image = &export->trace->image;
	const struct moment *now = &history->now;

	if (!history->announced) {
		if (who.pid != who.tid)
			perf_write_task(export->writer, &who, PERF_RECORD_FORK, who.pid, who.pid);
		perf_write_comm(export->writer, &who,
				*now->thread->comm ? now->thread->comm : "unknown", false);
	}
	announce_space(export, who, now->space, history->announced ?: &image->nothing);
	announce_space(export, who, &image->everywhere, &image->nothing);
	history->announced = now->space;
}

static void write_sample(struct perf_export *export, struct history *history)
{
	struct perf_sample sample = identify(export, &history->now);

	if (history->announced != history->now.space)
		announce(export, history, sample);
	sample.branches = history->branches + history->first;
	sample.nr_branches = history->count;
	sample.ip = sample.branches->from;
	sample.address = sample.branches->to;
	sample.period = history->unsampled;
	sample.cpumode = cpumode_of(sample.ip);
	perf_write_sample(export->writer, &export->event, &sample);
	export->nr_branches += history->unsampled;
	history->unsampled = 0;
	if (++export->nr_samples % SAMPLES_PER_ROUND == 0)
		perf_write_round(export->writer);
}

/*
 * Empties the branch stack where the flow is interrupted, because tools assume that the code
 * between two adjacent entries ran. Branches not yet sampled go into a sample with a shorter
 * period.
 */
static void break_history(struct perf_export *export, struct history *history)
{
	size_t shared = export->options->stack_size -
			min(export->options->stack_size, export->options->period);

	history->count = min(history->count, (size_t)history->unsampled + shared);
	if (history->unsampled)
		write_sample(export, history);
	history->count = 0;
}

static size_t history_capacity(const struct perf_export *export)
{
	return 2 * export->options->stack_size + 1;
}

static void add_branch(struct perf_export *export, struct history *history, u64 from, u64 to)
{
	if (!history->first) {
		history->first = history_capacity(export) - history->count;
		memcpy(history->branches + history->first, history->branches,
		       history->count * sizeof(*history->branches));
	}
	history->branches[--history->first] = (struct perf_branch_entry){ .from = from, .to = to };
	history->count = min(history->count + 1, (size_t) export->options->stack_size);
	if (++history->unsampled == export->options->period)
		write_sample(export, history);
}

static struct history *history_at(struct perf_export *export, const struct moment *now)
{
	return &export->histories[thread_index(export->trace, now)];
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct perf_export *export = container_of(view, struct perf_export, view);
	struct history *history = history_at(export, now);

	if (!history->branches)
		history->branches = xcalloc(history_capacity(export), sizeof(*history->branches));
	if (steps->address != history->expected)
		break_history(export, history);
	history->now = *now;
	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &export->graph->blocks[step->block];
		u64 end = step->address + block->size;

		moment_run(&history->now, block->nr_instructions);
		if (step->taken && step->target)
			add_branch(export, history, end - block->last_length, step->target);
		/* A system call that is not traced is no branch, as under a hardware filter. */
		history->expected = step->target ?: end;
	}
}

static void take_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct perf_export *export = container_of(view, struct perf_export, view);
	struct perf_sample who = identify(export, now);

	break_history(export, history_at(export, now));
	perf_write_lost(export->writer, &who, 1);
}

/* perf looks the kernel's symbols up itself, and wants to know only where its text was. */
static struct perf_mapping kernel_text(const struct capture *capture)
{
	struct perf_mapping text = { .path = PERF_KERNEL_NAME "_stext" };

	vec_for_each(event, &capture->events) {
		if (event->kind != SIDEBAND_KERNEL || strcmp(event->path ?: "", "[kernel]") != 0)
			continue;
		text.address = text.offset = text.address ?: event->address;
		text.length = max(text.length, event->address + event->length - text.address);
	}
	return text;
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct perf_export *export = container_of(view, struct perf_export, view);
	struct perf_sample kernel = { .pid = PERF_NO_TASK, .cpumode = PERF_RECORD_MISC_KERNEL };
	const struct trace *trace = timeline->trace;
	struct perf_mapping text = kernel_text(&trace->capture);

	export->trace = trace;
	export->graph = &timeline->flow.graph;
	export->nr_histories = trace->image.nr_threads + trace->capture.streams.count;
	export->histories = xcalloc(export->nr_histories, sizeof(*export->histories));
	if (trace->capture.header.arch)
		perf_add_text(export->writer, PERF_FEATURE_ARCH, trace->capture.header.arch);
	if (text.length)
		perf_write_mmap(export->writer, &kernel, &text);
}

static int finish(struct exporter *exporter, const struct timeline *timeline)
{
	struct perf_export *export = container_of(exporter, struct perf_export, exporter);
	const struct export_options *options = export->options;
	int error;

	for (size_t i = 0; i < export->nr_histories; i++) {
		break_history(export, &export->histories[i]);
		free(export->histories[i].branches);
	}
	error = perf_writer_finish(export->writer);
	if (!error && export->nr_samples)
		notice("%llu sample%s of %llu taken branches", export->nr_samples,
		       plural(export->nr_samples), export->nr_branches);
	if (!error && export->nr_samples && options->stack_size > options->period)
		notice("the samples overlap, so readers count each branch %llu/%llu times, unless --period is %llu",
		       options->stack_size, options->period, options->stack_size);
	table_free(&export->build_ids, free);
	vec_free(&export->event.ids);
	free(export->histories);
	free(export);
	return error;
}

struct exporter *perf_exporter(const struct export_options *options)
{
	struct perf_export *export = xcalloc(1, sizeof(*export));
	struct perf_event_attr *attr = &export->event.attr;

	export->event.name = "branches";
	attr->type = PERF_TYPE_HARDWARE;
	attr->config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
	attr->sample_period = options->period;
	attr->sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
			    PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	attr->sample_id_all = attr->mmap = attr->mmap2 = attr->comm = attr->task = 1;
	attr->exclude_kernel = !kernel_text(&options->trace->capture).length;
	if (options->stack_size) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	}
	*vec_push(&export->event.ids) = 1;
	export->writer =
		perf_writer_start(fileno(options->out), options->out_name, &export->event, 1);
	if (!export->writer) {
		vec_free(&export->event.ids);
		free(export);
		return NULL;
	}
	export->view = (struct view){ .begin = begin, .steps = take_steps, .gap = take_gap };
	export->exporter = (struct exporter){ &export->view, finish };
	export->options = options;
	return &export->exporter;
}
