// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/heap.h"
#include "lib/base/message.h"
#include "lib/format/perf/samples.h"

#define BATCH_SIZE 1024

struct visit {
	const struct perf_samples *samples;
	sample_handler *handle;
	void *context;
	VEC(struct sample_frame) frames;
	VEC(struct sample_branch) branches;

	/* Each CPU's samples come in runs, so they are buffered here to be sorted by time. */
	struct heap order;
	struct sample **waiting; /* by number, modulo the capacity */
	size_t capacity;
	size_t first, next; /* the numbers that may be waiting */
};

static void add_frame(struct visit *visit, u64 address, bool is_return)
{
	*vec_push(&visit->frames) = (struct sample_frame){ address, is_return };
}

static void take_chain(struct visit *visit, const struct perf_sample *from)
{
	bool is_return = false;

	visit->frames.count = 0;
	add_frame(visit, from->ip, false);
	for (u64 i = 0; i < from->chain_length; i++) {
		u64 address = from->chain[i];

		/* The address after a context marker is exact, not a return address. */
		if (address >= (u64)PERF_CONTEXT_MAX) {
			is_return = false;
			continue;
		}
		/* A chain begins with the sampled address, if that is in a mode that it covers. */
		if (visit->frames.count > 1 || is_return || address != from->ip)
			add_frame(visit, address, is_return);
		is_return = true;
	}
}

static void take_branches(struct visit *visit, const struct perf_event_attr *attr,
			  const struct perf_sample *from)
{
	visit->branches.count = 0;
	for (u64 i = 0; i < from->nr_branches; i++) {
		const struct perf_branch_entry *branch = &from->branches[i];

		/* The hardware has kept only the calls that have not returned. */
		if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
			add_frame(visit, branch->from, false);
		else if (branch->from || branch->to)
			*vec_push(&visit->branches) =
				(struct sample_branch){ branch->from, branch->to, branch->mispred };
	}
}

static struct sample convert(struct visit *visit, const struct perf_walk *walk)
{
	const struct perf_sample *from = &walk->sample;

	take_chain(visit, from);
	take_branches(visit, &walk->event->attr, from);
	return (struct sample){
		.time = walk->timed ? perf_clock_ticks(&visit->samples->clock, from->time) :
				      from->time,
		.timed = walk->timed,
		.in_guest = from->cpumode >= PERF_RECORD_MISC_GUEST_KERNEL,
		.cpu = max(from->cpu, -1),
		.pid = from->pid == PERF_NO_TASK ? 0 : from->pid,
		.tid = from->tid == PERF_NO_TASK ? 0 : from->tid,
		.event = walk->event - walk->file->events.items,
		.period = from->period,
		.frames = visit->frames.items,
		.nr_frames = visit->frames.count,
		.branches = visit->branches.items,
		.nr_branches = visit->branches.count,
	};
}

static struct sample *copy_sample(const struct sample *sample)
{
	size_t frames = sample->nr_frames * sizeof(*sample->frames);
	size_t branches = sample->nr_branches * sizeof(*sample->branches);
	struct sample *copy = xreallocarray(NULL, 1, sizeof(*copy) + frames + branches);

	*copy = *sample;
	copy->frames = memcpy(copy + 1, sample->frames, frames);
	if (branches)
		copy->branches = memcpy((u8 *)(copy + 1) + frames, sample->branches, branches);
	return copy;
}

static void hold_back(struct visit *visit, const struct sample *sample, u64 time)
{
	if (visit->next - visit->first == visit->capacity) {
		size_t capacity = 2 * visit->capacity ?: BATCH_SIZE;
		struct sample **waiting = xcalloc(capacity, sizeof(struct sample *));

		for (size_t number = visit->first; number < visit->next; number++)
			waiting[number % capacity] = visit->waiting[number % visit->capacity];
		free(visit->waiting);
		visit->waiting = waiting;
		visit->capacity = capacity;
	}
	visit->waiting[visit->next % visit->capacity] = copy_sample(sample);
	heap_push(&visit->order, time, visit->next++);
}

static void release_until(struct visit *visit, u64 time)
{
	while (heap_first(&visit->order) && heap_first(&visit->order)->time <= time) {
		struct sample **slot =
			&visit->waiting[heap_pop(&visit->order).index % visit->capacity];

		visit->handle(visit->context, *slot);
		free(*slot);
		*slot = NULL;
	}
	while (visit->first < visit->next && !visit->waiting[visit->first % visit->capacity])
		visit->first++;
}

static void visit_samples(struct samples *samples, bool ordered, sample_handler *handle,
			  void *context)
{
	struct perf_samples *all = container_of(samples, struct perf_samples, samples);
	struct visit visit = { .samples = all, .handle = handle, .context = context };
	struct perf_walk *walk = perf_walk_begin(&all->file);

	for (u64 seen = 0; seen < samples->count && perf_walk_next(walk);) {
		struct sample sample;

		if (walk->record->type != PERF_RECORD_SAMPLE)
			continue;
		sample = convert(&visit, walk);
		if (!ordered) {
			handle(context, &sample);
		} else {
			if (seen % BATCH_SIZE == 0)
				release_until(&visit, all->earliest_times.items[seen / BATCH_SIZE]);
			hold_back(&visit, &sample, walk->sample.time);
		}
		seen++;
	}
	release_until(&visit, U64_MAX);
	perf_walk_end(walk);
	vec_free(&visit.frames);
	vec_free(&visit.branches);
	vec_free(&visit.order.entries);
	free(visit.waiting);
}

static void free_samples(struct samples *samples)
{
	struct perf_samples *all = container_of(samples, struct perf_samples, samples);

	perf_file_close(&all->file);
	vec_free(&all->earliest_times);
	vec_free(&samples->events);
	free(all);
}

struct perf_samples *perf_samples_new(void)
{
	struct perf_samples *all = xcalloc(1, sizeof(*all));

	all->samples = (struct samples){
		.first_time = U64_MAX,
		.visit = visit_samples,
		.free = free_samples,
	};
	return all;
}

static void list_events(struct perf_samples *all)
{
	while (all->samples.events.count < all->file.events.count)
		*vec_push(&all->samples.events) = (struct sampled_event){};
}

static void count_sample(struct perf_samples *all, const struct perf_walk *walk)
{
	struct samples *samples = &all->samples;

	list_events(all);
	samples->events.items[walk->event - all->file.events.items].count++;
	if (samples->count++ % BATCH_SIZE == 0)
		*vec_push(&all->earliest_times) = U64_MAX;
	*vec_last(&all->earliest_times) = min(*vec_last(&all->earliest_times), walk->sample.time);
	if (walk->timed)
		samples->first_time = min(samples->first_time, walk->sample.time);
}

void perf_samples_count(struct perf_samples *all, const struct perf_walk *walk)
{
	const struct perf_lost_samples_record *dropped = (const void *)walk->record;
	const struct perf_lost_record *lost = (const void *)walk->record;

	switch (walk->record->type) {
	case PERF_RECORD_SAMPLE:
		count_sample(all, walk);
		break;
	case PERF_RECORD_LOST:
		all->lost_in_rings += lost->count;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		/* perf ends with a record without time, which counts the rings' losses again. */
		if (walk->timed && walk->sample.time)
			all->lost_by_hardware += dropped->count;
		else
			all->lost_by_counts += dropped->count;
		break;
	case PERF_RECORD_THROTTLE:
		all->samples.throttles++;
		break;
	default:
		break;
	}
}

void perf_samples_conclude(struct perf_samples *all)
{
	struct samples *samples = &all->samples;
	bool has_stacks = false;

	list_events(all);
	for (size_t i = 0; i < samples->events.count; i++) {
		const struct perf_event *event = &all->file.events.items[i];

		samples->events.items[i].name = event->name;
		has_stacks |= samples->events.items[i].count &&
			      event->attr.sample_type & PERF_SAMPLE_STACK_USER;
	}
	if (has_stacks)
		notice("%s has copies of stacks, which spt does not unwind; for call chains in user space, record with --call-graph fp",
		       all->file.name);
	for (size_t i = all->earliest_times.count; i-- > 1;)
		all->earliest_times.items[i - 1] =
			min(all->earliest_times.items[i - 1], all->earliest_times.items[i]);
	/* The rings lose other records too, which the counts of the events leave out. */
	samples->lost = (all->lost_by_counts ?: all->lost_in_rings) + all->lost_by_hardware;
	if (samples->first_time != U64_MAX)
		samples->first_time = perf_clock_ticks(&all->clock, samples->first_time);
}
