// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * etm-wrap PROGRAM PERF.DATA [FORM]...
 *
 * Wraps the runs that etm-encode has left here as perf would have recorded them with the cs_etm
 * PMU. PROGRAM is static, and begins at 0x400000. Without a FORM, the metadata has version 1, each
 * CPU has a ring, and the trace is in frames.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include "coresight.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "record/perf/synthesize.h"

#define PMU_TYPE	 8
#define AUXTRACE_KIND	 3
#define EVENT_ID	 1
#define NR_CPUS		 2
#define NR_THREADS	 2
#define FIRST_TID	 100
#define FIRST_ID	 0x10
#define ADDRESS		 0x400000
#define LENGTH		 0x100000
#define MAGIC_ETM3	 0x3030303030303030ULL
#define MAGIC_ETM4	 0x4040404040404040ULL
#define MAGIC_ETE	 0x5050505050505050ULL
#define FLAG_RAW	 0x100
#define FEATURE_AUXTRACE 18

enum form {
	VERSION_0,
	VERSION_2, /* the IDs come in records, and each CPU has a sink of its own and the same ID */
	PER_THREAD,
	RAW,
	SNAPSHOT,    /* the first half of each ring's first run is overwritten */
	SHARED_SINK, /* the other CPU's ring gets each run */
	TIMED,	     /* the timestamps are on perf's clock, at 25 MHz */
	ETM3,
	SIMPLEPERF, /* as from its options -a and -z: the mappings are a feature, and all is packed */
	NR_FORMS,
};

static const char *const form_names[NR_FORMS] = {
	"version-0",   "version-2", "per-thread", "raw",	"snapshot",
	"shared-sink", "timed",	    "etm3",	  "simpleperf",
};

enum {
	TRCCONFIGR,
	TRCIDR0,
	TRCIDR1,
	TRCIDR2,
	TRCIDR8,
	TRCDEVARCH,
	NR_REGISTERS
};

static struct perf_writer *writer;
static u64 registers[NR_REGISTERS];
static u32 forms;
static int fd;
/* Without this list of the PERF_RECORD_AUXTRACEs, perf takes the runs of a ring for one. */
static VEC(struct perf_section) pieces;

static bool has(enum form form)
{
	return forms & BIT(form);
}

static FILE *open_file(const char *name, const char *mode)
{
	FILE *file = fopen(name, mode);

	if (!file)
		die("cannot open %s: %m", name);
	return file;
}

static void put_record(u32 type, const void *body, size_t size)
{
	u64 record[64] = {};

	memcpy(record, &(struct perf_event_header){ type, 0, sizeof(u64) + size }, sizeof(u64));
	memcpy(record + 1, body, size);
	perf_write_records(writer, record, sizeof(u64) + size);
}

static u64 file_size(void)
{
	struct stat status;

	if (perf_writer_flush(writer) || fstat(fd, &status))
		exit(EXIT_FAILURE);
	return status.st_size;
}

static u32 trace_id(u32 cpu)
{
	return has(VERSION_2) ? 1 : FIRST_ID + cpu;
}

static void put_settings(void)
{
	bool is_ete = registers[TRCDEVARCH];
	u64 words[64] = { AUXTRACE_KIND, has(VERSION_2) ? 2 : !has(VERSION_0),
			  (u64)PMU_TYPE << 32 | NR_CPUS, has(SNAPSHOT) };
	size_t count = 4;

	for (u32 cpu = 0; cpu < NR_CPUS; cpu++) {
		words[count++] = has(ETM3) ? MAGIC_ETM3 : is_ete ? MAGIC_ETE : MAGIC_ETM4;
		words[count++] = cpu;
		if (!has(VERSION_0))
			words[count++] = 7 + is_ete + has(TIMED);
		words[count++] = registers[TRCCONFIGR];
		words[count++] = has(VERSION_2) ? BIT(31) | (FIRST_ID + 2 * cpu) : trace_id(cpu);
		for (int i = TRCIDR0; i <= TRCIDR8; i++)
			words[count++] = registers[i];
		words[count++] = 0xcc; /* TRCAUTHSTATUS */
		if (is_ete)
			words[count++] = registers[TRCDEVARCH];
		if (has(TIMED))
			words[count++] = 1;
	}
	put_record(PERF_RECORD_AUXTRACE_INFO, words, count * sizeof(u64));
	if (has(TIMED))
		put_record(PERF_RECORD_TIME_CONV, (u64[]){ 10, 40 << 10, 0 }, 3 * sizeof(u64));
	for (u64 cpu = 0; has(VERSION_2) && cpu < NR_CPUS; cpu++)
		put_record(
			PERF_RECORD_AUX_OUTPUT_HW_ID,
			(u64[]){ BIT(56) | (0xa0 + cpu) << 8 | trace_id(cpu), 0, 1, cpu, EVENT_ID },
			5 * sizeof(u64));
	perf_add_feature(writer, PERF_FEATURE_NRCPUS, (u32[]){ NR_CPUS, NR_CPUS }, 2 * sizeof(u32));
	perf_add_text(writer, PERF_FEATURE_ARCH, "aarch64");
}

static void put_sideband(const char *program)
{
	for (u32 tid = FIRST_TID; tid < FIRST_TID + NR_THREADS; tid++) {
		struct perf_sample who = {
			.time = 1, .pid = tid, .tid = tid, .cpumode = PERF_RECORD_MISC_USER
		};

		perf_write_comm(writer, &who, "bare", false);
		perf_write_mmap(writer, &who,
				&(struct perf_mapping){ ADDRESS, LENGTH, 0, program, NULL });
	}
}

static void pack(struct buffer *bytes)
{
	size_t room = ZSTD_compressBound(bytes->list.count);
	__autofree u8 *packed = xcalloc(room, 1);
	size_t size = ZSTD_compress(packed, room, bytes->list.items, bytes->list.count, 1);

	bytes->list.count = 0;
	buffer_add(bytes, packed, size);
}

static void put_run(u32 cpu, u64 tid, u64 ticks, struct buffer *bytes)
{
	static u64 heads[NR_CPUS + NR_THREADS];
	u64 ring = has(PER_THREAD) ? tid - FIRST_TID : cpu ^ has(SHARED_SINK);
	u64 flags = (has(RAW) ? FLAG_RAW : 0) | (has(SNAPSHOT) ? PERF_AUX_FLAG_OVERWRITE : 0);
	u64 start = heads[ring], size, lost = 0;

	if (!has(RAW)) {
		struct framer framer = {};

		framer_add(&framer, trace_id(cpu), bytes->list.items, bytes->list.count);
		bytes->list.count = 0;
		framer_flush(&framer, bytes);
	}
	size = bytes->list.count;
	while (bytes->list.count % sizeof(u64))
		*vec_push(&bytes->list) = 0;
	heads[ring] += bytes->list.count;
	if (has(SNAPSHOT) && !start)
		lost = size / 2 / FRAME_SIZE * FRAME_SIZE;
	if (has(SIMPLEPERF))
		pack(bytes);
	put_record(PERF_RECORD_AUX,
		   (u64[]){ start + (has(SNAPSHOT) ? size : 0), size, flags, tid << 32 | tid,
			    ticks * 40, has(PER_THREAD) ? U32_MAX : ring, EVENT_ID },
		   7 * sizeof(u64));
	*vec_push(&pieces) =
		(struct perf_section){ file_size(), sizeof(struct perf_auxtrace_record) };
	put_record(PERF_RECORD_AUXTRACE,
		   (u64[]){ bytes->list.count - lost, start + lost, ticks,
			    (has(PER_THREAD) ? tid : U32_MAX) << 32 | ring,
			    has(PER_THREAD) ? U32_MAX : ring },
		   5 * sizeof(u64));
	perf_write_records(writer, bytes->list.items + lost, bytes->list.count - lost);
}

static void put_runs(void)
{
	FILE *list = open_file("runs", "r"), *runs = open_file("runs.bin", "r");
	u64 cpu, tid, ticks, size;

	/* NOLINTNEXTLINE(cert-err34-c): etm-encode writes the list */
	while (fscanf(list, "%llu %llu %llu %llu", &cpu, &tid, &ticks, &size) == 4) {
		struct buffer bytes = {};

		while (size--)
			*vec_push(&bytes.list) = getc(runs);
		put_run(cpu, tid, ticks, &bytes);
		vec_free(&bytes.list);
	}
	fclose(list);
	fclose(runs);
	perf_add_feature(writer, FEATURE_AUXTRACE, &(u64){ pieces.count }, sizeof(u64));
	perf_add_feature(writer, FEATURE_AUXTRACE, pieces.items,
			 pieces.count * sizeof(*pieces.items));
}

static void read_registers(void)
{
	FILE *file = open_file("registers", "r");

	/* NOLINTNEXTLINE(cert-err34-c): etm-encode writes them, in this order */
	for (int i = 0; i < NR_REGISTERS && fscanf(file, "%*[^=]=%llx", &registers[i]) == 1;)
		i++;
	fclose(file);
}

/* Packs the records before @boundary into a feature. simpleperf's then replace the writer's. */
static void move_sideband(const char *path, u64 boundary)
{
	FILE *file = open_file(path, "r+");
	struct perf_file_header header;
	struct perf_section sections[2];
	struct buffer records = {};
	u64 end;

	if (fread(&header, sizeof(header), 1, file) != 1)
		die("cannot read %s", path);
	end = header.data.offset + header.data.size;
	fseek(file, (long)header.data.offset, SEEK_SET);
	for (; header.data.offset < boundary; header.data.offset++, header.data.size--)
		*vec_push(&records.list) = getc(file);
	pack(&records);
	sections[0] = (struct perf_section){ end + sizeof(sections), 0 };
	sections[1] =
		(struct perf_section){ end + sizeof(sections), sizeof(u64) + records.list.count };
	memset(header.features, 0, sizeof(header.features));
	header.features[2] = BIT(PERF_FEATURE_META_INFO % 64) | BIT(PERF_FEATURE_INIT_MAP % 64);
	rewind(file);
	fwrite(&header, sizeof(header), 1, file);
	fseek(file, (long)end, SEEK_SET);
	fwrite(sections, sizeof(sections), 1, file);
	fwrite(&(struct perf_event_header){ PERF_RECORD_COMPRESSED, 0, sections[1].size },
	       sizeof(u64), 1, file);
	fwrite(records.list.items, 1, records.list.count, file);
	vec_free(&records.list);
	if (fclose(file))
		die("cannot write %s: %m", path);
}

int main(int argc, char **argv)
{
	__autofree char *program = argc > 2 ? realpath(argv[1], NULL) : NULL;
	static struct perf_event event = { .name = "cs_etm//u" };
	u64 sideband_end;

	if (!program)
		die("usage: etm-wrap PROGRAM PERF.DATA [FORM]...");
	for (int i = 3; i < argc; i++) {
		enum form form = 0;

		while (strcmp(argv[i], form_names[form]) != 0)
			if (++form == NR_FORMS)
				die("there is no form '%s'", argv[i]);
		forms |= BIT(form);
	}
	read_registers();
	event.attr = (struct perf_event_attr){
		.type = PMU_TYPE,
		.size = sizeof(event.attr),
		/* The context ID and timestamps. */
		.config = (registers[TRCCONFIGR] >> 6 & 1) << 14 | (registers[TRCCONFIGR] >> 11 & 1)
									   << 28,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER,
		.exclude_kernel = 1,
		.sample_id_all = 1,
	};
	*vec_push(&event.ids) = EVENT_ID;
	fd = creat(argv[2], 0600);
	writer = perf_writer_start(fd, argv[2], &event, 1);
	put_sideband(program);
	sideband_end = file_size();
	put_settings();
	put_runs();
	if (perf_writer_finish(writer))
		return EXIT_FAILURE;
	if (has(SIMPLEPERF))
		move_sideband(argv[2], sideband_end);
	return EXIT_SUCCESS;
}
