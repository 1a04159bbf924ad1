// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/aux.h"
#include "lib/format/perf/sideband.h"

#define MAX_RINGS 16384

#define ONLY_NAMED(number, name) (&(const struct aux_kind){ number, .title = name })

/* Those that are known by their PMU come first, because numbers get reused. */
static const struct aux_kind *const kinds[] = {
	&aux_gtrace,
	&aux_rvtrace,
	&aux_intel_pt,
	ONLY_NAMED(2, "Intel BTS"),
	&aux_cs_etm,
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

static struct aux_ring *add_ring(struct aux_data *aux, s32 cpu, u32 tid)
{
	u64 key = owner_key(cpu, tid);

	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
	*vec_push(&aux->rings) =
		(struct aux_ring){ .cpu = max(cpu, -1), .tid = tid, .sink = AUX_OWN_SINK };
	*table_slot(&aux->rings_by_owner, &key, sizeof(key)) = (void *)aux->rings.count;
	return vec_last(&aux->rings);
}

static void add_piece(struct aux_data *aux, const struct perf_walk *walk)
{
	const struct perf_auxtrace_record *record = (const void *)walk->record;
	struct aux_ring *ring = find_ring(aux, owner_key(record->cpu, record->tid));

	if (!walk->payload.size)
		return;
	ring = ring ?: add_ring(aux, record->cpu, record->tid);
	*vec_push(&ring->pieces) = (struct aux_piece){ walk->payload, record->offset };
	aux->size += walk->payload.size;
}

static void take_settings(struct aux_data *aux, const struct perf_auxtrace_info_record *record)
{
	if (aux->kind || record->header.size < sizeof(*record))
		return;
	aux->kind = record->kind;
	vec_append(&aux->settings, record->settings,
		   (record->header.size - sizeof(*record)) / sizeof(u64));
}

static void take_clock(struct aux_data *aux, const struct perf_time_conv_record *record)
{
	if (record->header.size >= sizeof(*record) && record->shift <= PERF_MAX_TIME_SHIFT)
		aux->stated_clock =
			(struct perf_clock){ record->zero, record->multiplier, record->shift };
}

void aux_collect(struct aux_data *aux, const struct perf_walk *walk)
{
	const struct perf_aux_record *mark = (const void *)walk->record;

	if (walk->record->type == PERF_RECORD_AUXTRACE_INFO)
		take_settings(aux, (const void *)walk->record);
	else if (walk->record->type == PERF_RECORD_AUXTRACE)
		add_piece(aux, walk);
	else if (walk->record->type == PERF_RECORD_TIME_CONV)
		take_clock(aux, (const void *)walk->record);
	else if (walk->record->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		*vec_push(&aux->hardware_ids) = (struct aux_hardware_id){
			walk->sample.cpu, ((const struct perf_hardware_id_record *)walk->record)->id
		};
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

/* NULL unless there is something to decode. Says so if there is data that cannot be. */
static const struct aux_kind *find_kind(const struct aux_data *aux)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!is_of_kind(aux, kinds[i]))
			continue;
		if (!aux->size && !kinds[i]->misses_rings)
			return NULL;
		if (kinds[i]->prepare)
			return kinds[i];
		notice("%s holds %s of %s trace, which spt does not decode; try 'perf script'",
		       aux->file->name, size_text(aux->size).text, kinds[i]->title);
		return NULL;
	}
	if (aux->size)
		notice("%s holds %s of AUX data of the unknown kind %u; a newer spt may know it",
		       aux->file->name, size_text(aux->size).text, aux->kind);
	return NULL;
}

static void assign_marks(struct aux_data *aux, const struct aux_kind *kind, struct capture *capture)
{
	u64 flags = 0;

	vec_for_each(mark, &aux->marks) {
		struct aux_ring *ring = find_ring(aux, owner_key(mark->cpu, mark->tid)) ?:
						find_ring(aux, owner_key(-1, mark->tid));

		if (!ring && kind->misses_rings && mark->size &&
		    !(mark->flags & PERF_AUX_FLAG_OVERWRITE))
			ring = add_ring(aux, mark->cpu, mark->tid);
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
	char *name = ring->sink != AUX_OWN_SINK ?
			     xasprintf("%s/sink%llx" CAPTURE_STREAM_SUFFIX, aux->file->name,
				       ring->sink) :
			     xasprintf("%s/%s%u" CAPTURE_STREAM_SUFFIX, aux->file->name,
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

	return compare(a->sink, b->sink) ?:
		       compare(owner_key(a->cpu, a->tid), owner_key(b->cpu, b->tid));
}

/* How many of the sorted rings from @first on become one stream. */
static size_t count_sharers(const struct aux_data *aux, const struct aux_ring *first)
{
	const struct aux_ring *ring = first + 1;

	while (first->sink != AUX_OWN_SINK && ring <= vec_last(&aux->rings) &&
	       ring->sink == first->sink)
		ring++;
	return ring - first;
}

int aux_add_streams(struct aux_data *aux, struct capture *capture)
{
	const struct aux_kind *kind = aux->size || aux->marks.count ? find_kind(aux) : NULL;

	if (!kind)
		return 0;
	assign_marks(aux, kind, capture);
	if (aux->rings.count > MAX_RINGS)
		return fail(
			"%s has trace of %zu CPUs or threads, and spt reads up to %d; record fewer",
			aux->file->name, aux->rings.count, MAX_RINGS);
	if (kind->prepare(aux))
		return -1;
	find_processes(aux, capture);
	vec_for_each(ring, &aux->rings)
		ring->sink = kind->find_sink ? kind->find_sink(aux, ring) : AUX_OWN_SINK;
	vec_sort(&aux->rings, order_rings);
	for (size_t i = 0, count; i < aux->rings.count; i += count) {
		struct aux_ring *ring = &aux->rings.items[i];
		struct stream *stream = new_stream(aux, ring, capture);

		count = count_sharers(aux, ring);
		if ((aux->cut_by_marks ? aux_cut(aux, ring, count, stream) :
					 aux_join(aux, ring, stream)) ||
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
	vec_free(&aux->hardware_ids);
	vec_free(&aux->cpus);
	unmap_file(&aux->unpacked);
	table_free(&aux->rings_by_owner, NULL);
}
