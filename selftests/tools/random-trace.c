// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * random-trace SEED BYTES STREAMS CAPTURE
 *
 * Makes up a program, runs it by the throw of dice in one thread a stream, and records that with
 * libipt's encoder. Prints the address of each instruction that ran, stream after stream.
 * The low bits of SEED choose the style of encoding; see struct style.
 */
#include <intel-pt.h>

#include "console/output.h"
#include "lib/base/message.h"
#include "lib/base/vec.h"
#include "lib/capture/writer.h"

#define NR_FUNCTIONS	   150
#define MAX_FUNCTION_SIZE  40 /* instructions */
#define HANDLER		   0  /* the function that ends in IRET */
#define MAX_DEPTH	   1000
#define DEEP		   80
#define COMPRESSED_RETURNS 64
#define MAX_DEFERRED	   4
#define PID		   100
#define NOM_FREQ	   10 /* a tick is a nanosecond, and a cycle */
#define MTC_FREQ	   3
#define TICKS_PER_CRYSTAL  50
#define MTC_PERIOD	   (TICKS_PER_CRYSTAL << MTC_FREQ)

/* The code is mapped at each of these. */
static const u64 bases[] = { 0x400000, 0x7f12345f0000, 0xffffffff81000000 };

struct style {
	bool plain_returns : 1;
	bool deferred_tips : 1;
	bool long_tnt : 1;
	bool mtc : 1;
	bool cyc : 1;
};

enum kind {
	NOP,
	MOVE,
	PTWRITE,
	SYSCALL,
	JZ,
	JUMP,
	CALL,
	JUMP_RAX,
	CALL_RAX,
	RETURN,
	IRET,
};

static const struct {
	u8 size;
	u8 weight;
	u8 opcode[4];
} kinds[] = {
	[NOP] = { 1, 60, "\x90" },
	[MOVE] = { 10, 60, "\x48\xb8" },
	[PTWRITE] = { 4, 1, "\xf3\x0f\xae\xe0" },
	[SYSCALL] = { 2, 1, "\x0f\x05" },
	[JZ] = { 6, 80, "\x0f\x84" },
	[JUMP] = { 5, 10, "\xe9" },
	[CALL] = { 5, 20, "\xe8" },
	[JUMP_RAX] = { 2, 8, "\xff\xe0" },
	[CALL_RAX] = { 2, 8, "\xff\xd0" },
	[RETURN] = { 1, 8, "\xc3" },
	[IRET] = { 2, 0, "\x48\xcf" },
};

struct insn {
	enum kind kind;
	u32 function;
	u32 offset;
	u32 target;
};

struct place {
	u64 base;
	u32 insn;
};

static struct style style;
static VEC(struct insn) program;
static u32 entries[NR_FUNCTIONS + 1];

static struct {
	struct pt_encoder *encoder;
	struct place at;
	struct place callers[MAX_DEPTH];
	u32 depth;
	u32 compressible; /* how many of the next returns are */
	u64 last_ip;
	struct pt_packet_tnt tnt;
	u64 deferred[MAX_DEFERRED];
	u32 nr_deferred;
	u64 time;
	u64 counted; /* by CYC packets, up to this time */
} cpu;

static u32 dice(u32 sides)
{
	return (u32)lrand48() % sides;
}

static u32 pick_between(u32 first, u32 end)
{
	return first + dice(end - first);
}

/* Direct jumps and calls lead only forward, so that every loop needs trace. */
static void aim(struct insn *insn)
{
	u32 index = insn - program.items, function = insn->function;

	if (insn->kind == CALL)
		insn->target = entries[pick_between(function + 1, NR_FUNCTIONS)];
	else if (insn->kind < RETURN)
		insn->target =
			pick_between(insn->kind == JZ && !dice(3) ? entries[function] : index + 1,
				     entries[function + 1]);
}

static void make_program(void)
{
	u32 offset = 0;

	for (u32 function = 0; function < NR_FUNCTIONS; function++) {
		for (u32 left = 1 + dice(MAX_FUNCTION_SIZE); left; left--) {
			enum kind kind = NOP;

			for (u32 weight = dice(256); weight >= kinds[kind].weight; kind++)
				weight -= kinds[kind].weight;
			if (function + 1 == NR_FUNCTIONS && (kind == CALL || kind == CALL_RAX))
				kind = JZ;
			if (left == 1 || kind == RETURN)
				kind = function == HANDLER ? IRET : RETURN;
			*vec_push(&program) = (struct insn){ kind, function, offset, 0 };
			offset += kinds[kind].size;
		}
		entries[function + 1] = program.count;
	}
	vec_for_each(insn, &program)
		aim(insn);
}

/* In two files, parted at any byte, so that branches and an instruction cross between them. */
static void store_program(struct capture_writer *writer)
{
	size_t size = vec_last(&program)->offset + 1, cut = pick_between(1, size);
	__autofree u8 *code = xcalloc(size + sizeof(kinds->opcode), 1);

	vec_for_each(insn, &program) {
		u32 end = insn->offset + kinds[insn->kind].size;
		s32 displacement = (s32)(program.items[insn->target].offset - end);

		memcpy(code + insn->offset, kinds[insn->kind].opcode, sizeof(kinds->opcode));
		if (insn->kind >= JZ && insn->kind <= CALL)
			memcpy(code + end - sizeof(s32), &displacement, sizeof(s32));
	}
	for (size_t i = 0; i < 2 * ARRAY_SIZE(bases); i++) {
		size_t start = i % 2 ? cut : 0, length = i % 2 ? size - cut : cut;

		capture_add_event(writer,
				  &(struct sideband_event){
					  .kind = SIDEBAND_MMAP,
					  .pid = PID,
					  .tid = PID,
					  .address = bases[i / 2] + start,
					  .length = length,
					  .path = i % 2 ? "/second" : "/first",
					  .code = capture_store_bytes(writer, code + start, length),
				  });
	}
}

#define emit(kind, ...) emit_packet((struct pt_packet){ .type = kind, .payload = { __VA_ARGS__ } })

static void emit_packet(struct pt_packet packet)
{
	if (pt_enc_next(cpu.encoder, &packet) < 0)
		die("libipt cannot encode a packet of type %d", packet.type);
	if (!dice(20))
		pt_enc_next(cpu.encoder, &(struct pt_packet){ .type = ppt_pad });
}

static void emit_cyc(void)
{
	if (style.cyc && cpu.time > cpu.counted)
		emit(ppt_cyc, .cyc.value = cpu.time - cpu.counted);
	cpu.counted = cpu.time;
}

/* Mostly the shortest form that fits, but any is legal. */
static void emit_ip(enum pt_packet_type type, u64 ip)
{
	u64 changed = ip ^ cpu.last_ip;
	enum pt_ip_compression form = dice(2) ? pt_ipc_sext_48 : pt_ipc_full;

	if (!(changed >> 16) && dice(8))
		form = pt_ipc_update_16;
	else if (!(changed >> 32) && dice(4))
		form = pt_ipc_update_32;
	else if (!(changed >> 48) && dice(2))
		form = pt_ipc_update_48;
	emit(type, .ip = { form, ip });
	cpu.last_ip = ip;
}

static void flush(void)
{
	emit_cyc();
	if (cpu.tnt.bit_size)
		emit(cpu.tnt.bit_size > 6 ? ppt_tnt_64 : ppt_tnt_8, .tnt = cpu.tnt);
	for (u32 i = 0; i < cpu.nr_deferred; i++)
		emit_ip(ppt_tip, cpu.deferred[i]);
	cpu.tnt = (struct pt_packet_tnt){};
	cpu.nr_deferred = 0;
}

static void send_bit(bool taken)
{
	cpu.tnt.payload = cpu.tnt.payload << 1 | taken;
	if (++cpu.tnt.bit_size == (style.long_tnt ? 47 : 6) || !dice(50))
		flush();
}

static u64 address(void)
{
	return cpu.at.base + program.items[cpu.at.insn].offset;
}

static void send_address(enum pt_packet_type type)
{
	flush();
	emit_ip(type, address());
}

static void send_target(void)
{
	cpu.deferred[cpu.nr_deferred++] = address();
	if (!style.deferred_tips || !cpu.tnt.bit_size || cpu.nr_deferred == MAX_DEFERRED)
		flush();
}

static void send_psb(void)
{
	flush();
	emit(ppt_psb);
	cpu.last_ip = 0;
	cpu.compressible = 0;
	emit(ppt_tsc, .tsc.tsc = cpu.time);
	if (style.mtc)
		emit(ppt_tma,
		     .tma = { cpu.time / TICKS_PER_CRYSTAL, cpu.time % TICKS_PER_CRYSTAL });
	emit(ppt_cbr, .cbr.ratio = NOM_FREQ);
	emit(ppt_mode, .mode = { pt_mol_exec, { .exec.csl = 1 } });
	emit_ip(ppt_fup, address());
	emit(ppt_psbend);
}

static void tick(void)
{
	if (++cpu.time % MTC_PERIOD || !style.mtc || !dice(10))
		return;
	emit_cyc();
	emit(ppt_mtc, .mtc.ctc = cpu.time / MTC_PERIOD);
}

static void leave_and_return(void)
{
	flush();
	emit(ppt_tip_pgd);
	cpu.compressible = 0;
	emit_ip(ppt_tip_pge, address());
}

static void enter(u32 function)
{
	cpu.at = (struct place){ bases[dice(8) ? 0 : dice(ARRAY_SIZE(bases))], entries[function] };
}

static void call(const struct insn *insn)
{
	cpu.callers[cpu.depth++] = cpu.at;
	cpu.compressible += !style.plain_returns && cpu.compressible < COMPRESSED_RETURNS;
	cpu.at.insn = insn->target;
	if (insn->kind == CALL)
		return;
	/* The last function calls no other, so a deep stack comes down again. */
	enter(cpu.depth > DEEP ? NR_FUNCTIONS - 1 : pick_between(1, NR_FUNCTIONS));
	send_target();
}

static void leave(bool near)
{
	if (cpu.depth)
		cpu.at = cpu.callers[--cpu.depth];
	else
		enter(pick_between(1, NR_FUNCTIONS));
	if (near && cpu.compressible) {
		cpu.compressible--;
		send_bit(true);
	} else {
		send_address(ppt_tip);
	}
}

static void interrupt(void)
{
	send_address(ppt_fup);
	if (dice(2)) {
		leave_and_return();
		return;
	}
	cpu.callers[cpu.depth++] = cpu.at;
	enter(HANDLER);
	send_address(ppt_tip);
}

static void execute(void)
{
	const struct insn *insn = &program.items[cpu.at.insn];
	/* Most branches have a habit. */
	bool taken = dice(8) < 1 + insn->offset % 6;

	line_end(put_hex(line_begin(), address()));
	cpu.at.insn++;
	switch (insn->kind) {
	case PTWRITE:
		flush();
		emit(ppt_ptw, .ptw.payload = dice(U32_MAX));
		break;
	case SYSCALL:
		leave_and_return();
		break;
	case JZ:
		cpu.at.insn = taken ? insn->target : cpu.at.insn;
		send_bit(taken);
		break;
	case JUMP:
		cpu.at.insn = insn->target;
		break;
	case JUMP_RAX:
		cpu.at.insn = pick_between(cpu.at.insn, entries[insn->function + 1]);
		send_target();
		break;
	case CALL:
	case CALL_RAX:
		if (cpu.depth + 2 > MAX_DEPTH)
			die("the program recurses without end; take another seed");
		call(insn);
		break;
	case RETURN:
	case IRET:
		leave(insn->kind == RETURN);
		break;
	default:
		break;
	}
}

static void record_thread(struct capture_writer *writer, u64 tid, size_t size)
{
	__autofree char *file = xasprintf("thread-%llu.trace", tid);
	__autofree u8 *bytes = xcalloc(size + KIB, 1);
	struct pt_config config = { sizeof(config), .begin = bytes, .end = bytes + size + KIB };
	uint64_t length = 0, psb_due = 0;

	cpu = (typeof(cpu)){ .encoder = pt_alloc_encoder(&config),
			     .time = NSEC_PER_SEC + dice(999) };
	cpu.counted = cpu.time;
	enter(1);
	for (; length < size; pt_enc_get_offset(cpu.encoder, &length)) {
		if (length >= psb_due) {
			send_psb();
			psb_due = length + 1 + dice(min(size / 2, (size_t)(4 * KIB)));
		}
		if (!dice(1000))
			interrupt();
		tick();
		execute();
	}
	send_address(ppt_fup);
	emit(ppt_tip_pgd);
	pt_enc_get_offset(cpu.encoder, &length);
	pt_free_encoder(cpu.encoder);

	capture_add_stream(writer, &(struct stream_info){
					   .file = file,
					   .protocol = "pt",
					   .cpu = -1,
					   .pid = PID,
					   .tid = tid,
					   .pt.mtc_freq = style.mtc ? MTC_FREQ : -1,
					   .pt.tsc_ratio_ebx = TICKS_PER_CRYSTAL,
					   .pt.tsc_ratio_eax = 1,
					   .pt.nom_freq = NOM_FREQ,
				   });
	capture_append(writer, file, bytes, length);
	capture_add_event(writer, &(struct sideband_event){ SIDEBAND_COMM, .pid = PID, .tid = tid,
							    .comm = "random" });
}

int main(int argc, char **argv)
{
	struct capture_writer *writer;
	long seed;

	if (argc != 5)
		die("usage: random-trace SEED BYTES STREAMS CAPTURE");
	seed = strtol(argv[1], NULL, 0);
	srand48(seed);
	style = (struct style){ seed & 1, seed & 2, seed & 4, seed & 8, seed & 16 };
	writer = capture_create(argv[4], &(struct capture_header){});
	if (!writer)
		return EXIT_FAILURE;
	make_program();
	store_program(writer);
	for (long i = 0; i < strtol(argv[3], NULL, 0); i++)
		record_thread(writer, PID + i, strtoul(argv[2], NULL, 0));
	output_flush();
	return capture_commit(writer) ? EXIT_FAILURE : EXIT_SUCCESS;
}
