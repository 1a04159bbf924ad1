// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "record/host/clock.h"
#include "record/perf/drainer.h"

/* Short, so that a mapped file is copied before the command deletes or rewrites it. */
#define INTERVAL_MS 10

struct ring_state {
	char *file;   /* NULL until it has a stream */
	bool is_full; /* the kernel has turned its trace off */
	u64 last_break;
};

static const char *stream_of(struct perf_drainer *drainer, const struct perf_source *source)
{
	struct perf_trace *trace = drainer->trace;
	struct ring_state *state = &drainer->states[source - trace->rings.sources.items];
	struct stream_info stream = trace->stream;
	/* Any time within months of the trace will do. */
	u64 now = perf_clock_ticks(&trace->clock, monotonic_ms() * (NSEC_PER_SEC / 1000));

	if (state->file)
		return state->file;
	stream.file = state->file = xasprintf("cpu%d" CAPTURE_STREAM_SUFFIX, source->cpu);
	stream.cpu = source->cpu;
	capture_add_stream(drainer->capture, &stream);
	vec_for_each(filter, &trace->filters)
		capture_add_filter(
			drainer->capture,
			&(struct address_filter){ stream.file, filter->first, filter->last });
	if (needs_clock_pair(now))
		capture_add_clock_pair(drainer->capture,
				       &(struct clock_pair){ stream.file, now, now });
	drainer->nr_streams++;
	return state->file;
}

static void add_break(struct perf_drainer *drainer, const struct perf_source *source, u64 offset,
		      const char *cause)
{
	capture_add_break(drainer->capture, &(struct stream_break){ stream_of(drainer, source),
								    offset, .cause = cause });
	/* Flush now, so that if spt is killed, later trace is never on disk without this break. */
	capture_flush(drainer->capture);
}

/* The stream holds all that reached the AUX ring, so an AUX offset is also a stream offset. */
static void take_mark(struct perf_drainer *drainer, const struct perf_source *source,
		      const struct perf_aux_record *mark)
{
	struct ring_state *state = &drainer->states[source - drainer->trace->rings.sources.items];
	u64 end = mark->offset + mark->size;

	drainer->partial |= mark->flags & PERF_AUX_FLAG_PARTIAL;
	if (!(mark->flags & PERF_AUX_FLAG_TRUNCATED))
		return;
	state->is_full = true;
	/* Each thread that finds the ring full reports it; count the overrun once. */
	if (end == state->last_break)
		return;
	state->last_break = end;
	drainer->nr_overruns++;
	add_break(drainer, source, end, "overrun");
}

static void take_record(void *context, const struct perf_source *source,
			const struct perf_event_header *record)
{
	struct perf_drainer *drainer = context;
	typeof(drainer->queue.words) *words = &drainer->queue.words;
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	if (is_switch && !CPU_ISSET(source->cpu, &drainer->trace->cpus))
		return;
	if (record->type == PERF_RECORD_AUX)
		take_mark(drainer, source, (const void *)record);
	pthread_mutex_lock(&drainer->lock);
	vec_reserve(words, words->count + record->size / sizeof(u64));
	memcpy(words->items + words->count, record, record->size);
	words->count += record->size / sizeof(u64);
	pthread_mutex_unlock(&drainer->lock);
}

static void save_trace(struct perf_drainer *drainer, struct perf_source *source)
{
	struct perf_aux_data data = perf_ring_peek_aux(&source->ring);

	if (drainer->trace->rings.aux_overwrite && data.position) {
		add_break(drainer, source, 0, "wrap");
		drainer->wrapped = true;
	}
	/* If the capture has failed, the trace is dropped. */
	for (size_t i = 0; i < ARRAY_SIZE(data.parts) && data.sizes[i]; i++) {
		capture_append(drainer->capture, stream_of(drainer, source), data.parts[i],
			       data.sizes[i]);
		drainer->bytes += data.sizes[i];
	}
	perf_ring_release_aux(&source->ring, &data);
}

static void resume(const struct perf_rings *rings, int cpu)
{
	vec_for_each(descriptor, &rings->descriptors)
		if (descriptor->cpu == cpu && descriptor->event == PERF_TRACE_EVENT)
			ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
}

static void drain(struct perf_drainer *drainer, bool is_last)
{
	struct perf_rings *rings = &drainer->trace->rings;

	perf_rings_drain(rings, take_record, drainer);
	if (rings->aux_overwrite && !is_last)
		return;
	vec_for_each(source, &rings->sources) {
		struct ring_state *state = &drainer->states[source - rings->sources.items];

		if (CPU_ISSET(source->cpu, &drainer->trace->cpus))
			save_trace(drainer, source);
		if (state->is_full && !is_last)
			resume(rings, source->cpu);
		state->is_full = false;
	}
}

static void *run(void *context)
{
	struct perf_drainer *drainer = context;
	struct pollfd files[] = {
		{ drainer->worker.stop, POLLIN, 0 },
		{ drainer->trace->rings.poller, POLLIN, 0 },
	};

	while (!files[0].revents) {
		poll(files, ARRAY_SIZE(files), INTERVAL_MS);
		drain(drainer, false);
	}
	return NULL;
}

int perf_drainer_start(struct perf_drainer *drainer)
{
	drainer->states = xcalloc(drainer->trace->rings.sources.count, sizeof(*drainer->states));
	drainer->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	if (!worker_thread_start(&drainer->worker, run, drainer))
		return 0;
	free(drainer->states);
	return -1;
}

void perf_drainer_finish(struct perf_drainer *drainer)
{
	struct perf_rings *rings = &drainer->trace->rings;

	worker_thread_stop(&drainer->worker);
	perf_rings_enable(rings, false);
	drain(drainer, true);
	for (size_t i = 0; i < rings->sources.count; i++)
		free(drainer->states[i].file);
	free(drainer->states);
}

struct record_queue perf_drainer_take(struct perf_drainer *drainer)
{
	struct record_queue queue;

	pthread_mutex_lock(&drainer->lock);
	queue = drainer->queue;
	drainer->queue = (struct record_queue){};
	pthread_mutex_unlock(&drainer->lock);
	return queue;
}
