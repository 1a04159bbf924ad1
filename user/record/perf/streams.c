// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/ioctl.h>

#include "record/host/clock.h"
#include "record/perf/streams.h"

struct ring_state {
	char *file;   /* NULL until it has a stream */
	bool is_full; /* the kernel has turned its trace off */
	u64 last_break;
};

static const char *stream_of(struct perf_streams *streams, const struct perf_source *source)
{
	struct perf_trace *trace = streams->trace;
	struct ring_state *state = &streams->states[source - trace->rings.sources.items];
	struct stream_info stream = trace->stream;
	/* Any time within months of the trace will do. */
	u64 now = perf_clock_ticks(&trace->clock, monotonic_ms() * (NSEC_PER_SEC / 1000));

	if (state->file)
		return state->file;
	stream.file = state->file = xasprintf("cpu%d" CAPTURE_STREAM_SUFFIX, source->cpu);
	stream.cpu = source->cpu;
	capture_add_stream(streams->capture, &stream);
	vec_for_each(filter, &trace->filters)
		capture_add_filter(
			streams->capture,
			&(struct address_filter){ stream.file, filter->first, filter->last });
	if (needs_clock_pair(now))
		capture_add_clock_pair(streams->capture,
				       &(struct clock_pair){ stream.file, now, now });
	streams->nr_streams++;
	return state->file;
}

static void add_break(struct perf_streams *streams, const struct perf_source *source, u64 offset,
		      const char *cause)
{
	capture_add_break(streams->capture, &(struct stream_break){ stream_of(streams, source),
								    offset, .cause = cause });
	/* Flush now, so that if spt is killed, later trace is never on disk without this break. */
	capture_flush(streams->capture);
}

/* The stream holds all that reached the AUX ring, so an AUX offset is also a stream offset. */
static void take_mark(struct perf_streams *streams, const struct perf_source *source,
		      const struct perf_aux_record *mark)
{
	struct ring_state *state = &streams->states[source - streams->trace->rings.sources.items];
	u64 end = mark->offset + mark->size;

	streams->partial |= mark->flags & PERF_AUX_FLAG_PARTIAL;
	if (!(mark->flags & PERF_AUX_FLAG_TRUNCATED))
		return;
	state->is_full = true;
	/* Each thread that finds the ring full reports it; count the overrun once. */
	if (end == state->last_break)
		return;
	state->last_break = end;
	streams->nr_overruns++;
	add_break(streams, source, end, "overrun");
}

static void take_record(void *context, const struct perf_source *source,
			const struct perf_event_header *record)
{
	struct perf_streams *streams = context;
	typeof(streams->queue.words) *words = &streams->queue.words;
	bool is_switch =
		record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;

	if (is_switch && !CPU_ISSET(source->cpu, &streams->trace->cpus))
		return;
	if (record->type == PERF_RECORD_AUX)
		take_mark(streams, source, (const void *)record);
	pthread_mutex_lock(&streams->lock);
	vec_append(words, record, record->size / sizeof(u64));
	pthread_mutex_unlock(&streams->lock);
}

static void save_trace(struct perf_streams *streams, struct perf_source *source)
{
	struct perf_aux_data data = perf_ring_peek_aux(&source->ring);

	if (streams->trace->rings.aux_overwrite && data.position) {
		add_break(streams, source, 0, "wrap");
		streams->wrapped = true;
	}
	/* If the capture has failed, the trace is dropped. */
	for (size_t i = 0; i < ARRAY_SIZE(data.parts) && data.sizes[i]; i++) {
		capture_append(streams->capture, stream_of(streams, source), data.parts[i],
			       data.sizes[i]);
		streams->bytes += data.sizes[i];
	}
	perf_ring_release_aux(&source->ring, &data);
}

static void resume(const struct perf_rings *rings, int cpu)
{
	vec_for_each(descriptor, &rings->descriptors)
		if (descriptor->cpu == cpu && descriptor->event == PERF_TRACE_EVENT)
			ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_streams_drain(struct perf_streams *streams, bool is_last)
{
	struct perf_rings *rings = &streams->trace->rings;

	perf_rings_drain(rings, take_record, streams);
	if (rings->aux_overwrite && !is_last)
		return;
	vec_for_each(source, &rings->sources) {
		struct ring_state *state = &streams->states[source - rings->sources.items];

		if (CPU_ISSET(source->cpu, &streams->trace->cpus))
			save_trace(streams, source);
		if (state->is_full && !is_last)
			resume(rings, source->cpu);
		state->is_full = false;
	}
}

void perf_streams_init(struct perf_streams *streams, struct perf_trace *trace,
		       struct capture_writer *capture)
{
	*streams = (struct perf_streams){ trace, capture, .lock = PTHREAD_MUTEX_INITIALIZER };
	streams->states = xcalloc(trace->rings.sources.count, sizeof(*streams->states));
}

void perf_streams_free(struct perf_streams *streams)
{
	for (size_t i = 0; streams->states && i < streams->trace->rings.sources.count; i++)
		free(streams->states[i].file);
	free(streams->states);
}

struct record_queue perf_streams_take(struct perf_streams *streams)
{
	struct record_queue queue;

	pthread_mutex_lock(&streams->lock);
	queue = streams->queue;
	streams->queue = (struct record_queue){};
	pthread_mutex_unlock(&streams->lock);
	return queue;
}
