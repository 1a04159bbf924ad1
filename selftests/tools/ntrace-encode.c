// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * ntrace-encode ELF LOG SEED [OPTION]...
 *
 * Encodes a run of a RISC-V program, whose LOG has the address of each instruction that began.
 * SEED places interrupts, and decides the encoder's sizes. An ECALL or an interrupt runs some of
 * the log again as a kernel, at KERNEL_BIAS, and that may trap in turn to FIRMWARE_BIAS.
 *
 * With options, it writes "trace", and to "hartN.ips" what retired; "-" is an option that sets
 * nothing. Without, it decodes every combination of them at once, and fails at a difference.
 */
#include <elf.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "coresight.h"
#include "record/emulator/ntrace-encoder.h"
#include "lib/trace/trace.h"

#define KERNEL_BIAS_64 0xffffffff80000000
#define KERNEL_BIAS_32 0xc0000000
#define FIRMWARE_BIAS  0x80000000
#define SRET	       "\x73\x00\x20\x10"
#define NR_HARTS       2

enum option {
	HISTORY,
	REPEAT_HISTORY,
	REPEAT_BRANCHES,
	IMPLICIT_RETURN,
	SEQUENTIAL_JUMPS,
	EXTEND_ADDRESSES,
	OWNERSHIP,
	TIMESTAMPS,
	SIFIVE,
	SRC,
	FRAMED,
	NR_COMBINED_OPTIONS,
	OVERFLOW = NR_COMBINED_OPTIONS,
	NR_OPTIONS,
};

static const char *const option_names[NR_OPTIONS] = {
	"history",	    "repeat-history",
	"repeat-branches",  "implicit-return",
	"sequential-jumps", "extend-addresses",
	"ownership",	    "timestamps",
	"sifive",	    "src",
	"framed",	    "overflow",
};

struct logged {
	u64 address;
	struct riscv_branch branch;
};

struct hart {
	struct ntrace_encoder encoder;
	VEC(u64) retired;
};

static struct trace trace;
static VEC(struct logged) logged;
static u64 biases[RISCV_MACHINE + 1], sret;
static bool rv32;
static u32 options, sync_period;
static struct hart harts[NR_HARTS];
static struct framer framer;
static struct buffer output;

static bool has(enum option option)
{
	return options & BIT(option);
}

static u32 below(u32 limit)
{
	return random() % limit;
}

static void drain(struct hart *hart)
{
	struct ntrace_encoder *encoder = &hart->encoder;

	if (!below(50))
		encoder->out[encoder->length++] = 0xff;
	if (has(FRAMED))
		framer_add(&framer, 0x10 + (hart - harts), encoder->out, encoder->length);
	else
		buffer_add(&output, encoder->out, encoder->length);
	encoder->length = 0;
}

static void retire(struct hart *hart, u64 address)
{
	*vec_push(&hart->retired) = address;
	hart->encoder.now += 1 + below(3);
}

static void trap(struct hart *hart, enum ntrace_trap kind, u64 back, enum riscv_privilege from);

/* Returns where the hart is after entry @index of the log. */
static u64 step(struct hart *hart, size_t index, enum riscv_privilege privilege)
{
	const struct logged *entry = &logged.items[index];
	u64 address = entry->address + biases[privilege],
	    next = entry[1].address + biases[privilege];
	struct ntrace_encoder *encoder = &hart->encoder;

	if (entry->branch.kind == RISCV_ECALL) {
		trap(hart, NTRACE_EXCEPTION, next, privilege);
		return next;
	}
	while (privilege != RISCV_MACHINE && !below(400))
		trap(hart, NTRACE_INTERRUPT, address, privilege);
	if (encoder->messages_since_sync > sync_period && below(2))
		encoder->sync_wanted = true;
	else if (encoder->messages_since_sync > sync_period && !below(8))
		ntrace_encode_sync(encoder, NTRACE_SYNC_PERIODIC, address);
	retire(hart, address);
	ntrace_encode_branch(encoder, entry->branch, address, next);
	return next;
}

/* A jump to a constant would leave the handler's copy of the code. */
static bool can_move(const struct logged *entry)
{
	return entry->branch.kind != RISCV_ECALL &&
	       (!entry->branch.target_register ||
		entry->branch.target_register != entry[-1].branch.constant_register);
}

static void trap(struct hart *hart, enum ntrace_trap kind, u64 back, enum riscv_privilege from)
{
	enum riscv_privilege mode =
		from == RISCV_USER && below(4) ? RISCV_SUPERVISOR : RISCV_MACHINE;
	size_t index = 1 + below(logged.count - 1), end = min(index + below(60), logged.count - 1);
	struct ntrace_encoder *encoder = &hart->encoder;

	ntrace_encode_trap(encoder, has(SIFIVE) ? NTRACE_ANY_TRAP : kind,
			   logged.items[index].address + biases[mode], mode);
	for (; index < end && can_move(&logged.items[index]); index++)
		step(hart, index, mode);
	ntrace_encode_trap(encoder, NTRACE_EXCEPTION, sret + biases[mode], mode);
	retire(hart, sret + biases[mode]);
	ntrace_encode_trap_return(encoder, back, from);
	drain(hart);
}

static struct ntrace_encoder_config choose_config(void)
{
	return (struct ntrace_encoder_config){
		.history = has(HISTORY),
		.repeat_history = has(REPEAT_HISTORY),
		.repeat_branches = has(REPEAT_BRANCHES),
		.sequential_jumps = has(SEQUENTIAL_JUMPS),
		.extend_addresses = has(EXTEND_ADDRESSES),
		.ownership = has(OWNERSHIP),
		.context = has(OWNERSHIP),
		.timestamps = has(TIMESTAMPS),
		.rv32 = rv32,
		.sifive = has(SIFIVE),
		.return_depth = has(IMPLICIT_RETURN) ? 1 + below(NTRACE_MAX_RETURNS) : 0,
		.history_bits = below(2) ? 2 + below(31) : 0,
		.count_bits = below(2) ? 0 : 4 + below(8),
		.src_bits = has(SRC) ? 2 + below(11) : 0,
	};
}

/* Returns the number of harts, which take turns at the output. */
static int encode(struct ntrace_encoder_config config)
{
	int nr_harts = has(SRC) || has(FRAMED) ? NR_HARTS : 1;

	output.list.count = 0;
	sync_period = 4 + below(200);
	for (struct hart *hart = harts; hart < harts + nr_harts; hart++) {
		config.src = 2 + (hart - harts);
		hart->retired.count = 0;
		ntrace_encoder_init(&hart->encoder, &config);
		hart->encoder.now = below(1000000);
		ntrace_encode_start(&hart->encoder, NTRACE_SYNC_ENABLE, logged.items->address,
				    RISCV_USER);
	}
	for (size_t i = 0; i + 1 < logged.count; i++) {
		for (struct hart *hart = harts; hart < harts + nr_harts; hart++) {
			u64 next = step(hart, i, RISCV_USER);

			if (has(OVERFLOW) && i == logged.count / 2)
				ntrace_encode_overflow(&hart->encoder);
			else if (!below(1000) || i + 2 == logged.count)
				ntrace_encode_stop(&hart->encoder, NTRACE_STOP_DISABLED);
			if (!hart->encoder.tracing && i + 2 < logged.count)
				ntrace_encode_start(&hart->encoder,
						    has(OVERFLOW) && i == logged.count / 2 ?
							    NTRACE_SYNC_OVERRUN :
							    NTRACE_SYNC_ENABLE,
						    next, RISCV_USER);
			if (hart->encoder.length)
				drain(hart);
		}
	}
	framer_flush(&framer, &output);
	return nr_harts;
}

static void differ(const char *what)
{
	for (enum option option = 0; option < NR_OPTIONS; option++)
		if (has(option))
			notice("with %s", option_names[option]);
	die("%s", what);
}

/* Returns how many of the hart's instructions have been seen with these. */
static size_t check_steps(const struct graph *graph, const struct flow_batch *batch,
			  const struct hart *hart, size_t seen)
{
	vec_for_each(step, &batch->steps) {
		const struct block *block = &graph->blocks[step->block];
		u64 address = step->address;

		for (u32 i = 0; i < block->nr_instructions;
		     address += graph->lengths[block->lengths + i++])
			if (seen == hart->retired.count || hart->retired.items[seen++] != address)
				differ(xasprintf("instruction %zu is wrong: %llx", seen, address));
	}
	return seen;
}

/* Lists it in chunks of any size, and counts it in one. */
static void check_stream(struct flow *flow, struct flow_worker *worker, const struct stream *stream,
			 const struct hart *hart)
{
	struct chunk chunk = { .protocol = trace.protocols[0],
			       .span = { stream, 0, stream->bytes.size } };
	static struct flow_batch batch;
	size_t seen = 0;

	chunk.span.start = chunk.protocol->find_sync(chunk.span);
	chunk.until = chunk.span.end;
	flow_decode(worker, &chunk, &batch);
	if (batch.instructions != hart->retired.count || batch.gaps.count)
		differ(batch.gaps.count ? batch.gaps.items->detail ?: "a gap" :
					  "the count is wrong");
	if (batch.last_ticks != (has(TIMESTAMPS) ? hart->encoder.now : 0))
		differ("the last time is wrong");
	for (chunk.listed = true; chunk.span.start < chunk.span.end;
	     chunk.span.start = chunk.until) {
		struct span rest = chunk.span;

		rest.start = min(rest.start + 1 + below(1000), rest.end);
		chunk.until = chunk.protocol->find_sync(rest);
		flow_decode(worker, &chunk, &batch);
		seen = check_steps(&flow->graph, &batch, hart, seen);
		if (batch.gaps.count)
			differ("a listing has a gap");
	}
	if (seen != hart->retired.count)
		differ("the listing ends early");
}

static void check_combination(struct flow *flow, struct flow_worker *worker)
{
	struct ntrace_encoder_config config = choose_config();
	int nr_harts = encode(config);
	__cleanup(capture_free) struct capture parts;
	struct stream whole = {
		.name = "trace",
		.bytes = { output.list.items, output.list.count },
		.info = { .cpu = -1,
			  .ntrace.xlen = rv32 ? 32 : 64,
			  .ntrace.src_bits = config.src_bits,
			  .ntrace.dialect = has(SIFIVE) ? "sifive" : NULL,
			  .framing = has(FRAMED) ? "coresight" : NULL,
			  .ntrace.implicit_return = has(IMPLICIT_RETURN),
			  .ntrace.sequential_jumps = has(SEQUENTIAL_JUMPS),
			  .ntrace.extend_addresses = has(EXTEND_ADDRESSES) },
	};

	capture_init(&parts);
	trace.protocols[0]->separate(&whole, &parts);
	if ((int)parts.streams.count != (nr_harts > 1 ? nr_harts : 0))
		differ("the number of harts is wrong");
	for (int i = 0; i < nr_harts; i++)
		check_stream(flow, worker, nr_harts > 1 ? &parts.streams.items[i] : &whole,
			     &harts[i]);
}

static void check_all(void)
{
	struct flow_worker *worker;
	struct flow flow;

	flow_init(&flow, &trace.image);
	worker = flow_worker_new(&flow);
	for (options = 0; options < BIT(NR_COMBINED_OPTIONS); options++)
		check_combination(&flow, worker);
	printf("%u combinations\n", options);
	flow_worker_free(worker);
	flow_free(&flow);
}

static void write_files(void)
{
	struct ntrace_encoder_config config = choose_config();
	__autofclose FILE *file = fopen("trace", "w");
	int nr_harts;

	config.src_bits = has(SRC) ? 3 : 0;
	nr_harts = encode(config);
	fwrite(output.list.items, 1, output.list.count, file);
	for (int i = 0; i < nr_harts; i++) {
		__autofree char *name = xasprintf("hart%d.ips", i);
		__autofclose FILE *list = fopen(name, "w");

		vec_for_each(address, &harts[i].retired)
			fprintf(list, "%llx\n", *address);
	}
}

static void read_program(const char *path, const char *log_path)
{
	__autofclose FILE *log = fopen(log_path, "r");
	const struct mapping *text;
	const u8 *bytes;
	u64 address;

	trace_init(&trace);
	if (!log || image_add_elf(&trace.image, path, 0))
		die("cannot read %s or %s", path, log_path);
	bytes = space_from(&trace.image.everywhere, 0)->file->bytes.data;
	rv32 = bytes[EI_CLASS] == ELFCLASS32;
	biases[RISCV_SUPERVISOR] = rv32 ? KERNEL_BIAS_32 : KERNEL_BIAS_64;
	biases[RISCV_MACHINE] = FIRMWARE_BIAS;
	image_add_elf(&trace.image, path, biases[RISCV_SUPERVISOR]);
	image_add_firmware(&trace.image, path, FIRMWARE_BIAS);
	capture_new_stream(&trace.capture, "none")->info.protocol = "ntrace";
	trace_prepare(&trace);

	for (text = space_from(&trace.image.everywhere, 0);
	     !memmem(bytes + text->offset, text->end - text->start, SRET, 4);
	     text = space_from(&trace.image.everywhere, text->end))
		;
	bytes += text->offset;
	sret = text->start + ((const u8 *)memmem(bytes, text->end - text->start, SRET, 4) - bytes);
	for (char line[32]; fgets(line, sizeof(line), log) && parse_u64(trim(line), 16, &address);)
		*vec_push(&logged) =
			(struct logged){ address, riscv_classify(bytes + (address - text->start),
								 rv32 ? RISCV_RV32 : RISCV_RV64) };
}

int main(int argc, char **argv)
{
	u64 seed;

	if (argc < 4 || !parse_u64(argv[3], 0, &seed))
		die("usage: ntrace-encode ELF LOG SEED [OPTION]...");
	srandom(seed);
	read_program(argv[1], argv[2]);
	for (int i = 4; i < argc; i++)
		for (enum option option = 0; option < NR_OPTIONS; option++)
			options |= !strcmp(argv[i], option_names[option]) << option;
	(argc > 4 ? write_files : check_all)();
	return EXIT_SUCCESS;
}
