// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/software/ring.h"

struct ring_process {
	u64 pid;
	bool has_ended;
	u32 nr_streams;
	u64 saved; /* the number of the latest save that it was in */
	VEC(struct kept_event) events;
	VEC(struct jit_history *) histories;
};

struct ring_stream {
	struct stream_name name;
	struct ring_process *process;
	u32 users; /* its blocks, and its thread */
	u64 lost;  /* bytes, since the latest save */
	u64 saved;
};

struct ring_block {
	struct ring_block *next;
	struct ring_stream *stream;
	struct packed_trace trace;
};

/* An ID is used again once its process has ended, so the latest counts. */
static struct ring_process *find_process(const struct trace_ring *ring, u64 pid)
{
	for (size_t i = ring->processes.count; i--;)
		if (ring->processes.items[i]->pid == pid)
			return ring->processes.items[i];
	return NULL;
}

static struct ring_process *living_process(struct trace_ring *ring, u64 pid)
{
	struct ring_process *process = find_process(ring, pid);

	if (!process || process->has_ended) {
		*vec_push(&ring->processes) = process = xcalloc(1, sizeof(*process));
		process->pid = pid;
	}
	return process;
}

static void free_process(struct ring_process *process)
{
	vec_for_each(event, &process->events)
		kept_event_free(event);
	vec_for_each(history, &process->histories)
		jit_history_free(*history);
	vec_free(&process->events);
	vec_free(&process->histories);
	free(process);
}

static void drop_if_unneeded(struct trace_ring *ring, struct ring_process *process)
{
	size_t count = 0;

	if (!process->has_ended || process->nr_streams)
		return;
	vec_for_each(other, &ring->processes)
		if (*other != process)
			ring->processes.items[count++] = *other;
	ring->processes.count = count;
	free_process(process);
}

void trace_ring_add_event(struct trace_ring *ring, struct kept_event *event)
{
	const struct sideband_event *what = &event->sideband;
	/* Only the status of the whole process names no thread. */
	bool is_end = what->kind == SIDEBAND_STATUS && !what->tid;
	struct ring_process *process = is_end ? find_process(ring, what->pid) : NULL;

	process = process ?: living_process(ring, what->pid);
	*vec_push(&process->events) = *event;
	process->has_ended |= is_end;
	drop_if_unneeded(ring, process);
}

void trace_ring_add_history(struct trace_ring *ring, struct jit_history *history)
{
	struct ring_process *process = living_process(ring, history->pid);

	*vec_push(&process->histories) = history;
}

struct ring_stream *trace_ring_open(struct trace_ring *ring, const struct stream_name *name)
{
	struct ring_stream *stream = xcalloc(1, sizeof(*stream));

	*stream = (struct ring_stream){ *name, living_process(ring, name->pid), .users = 1 };
	stream->process->nr_streams++;
	return stream;
}

void trace_ring_close(struct trace_ring *ring, struct ring_stream *stream)
{
	if (--stream->users)
		return;
	stream->process->nr_streams--;
	drop_if_unneeded(ring, stream->process);
	free(stream);
}

static u64 size_of(const struct ring_block *block)
{
	return sizeof(*block) + block->trace.packets.count + block->trace.events.count;
}

static void drop_oldest(struct trace_ring *ring)
{
	struct ring_block *block = ring->oldest;

	ring->oldest = block->next;
	ring->size -= size_of(block);
	packed_trace_free(&block->trace);
	trace_ring_close(ring, block->stream);
	free(block);
}

#define copy_vec(to, from)                                                              \
	do {                                                                            \
		(to)->count = (to)->capacity = (from)->count;                           \
		if ((from)->count)                                                      \
			(to)->items = xmemdup((from)->items, (to)->count, (to)->count); \
	} while (0)

void trace_ring_append(struct trace_ring *ring, struct ring_stream *stream,
		       const struct packed_trace *trace)
{
	struct ring_block *block;

	if (!trace->packets.count)
		return;
	block = xcalloc(1, sizeof(*block));
	block->stream = stream;
	stream->users++;
	copy_vec(&block->trace.packets, &trace->packets);
	copy_vec(&block->trace.events, &trace->events);
	*(ring->oldest ? &ring->newest->next : &ring->oldest) = block;
	ring->newest = block;
	ring->size += size_of(block);
	while (ring->size > ring->limit && ring->oldest != block) {
		ring->oldest->stream->lost += ring->oldest->trace.packets.count;
		drop_oldest(ring);
	}
}

static void save_process(const struct ring_process *process, struct capture_writer *capture)
{
	vec_for_each(event, &process->events)
		store_event(capture, event);
	vec_for_each(history, &process->histories)
		store_history(capture, *history);
}

void trace_ring_save(struct trace_ring *ring, struct capture_writer *capture)
{
	ring->nr_saves++;
	while (ring->oldest) {
		struct ring_stream *stream = ring->oldest->stream;

		if (stream->process->saved != ring->nr_saves)
			save_process(stream->process, capture);
		if (stream->saved != ring->nr_saves)
			store_stream(capture, &stream->name, stream->lost);
		stream->process->saved = stream->saved = ring->nr_saves;
		stream->lost = 0;
		store_trace(capture, &stream->name, &ring->oldest->trace);
		drop_oldest(ring);
	}
}

void trace_ring_free(struct trace_ring *ring)
{
	while (ring->oldest)
		drop_oldest(ring);
	vec_for_each(process, &ring->processes)
		free_process(*process);
	vec_free(&ring->processes);
}
