// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/aux.h"
#include "lib/format/perf/sideband.h"

#define MAX_RINGS 16384

#define ONLY_NAMED(number, title) (&(const struct aux_kind){ number, NULL, title, NULL, NULL })

/* Those that are known by their PMU come first, because numbers get reused. */
static const struct aux_kind *const kinds[] = {
	&aux_gtrace,
	&aux_rvtrace,
	&aux_intel_pt,
	ONLY_NAMED(2, "Intel BTS"),
	ONLY_NAMED(3, "Arm CoreSight ETM"),
	ONLY_NAMED(4, "Arm SPE"),
	ONLY_NAMED(5, "s390 CPU-measurement"),
	ONLY_NAMED(6, "HiSilicon PCIe"),
	ONLY_NAMED(7, "PowerPC dispatch log"),
};

/* A ring is a CPU's or a thread's. */
static u64 owner_key(s32 cpu, u32 tid)
{
	return cpu >= 0 ? (u64)cpu : BIT(32) | tid;
}

static struct aux_ring *find_ring(const struct aux_data *aux, u64 key)
{
	size_t number = (size_t)table_get(&aux->rings_by_owner, &key, sizeof(key));

	return number ? &aux->rings.items[number - 1] : NULL;
}

static void add_piece(struct aux_data *aux, const struct perf_walk *walk)
{
	const struct perf_auxtrace_record *record = (const void *)walk->record;
	u64 key = owner_key(record->cpu, record->tid);
	struct aux_ring *ring = find_ring(aux, key);

	if (!walk->payload.size)
		return;
	if (!ring) {
		ring = vec_push(&aux->rings);
		*ring = (struct aux_ring){ .cpu = max(record->cpu, -1), .tid = record->tid };
		*table_slot(&aux->rings_by_owner, &key, sizeof(key)) = (void *)aux->rings.count;
	}
	*vec_push(&ring->pieces) = (struct aux_piece){ walk->payload, record->offset };
	aux->size += walk->payload.size;
}

static void take_settings(struct aux_data *aux, const struct perf_auxtrace_info_record *record)
{
	if (aux->kind || record->header.size < sizeof(*record))
		return;
	aux->kind = record->kind;
	for (size_t i = 0; i < (record->header.size - sizeof(*record)) / sizeof(u64); i++)
		*vec_push(&aux->settings) = record->settings[i];
}

void aux_collect(struct aux_data *aux, const struct perf_walk *walk)
{
	const struct perf_aux_record *mark = (const void *)walk->record;

	if (walk->record->type == PERF_RECORD_AUXTRACE_INFO)
		take_settings(aux, (const void *)walk->record);
	else if (walk->record->type == PERF_RECORD_AUXTRACE)
		add_piece(aux, walk);
	else if (walk->record->type == PERF_RECORD_AUX)
		*vec_push(&aux->marks) = (struct aux_mark){
			walk->sample.cpu, walk->sample.tid, mark->offset + mark->size, mark->flags,
			U64_MAX,	  mark->size,	    walk->sample.time
		};
}

const struct perf_event *aux_find_event(const struct aux_data *aux, u64 type)
{
	vec_for_each(event, &aux->file->events)
		if (event->attr.type == type)
			return event;
	return NULL;
}

u64 aux_setting(const struct aux_data *aux, size_t index)
{
	return index < aux->settings.count ? aux->settings.items[index] : 0;
}

static bool is_of_kind(const struct aux_data *aux, const struct aux_kind *kind)
{
	if (kind->number)
		return kind->number == aux->kind;
	vec_for_each(event, &aux->file->events)
		if (!strcmp(perf_file_pmu(aux->file, event->attr.type) ?: "", kind->pmu))
			return true;
	return false;
}

/* Says so if it is one that cannot be decoded. */
static const struct aux_kind *find_kind(const struct aux_data *aux)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!is_of_kind(aux, kinds[i]))
			continue;
		if (kinds[i]->prepare)
			return kinds[i];
		notice("%s holds %s of %s trace, which spt does not decode; try 'perf script'",
		       aux->file->name, size_text(aux->size).text, kinds[i]->title);
		return NULL;
	}
	notice("%s holds %s of AUX data of the unknown kind %u; a newer spt may know it",
	       aux->file->name, size_text(aux->size).text, aux->kind);
	return NULL;
}

static void deal_out_marks(struct aux_data *aux, struct capture *capture)
{
	u64 flags = 0;

	vec_for_each(mark, &aux->marks) {
		struct aux_ring *ring = find_ring(aux, owner_key(mark->cpu, mark->tid)) ?:
						find_ring(aux, owner_key(-1, mark->tid));

		if (ring)
			*vec_push(&ring->marks) = *mark;
		flags |= mark->flags;
	}
	vec_free(&aux->marks);
	if (flags & PERF_AUX_FLAG_PARTIAL)
		*vec_push(&capture->warnings) = AUX_PARTIAL_WARNING;
}

/* A thread's ring does not name its process. */
static void find_processes(struct aux_data *aux, const struct capture *capture)
{
	vec_for_each(event, &capture->events) {
		struct aux_ring *ring = find_ring(aux, owner_key(-1, event->tid));

		if (ring)
			ring->pid = event->pid;
	}
}

static struct stream *new_stream(const struct aux_data *aux, const struct aux_ring *ring,
				 struct capture *capture)
{
	/* Named as in a capture of our own, for --stream. */
	char *name = xasprintf("%s/%s%u" CAPTURE_STREAM_SUFFIX, aux->file->name,
			       ring->cpu < 0 ? "thread-" : "cpu",
			       ring->cpu < 0 ? ring->tid : (u32)ring->cpu);
	struct stream *stream = capture_new_stream(capture, capture_own(capture, name));

	stream->info.file = basename(name);
	stream->info.cpu = ring->cpu;
	stream->info.pid = ring->pid;
	stream->info.tid = ring->cpu < 0 ? ring->tid : 0;
	return stream;
}

static int order_rings(const void *left, const void *right)
{
	const struct aux_ring *a = left, *b = right;

	return compare(owner_key(a->cpu, a->tid), owner_key(b->cpu, b->tid));
}

int aux_add_streams(struct aux_data *aux, struct capture *capture)
{
	const struct aux_kind *kind = aux->size ? find_kind(aux) : NULL;

	if (!kind)
		return 0;
	if (aux->rings.count > MAX_RINGS)
		return fail(
			"%s has trace of %zu CPUs or threads, and spt reads up to %d; record fewer",
			aux->file->name, aux->rings.count, MAX_RINGS);
	if (kind->prepare(aux))
		return -1;
	deal_out_marks(aux, capture);
	find_processes(aux, capture);
	vec_sort(&aux->rings, order_rings);
	vec_for_each(ring, &aux->rings) {
		struct stream *stream = new_stream(aux, ring, capture);

		if ((aux->cut_by_marks ? aux_cut : aux_join)(aux, ring, stream) ||
		    kind->describe(aux, ring, capture, stream))
			return -1;
	}
	return 0;
}

void aux_free(struct aux_data *aux)
{
	vec_for_each(ring, &aux->rings) {
		vec_free(&ring->pieces);
		vec_free(&ring->marks);
	}
	vec_free(&aux->rings);
	vec_free(&aux->marks);
	vec_free(&aux->settings);
	table_free(&aux->rings_by_owner, NULL);
}
