// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * iterate MODE CAPTURE [OPTION]...: goes through a trace with nothing but spt.h. An empty CAPTURE
 * is none.
 *
 *   ips, reverse   lists the instructions' addresses
 *   stacks         lists the thread and the whole stack at each call
 *   seek           checks that going backwards and random seeks give what going forwards does
 *   threads        does that on several threads at once
 *   survive        tries every function, prints the error and the notices, and succeeds
 */
#include <inttypes.h>
#include <pthread.h>
#include <spt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OTHER_KINDS (2 * SPT_NOTE - 1 - SPT_BLOCK - SPT_INSTRUCTION)
#define NR_THREADS  3
/* How far each seek is followed, in either direction. */
#define WALK 40

#define check(condition)                                                               \
	do {                                                                           \
		if (!(condition)) {                                                    \
			fprintf(stderr, "line %d: not %s: %s\n", __LINE__, #condition, \
				spt_error());                                          \
			exit(1);                                                       \
		}                                                                      \
	} while (0)

struct seen {
	struct spt_position position;
	uint64_t latest_time; /* of it and all before it */
	uint64_t hash;
};

static const char *path;
static const char *const *options;

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ value) * 0x9e3779b97f4a7c15 + (hash >> 29);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	for (int i = 0; text && text[i] && i < 32; i++)
		hash = mix(hash, text[i]);
	return hash;
}

static uint64_t hash_event(struct spt_iter *iter, const struct spt_event *event)
{
	uint64_t values[] = { event->kind,     event->flags,	 event->time,  event->cpu,
			      event->tid,      event->goroutine, event->depth, event->address,
			      event->offset,   event->target,	 event->size,  event->instructions,
			      event->duration, event->value };
	const struct spt_frame *frame;
	uint64_t hash = 0;

	for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++)
		hash = mix(hash, values[i]);
	if (event->kind & (SPT_BLOCK | SPT_INSTRUCTION) && event->address % 16)
		return hash;
	for (uint64_t level = 0; level < 64 && spt_iter_frame(iter, level, &frame) > 0; level++)
		hash = mix(
			mix(mix(mix(hash, frame->entry), frame->return_address), frame->entry_time),
			frame->flags);
	return mix_text(mix_text(hash, event->function), event->name);
}

static struct seen *see_all(struct spt_trace *trace, uint32_t kinds, size_t *count)
{
	struct spt_iter *iter = spt_iter_open(trace, kinds);
	const struct spt_event *event;
	struct seen *all = NULL;
	uint64_t latest = 0;

	for (*count = 0;; ++*count) {
		int result;

		if (!(*count & (*count + 1)))
			all = reallocarray(all, 2 * *count + 2, sizeof(*all));
		check(all);
		all[*count].position = spt_iter_tell(iter);
		result = spt_iter_next(iter, &event);
		check(result >= 0);
		if (!result)
			break;
		if (event->time != SPT_NO_TIME && event->time > latest)
			latest = event->time;
		all[*count].latest_time = latest;
		all[*count].hash = hash_event(iter, event);
	}
	spt_iter_close(iter);
	return all;
}

static void expect_at(struct spt_iter *iter, const struct seen *seen)
{
	struct spt_position position = spt_iter_tell(iter);

	check(!memcmp(&position, &seen->position, sizeof(position)));
}

static void expect_event(struct spt_iter *iter,
			 int (*step)(struct spt_iter *, const struct spt_event **),
			 const struct seen *seen)
{
	const struct spt_event *event;

	check(step(iter, &event) == 1);
	if (hash_event(iter, event) != seen->hash)
		fprintf(stderr, "at %" PRIu64 ".%" PRIu64 ", kind %#x in %s\n",
			seen->position.instructions, seen->position.events, event->kind,
			event->function ?: "no function");
	check(hash_event(iter, event) == seen->hash);
}

static void walk_around(struct spt_iter *iter, const struct seen *all, size_t count, size_t index)
{
	size_t end = index + WALK < count ? index + WALK : count;

	expect_at(iter, &all[index]);
	for (size_t i = index; i < end; i++)
		expect_event(iter, spt_iter_next, &all[i]);
	for (size_t i = end; i && i + WALK > index; i--)
		expect_event(iter, spt_iter_prev, &all[i - 1]);
}

static void check_kinds(struct spt_trace *trace, uint32_t kinds, unsigned int nr_seeks)
{
	const struct spt_event *event;
	unsigned int seed = kinds;
	size_t count;
	struct seen *all = see_all(trace, kinds, &count);
	/* This one begins by skipping to the end, and so saves its checkpoints on the fast path. */
	struct spt_iter *iter = spt_iter_open(trace, kinds);

	check(count && !spt_iter_seek(iter, (struct spt_position){ UINT64_MAX, 0 }));
	expect_at(iter, &all[count]);
	check(!spt_iter_next(iter, &event));
	for (size_t i = count; i--;)
		expect_event(iter, spt_iter_prev, &all[i]);
	check(!spt_iter_prev(iter, &event));
	for (unsigned int i = 0; i < nr_seeks; i++) {
		size_t index = rand_r(&seed) % count;

		/* A new iterator has to find its way first. */
		if (i == nr_seeks / 2) {
			spt_iter_close(iter);
			iter = spt_iter_open(trace, kinds);
		}
		if (i % 4 || !all[index].latest_time) {
			check(!spt_iter_seek(iter, all[index].position));
		} else {
			while (index && all[index - 1].latest_time == all[index].latest_time)
				index--;
			check(!spt_iter_seek_time(iter, all[index].latest_time));
		}
		walk_around(iter, all, count, index);
	}
	spt_iter_close(iter);
	free(all);
}

static void *check_seeks(void *unused)
{
	struct spt_trace *trace = spt_trace_open(path, options);
	unsigned int nr_seeks = strtoul(getenv("SEEKS") ?: "20", NULL, 10);

	check_kinds(trace, OTHER_KINDS | SPT_INSTRUCTION, nr_seeks);
	check_kinds(trace, OTHER_KINDS | SPT_BLOCK, 6);
	spt_trace_close(trace);
	return NULL;
}

static void list_addresses(struct spt_iter *iter,
			   int (*step)(struct spt_iter *, const struct spt_event **))
{
	const struct spt_event *event;
	int result;

	while ((result = step(iter, &event)) > 0)
		printf("%" PRIx64 "\n", event->address);
	check(!result);
}

static void list_stacks(struct spt_iter *iter)
{
	const struct spt_event *event;
	const struct spt_frame *frame;

	while (spt_iter_next(iter, &event) > 0) {
		printf("%" PRIu64, event->tid);
		for (uint64_t level = 0; spt_iter_frame(iter, level, &frame) > 0; level++)
			printf(";%s", frame->function);
		putchar('\n');
	}
}

static void survive(struct spt_trace *trace)
{
	struct spt_iter *iter = spt_iter_open(trace, OTHER_KINDS | SPT_BLOCK);
	const struct spt_notice *notice;
	const struct spt_source *source;
	const struct spt_event *event;
	char bytes[64];

	if (!iter)
		printf("error: %s\n", spt_error());
	while (spt_iter_next(iter, &event) > 0) {
		if (event->kind == SPT_GAP)
			printf("gap: %s, offset %#" PRIx64 ": %s\n", event->stream, event->value,
			       event->name);
		hash_event(iter, event);
	}
	for (int i = 0; i < 1000 && spt_iter_prev(iter, &event) > 0; i++) {
		spt_iter_source(iter, event->address, 0, &source);
		check(spt_iter_read(iter, event->address, bytes, sizeof(bytes)) >= 0);
	}
	spt_iter_seek_time(iter, 1000);
	for (uint64_t i = 0; (notice = spt_trace_notice(trace, i)); i++)
		printf("notice %" PRIu32 ": %s\n", notice->kind, notice->text);
	spt_iter_close(iter);
}

static void run_mode(const char *mode)
{
	struct spt_trace *trace = spt_trace_open(path, options);
	struct spt_iter *iter = NULL;

	if (!strcmp(mode, "survive")) {
		survive(trace);
	} else if (!strcmp(mode, "stacks")) {
		list_stacks(iter = spt_iter_open(trace, SPT_CALL));
	} else if (!strcmp(mode, "ips")) {
		list_addresses(iter = spt_iter_open(trace, SPT_INSTRUCTION), spt_iter_next);
	} else {
		iter = spt_iter_open(trace, SPT_INSTRUCTION);
		check(!spt_iter_seek(iter, (struct spt_position){ UINT64_MAX, 0 }));
		list_addresses(iter, spt_iter_prev);
	}
	spt_iter_close(iter);
	spt_trace_close(trace);
}

int main(int argc, char **argv)
{
	pthread_t threads[NR_THREADS];

	check(argc >= 3);
	path = *argv[2] ? argv[2] : NULL;
	options = (const char *const *)argv + 3;
	if (!strcmp(argv[1], "seek")) {
		check_seeks(NULL);
	} else if (!strcmp(argv[1], "threads")) {
		for (int i = 0; i < NR_THREADS; i++)
			check(!pthread_create(&threads[i], NULL, check_seeks, NULL));
		for (int i = 0; i < NR_THREADS; i++)
			pthread_join(threads[i], NULL);
	} else {
		run_mode(argv[1]);
	}
	return 0;
}
