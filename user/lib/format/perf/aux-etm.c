// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ETMv4 and ETE as perf and Android's simpleperf record them, through the cs_etm PMU. */
#include "lib/base/message.h"
#include "lib/format/perf/aux.h"
#include "lib/protocol/etm/etm.h"

#define NEWEST_VERSION 2
#define MAX_CPUS       4096

#define MAGIC_ETM3 0x3030303030303030ULL
#define MAGIC_ETM4 0x4040404040404040ULL
#define MAGIC_ETE  0x5050505050505050ULL

#define CONFIG_CONTEXT_ID BIT(14)
#define CONFIG_VMID	  BIT(15)
#define CONFIG_TIMESTAMP  BIT(28)

/* In the flags of a PERF_RECORD_AUX. Otherwise the bytes are in frames. */
#define FLAG_RAW 0x100

/* Of a PERF_RECORD_AUX_OUTPUT_HW_ID. */
#define HARDWARE_TRACE_ID(value) ((value)&0x7f)
#define HARDWARE_SINK(value)	 ((value) >> 56 & 0xf ? (u32)((value) >> 8) : 0)
#define HARDWARE_VERSION(value)	 ((value) >> 60)

/* The words of PERF_RECORD_AUXTRACE_INFO. */
enum {
	HEADER_VERSION,
	HEADER_PMU_AND_CPUS,
	HEADER_SNAPSHOTS,
	HEADER_SIZE,
};

/*
 * Each CPU then has a block: a magic number, the CPU, a count (since version 1),
 * and these words.
 */
enum {
	WORD_TRCCONFIGR,
	WORD_TRCTRACEIDR,
	WORD_TRCIDR0,
	WORD_TRCIDR1,
	WORD_TRCIDR2,
	WORD_TRCIDR8,
	WORD_TRCAUTHSTATUS,
	NR_COMMON_WORDS,
	/* ETE has this one more. In newer files, the source of timestamps comes last. */
	WORD_TRCDEVARCH = NR_COMMON_WORDS,
};

#define TIME_OF_GENERIC_TIMER 1

static int refuse(const struct aux_data *aux)
{
	return fail("%s has CoreSight trace with settings that spt cannot read; " PERF_RECORD_AGAIN
		    ", or upgrade spt",
		    aux->file->name);
}

/* Old versions of perf leave out of TRCCONFIGR what the event has asked for. */
static struct etm_settings settings_of(const u64 *words, bool is_ete, u64 config)
{
	return (struct etm_settings){
		.trcconfigr =
			(u32)words[WORD_TRCCONFIGR] |
			(config & CONFIG_CONTEXT_ID ? TRCCONFIGR_CONTEXT_ID : 0) |
			(config & CONFIG_VMID ? TRCCONFIGR_VMID | TRCCONFIGR_VMID_IS_CONTEXT : 0),
		.trcidr0 = (u32)words[WORD_TRCIDR0],
		.trcidr2 = (u32)words[WORD_TRCIDR2],
		.trcidr8 = (u32)words[WORD_TRCIDR8],
		.trcdevarch = is_ete ? (u32)words[WORD_TRCDEVARCH] : 0,
	};
}

/* Sets *@has_perf_time unless some CPU's timestamps may come from a timer other than perf's. */
static int read_blocks(struct aux_data *aux, bool *has_perf_time)
{
	u64 version = aux_setting(aux, HEADER_VERSION);
	size_t at = HEADER_SIZE;

	for (u32 left = aux_setting(aux, HEADER_PMU_AND_CPUS); left; left--) {
		u64 magic = aux_setting(aux, at), cpu = aux_setting(aux, at + 1);
		u64 needed = NR_COMMON_WORDS + (magic == MAGIC_ETE);
		u64 count = version ? aux_setting(aux, at + 2) : needed;
		const u64 *words;

		if (magic == MAGIC_ETM3)
			return fail(
				"%s has ETMv3 or PTM trace, and spt decodes only ETMv4 and ETE; try 'perf script'",
				aux->file->name);
		at += version ? 3 : 2;
		if ((magic != MAGIC_ETM4 && magic != MAGIC_ETE) || cpu >= MAX_CPUS ||
		    at > aux->settings.count || count < needed || count > aux->settings.count - at)
			return refuse(aux);
		words = aux->settings.items + at;
		*has_perf_time &= count > needed && words[needed] == TIME_OF_GENERIC_TIMER;
		*vec_push(&aux->cpus) = (struct aux_cpu){
			.info = { .protocol = etm_protocol.name,
				  .cpu = (s64)cpu,
				  .trace_id = HARDWARE_TRACE_ID(words[WORD_TRCTRACEIDR]),
				  .etm = settings_of(words, magic == MAGIC_ETE,
						     aux->event->attr.config) },
		};
		at += count;
	}
	return aux->cpus.count ? 0 : refuse(aux);
}

static struct aux_cpu *find_cpu(const struct aux_data *aux, s32 number)
{
	vec_for_each(cpu, &aux->cpus)
		if (cpu->info.cpu == number)
			return cpu;
	return NULL;
}

/* Newer kernels choose the IDs as tracing starts, and the blocks then hold only a guess. */
static int take_hardware_ids(struct aux_data *aux)
{
	vec_for_each(cpu, &aux->cpus)
		cpu->info.trace_id = aux->hardware_ids.count ? 0 : cpu->info.trace_id;
	vec_for_each(id, &aux->hardware_ids) {
		struct aux_cpu *cpu = find_cpu(aux, id->cpu);

		if (HARDWARE_VERSION(id->value))
			return refuse(aux);
		if (!cpu)
			continue;
		cpu->info.trace_id = HARDWARE_TRACE_ID(id->value);
		cpu->sink = HARDWARE_SINK(id->value);
	}
	return 0;
}

static int prepare(struct aux_data *aux)
{
	bool has_perf_time = true;

	aux->event = aux_find_event(aux, aux_setting(aux, HEADER_PMU_AND_CPUS) >> 32);
	if (!aux->event || aux_setting(aux, HEADER_VERSION) > NEWEST_VERSION)
		return refuse(aux);
	if (read_blocks(aux, &has_perf_time) || take_hardware_ids(aux) || aux_unpack(aux))
		return -1;
	if (has_perf_time && aux->event->attr.config & CONFIG_TIMESTAMP)
		aux->clock = aux->stated_clock;
	aux->cut_by_marks = true;
	return 0;
}

static bool has_marks(const struct aux_ring *ring, bool raw)
{
	vec_for_each(mark, &ring->marks)
		if (mark->size && !!(mark->flags & FLAG_RAW) == raw)
			return true;
	return false;
}

/* Whichever CPU stops last empties a shared sink into its own ring, with the others' trace. */
static s64 find_sink(const struct aux_data *aux, const struct aux_ring *ring)
{
	const struct aux_cpu *cpu = find_cpu(aux, ring->cpu);

	if (ring->cpu < 0 || has_marks(ring, true))
		return AUX_OWN_SINK;
	return cpu ? cpu->sink : 0;
}

static void add_sources(const struct aux_data *aux, const struct aux_ring *ring,
			struct capture *capture, struct stream *stream)
{
	vec_for_each(cpu, &aux->cpus) {
		struct stream_info info = cpu->info;

		if (ring->cpu >= 0 && cpu->sink != ring->sink)
			continue;
		/* A thread's stream is not taken apart. */
		if (ring->cpu >= 0)
			info.file =
				capture_own(capture, xasprintf("%s/cpu%lld" CAPTURE_STREAM_SUFFIX,
							       aux->file->name, info.cpu));
		*vec_push(&stream->sources) = info;
	}
}

static bool differ(const struct aux_data *aux)
{
	vec_for_each(cpu, &aux->cpus)
		if (memcmp(&cpu->info.etm, &aux->cpus.items->info.etm, sizeof(cpu->info.etm)) != 0)
			return true;
	return false;
}

static void describe_runs(const struct aux_data *aux, const struct aux_ring *ring,
			  struct stream *stream)
{
	const struct perf_event_attr *attr = &aux->event->attr;
	bool has_contexts = attr->config & (CONFIG_CONTEXT_ID | CONFIG_VMID);

	vec_for_each(cut, &stream->breaks) {
		const struct aux_cpu *cpu = find_cpu(aux, (s32)cut->source - 1);

		cut->source = cpu && ring->cpu < 0 ? 1 + cpu - aux->cpus.items : 0;
		/* With enable_on_exec, perf follows a command, so each run is one thread's. */
		if (ring->cpu < 0 || (has_contexts && !attr->enable_on_exec))
			cut->tid = 0;
		if (aux->clock.multiplier)
			cut->time = 0;
	}
}

static int describe(const struct aux_data *aux, const struct aux_ring *ring,
		    struct capture *capture, struct stream *stream)
{
	const struct perf_event_attr *attr = &aux->event->attr;
	const struct aux_cpu *cpu = find_cpu(aux, ring->cpu) ?: aux->cpus.items;
	bool is_raw = has_marks(ring, true);

	if (is_raw && has_marks(ring, false))
		return fail("%s has both framed and raw pieces; record to one kind of sink",
			    stream->name);
	stream->unsure = true;
	stream->info.protocol = etm_protocol.name;
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): prepare() has found CPUs */
	stream->info.etm = cpu->info.etm;
	stream->info.framing = is_raw ? NULL : "coresight";
	if (ring->cpu < 0 ? differ(aux) : !is_raw)
		add_sources(aux, ring, capture, stream);
	describe_runs(aux, ring, stream);
	if (ring == aux->rings.items && ring->cpu >= 0 && !attr->enable_on_exec &&
	    !(attr->config & (CONFIG_CONTEXT_ID | CONFIG_VMID)))
		notice("warning: the trace in %s does not say which thread ran; record with contextid=1, or with --per-thread",
		       aux->file->name);
	return 0;
}

const struct aux_kind aux_cs_etm = {
	.number = 3,
	.title = "Arm CoreSight ETM",
	.prepare = prepare,
	.describe = describe,
	.find_sink = find_sink,
	.misses_rings = true,
};
