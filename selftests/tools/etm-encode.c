// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * etm-encode PROGRAM LOG SEED [OPTION]...
 *
 * Makes the trace of threads that each run the addresses in LOG, and that interrupts stop at seeded
 * places. There are two threads, 100 and 101, if the trace can tell them apart. It writes:
 *
 *   registers   those of the trace units, as a snapshot has them
 *   trace.bin   what a sink would hold; the cores have the IDs 0x10 and 0x11
 *   runs        "CORE TID TIME SIZE" for each stretch between two interrupts, and
 *   runs.bin    their bytes, for etm-wrap
 */
#include "coresight.h"
#include "lib/base/message.h"
#include "lib/base/unaligned.h"
#include "lib/image/image.h"
#include "record/emulator/etm-encoder.h"
#include "record/emulator/plugin/guest.h"

#define INSTRUCTION_SIZE 4
#define FIRST_TID	 100
#define FIRST_ID	 0x10
#define MAX_RUN		 1500 /* instructions */
#define SYNC_BYTES	 200
#define MAX_DEPTH	 12

#define COMMIT	   0x2d
#define CANCEL	   0x2e
#define MISPREDICT 0x30

enum option {
	RETURN_STACK,
	TIMESTAMPS,
	CYCLES,
	CONTEXT,
	SPECULATION,
	SOURCE_ADDRESSES, /* which makes it ETE */
	FRAMED,		  /* and on two cores */
	RESTARTS,	  /* each run begins with a sync point, as under perf */
	NR_OPTIONS,
};

static const char *const option_names[NR_OPTIONS] = {
	"return-stack", "timestamps",	    "cycles", "context",
	"speculation",	"source-addresses", "framed", "restarts",
};

struct logged {
	u64 address;
	enum run_end end;
};

static VEC(struct logged) program;
static struct etm_encoder encoders[2];
static u32 options;
static u32 depth; /* of the speculation */

static bool has(enum option option)
{
	return options & BIT(option);
}

static u32 below(u32 limit)
{
	return random() % limit;
}

static void read_program(const char *elf, const char *path)
{
	FILE *log = fopen(path, "r");
	struct image image = {};
	struct capture nothing;
	u64 address;

	if (!log || image_add_elf(&image, elf, 0))
		die("cannot read %s and %s", elf, path);
	capture_init(&nothing);
	image_build(&image, &nothing);
	/* NOLINTNEXTLINE(cert-err34-c): the tests write the log */
	while (fscanf(log, "%llx", &address) == 1) {
		u8 bytes[INSTRUCTION_SIZE] = {};

		image_read(&image, &image.nothing, address, bytes, sizeof(bytes));
		*vec_push(&program) = (struct logged){
			address, guest_aarch64.classify(bytes, sizeof(bytes), address, NULL).end
		};
	}
	fclose(log);
	image_free(&image);
	capture_free(&nothing);
}

/* What is in flight beyond the greatest depth counts as committed. */
static void deepen(u32 count)
{
	depth = has(SPECULATION) ? min(depth + count, (u32)MAX_DEPTH) : 0;
}

static void resolve(struct etm_encoder *encoder, u8 header, u32 count)
{
	if (count)
		etm_encode_bytes(encoder, (const u8[]){ header, count }, 2);
	depth -= count;
}

static void take_wrong_path(struct etm_encoder *encoder)
{
	u32 count = 1 + below(MAX_DEPTH);

	for (u32 i = 0; i < count; i++)
		etm_encode_atom(encoder, below(2));
	if (below(2))
		etm_encode_address(encoder, (u64)random() * INSTRUCTION_SIZE, false);
	deepen(count);
	resolve(encoder, CANCEL, count);
}

static bool is_taken(const struct logged *at)
{
	if (at->end == RUN_CONDITIONAL)
		return at[1].address != at->address + INSTRUCTION_SIZE;
	return at->end != RUN_FALLS_THROUGH;
}

/* The taken branch that a source address may stand for, with all from @at up to it; or NULL. */
static const struct logged *find_source(const struct logged *at, const struct logged *end)
{
	while (at < end && !is_taken(at))
		at++;
	return at < end && at->end != RUN_FAR ? at : NULL;
}

/* Returns the last branch that it has sent. */
static const struct logged *send_branch(struct etm_encoder *encoder, const struct logged *at,
					const struct logged *end)
{
	const struct logged *source =
		has(SOURCE_ADDRESSES) && !below(4) ? find_source(at, end) : NULL;

	if (has(SPECULATION) && !below(8))
		take_wrong_path(encoder);
	if (source) {
		at = source;
		etm_encode_address(encoder, at->address, true);
		if (at->end >= RUN_INDIRECT_JUMP)
			etm_encode_address(encoder, at[1].address, false);
	} else if (at->end >= RUN_INDIRECT_JUMP) {
		etm_encode_indirect(encoder, at[1].address, at->end == RUN_INDIRECT_CALL);
	} else if (has(SPECULATION) && at->end == RUN_CONDITIONAL && !below(8)) {
		etm_encode_atom(encoder, !is_taken(at));
		etm_encode_bytes(encoder, (const u8[]){ MISPREDICT }, 1);
	} else {
		etm_encode_atom(encoder, is_taken(at));
	}
	if (at->end == RUN_CALL || at->end == RUN_INDIRECT_CALL)
		etm_encode_link(encoder, at->address + INSTRUCTION_SIZE);
	deepen(1);
	return at;
}

static void send_between_branches(struct etm_encoder *encoder, u64 next)
{
	if (!below(6))
		resolve(encoder, COMMIT, below(depth + 1));
	etm_encode_cycles(encoder);
	if (encoder->bytes_since_sync >= SYNC_BYTES) {
		resolve(encoder, COMMIT, depth);
		etm_encode_sync(encoder, next);
	} else if (!below(40)) {
		etm_encode_timestamp(encoder);
	}
}

/* Runs from @at up to @end or a system call, and returns what is to run next. */
static const struct logged *run(struct etm_encoder *encoder, const struct logged *at,
				const struct logged *end)
{
	bool calls_system = false;

	etm_encode_start(encoder, at->address, has(RESTARTS));
	for (; at < end && !calls_system; at++) {
		encoder->now += 1 + below(3);
		calls_system = at->end == RUN_FAR;
		if (at->end == RUN_FALLS_THROUGH || calls_system)
			continue;
		at = send_branch(encoder, at, end);
		send_between_branches(encoder, at[1].address);
	}
	etm_encode_exception(encoder, calls_system ? ETM_SYSTEM_CALL : ETM_IRQ,
			     calls_system ? at[-1].address + INSTRUCTION_SIZE : at->address);
	deepen(1);
	resolve(encoder, COMMIT, depth);
	return at;
}

static FILE *create(const char *name)
{
	FILE *file = fopen(name, "w");

	if (!file)
		die("cannot create %s: %m", name);
	return file;
}

static void write_registers(const struct etm_encoder_config *config)
{
	FILE *file = create("registers");

	fprintf(file, "TRCCONFIGR=%#x\nTRCIDR0=%#x\nTRCIDR1=%#x\nTRCIDR2=%#x\nTRCIDR8=%#x\n",
		etm_encoder_trcconfigr(config), ETM_ENCODER_TRCIDR0,
		has(SOURCE_ADDRESSES) ? 0x4100fff0 : ETM_ENCODER_TRCIDR1, ETM_ENCODER_TRCIDR2,
		has(SPECULATION) ? MAX_DEPTH : 0);
	if (has(SOURCE_ADDRESSES))
		fprintf(file, "TRCDEVARCH=%#x\n", TRCDEVARCH_ETE);
	fclose(file);
}

static void write_traces(void)
{
	const struct logged *end = program.items + program.count;
	const struct logged *threads[] = { program.items,
					   has(CONTEXT) || has(FRAMED) ? program.items : end };
	FILE *sink = create("trace.bin"), *list = create("runs"), *runs = create("runs.bin");
	struct framer framer = {};
	struct buffer frames = {};
	u64 now = 1000;

	while (threads[0] < end || threads[1] < end) {
		u32 thread = threads[0] == end || (threads[1] < end && below(2));
		/* Only time can put the parts of a thread that migrates in order. */
		u32 core = !has(FRAMED) ? 0 : has(CONTEXT) && has(TIMESTAMPS) ? below(2) : thread;
		u32 length = 1 + below(MAX_RUN);
		struct etm_encoder *encoder = &encoders[core];

		encoder->config.context_id = has(CONTEXT) ? FIRST_TID + thread : 0;
		encoder->now = now + 1 + below(1000);
		threads[thread] =
			run(encoder, threads[thread],
			    end - threads[thread] > length ? threads[thread] + length : end);
		now = encoder->now;
		fprintf(list, "%u %u %llu %u\n", core, FIRST_TID + thread, now, encoder->length);
		fwrite(encoder->out, 1, encoder->length, runs);
		if (has(FRAMED))
			framer_add(&framer, FIRST_ID + core, encoder->out, encoder->length);
		else
			fwrite(encoder->out, 1, encoder->length, sink);
		encoder->length = 0;
	}
	framer_flush(&framer, &frames);
	if (frames.list.count)
		fwrite(frames.list.items, 1, frames.list.count, sink);
	vec_free(&frames.list);
	if (fclose(sink) | fclose(list) | fclose(runs))
		die("cannot write the trace: %m");
}

int main(int argc, char **argv)
{
	struct etm_encoder_config config;

	if (argc < 4)
		die("usage: etm-encode PROGRAM LOG SEED [OPTION]...");
	for (int i = 4; i < argc; i++) {
		enum option option = 0;

		while (strcmp(argv[i], option_names[option]) != 0)
			if (++option == NR_OPTIONS)
				die("there is no option '%s'", argv[i]);
		options |= BIT(option);
	}
	srandom(strtoul(argv[3], NULL, 0) << NR_OPTIONS | options);
	read_program(argv[1], argv[2]);
	config = (struct etm_encoder_config){ has(TIMESTAMPS), has(RETURN_STACK),
					      has(CYCLES) ? 4 + below(30) : 0, has(CONTEXT) };
	for (size_t core = 0; core < ARRAY_SIZE(encoders); core++)
		etm_encoder_init(&encoders[core], &config);
	write_registers(&config);
	write_traces();
	return EXIT_SUCCESS;
}
