// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Translates branches. Each logs its outcome, and some also test whether a timestamp is due. */
#include "record/software/assemble.h"
#include "record/software/emit.h"

/* Processors fetch at least this many aligned bytes at once. */
#define FETCH_SIZE 16

#define IN_LOOKUP (SPOT_RCX_IN_LOG | SPOT_SCRATCH_IN_LOG | SPOT_PC_IN_R10)

/* Writes a jump that can be patched while a thread runs it: its distance is within one fetch. */
static void put_site(struct emitter *emitter, const u8 *opcode, size_t size, u64 target)
{
	static const u8 nops[][3] = { {}, { 0x90 }, { 0x66, 0x90 }, { 0x0f, 0x1f, 0x00 } };
	struct cache *cache = emitter->cache;
	size_t room = -(cache->size + size) % FETCH_SIZE;

	if (room < sizeof(u32))
		put(cache, nops[room], room);
	put(cache, opcode, size);
	*vec_push(&emitter->sites) = (struct loose_site){ cache->size, target };
	put32(cache, 0);
}

static void go_to(struct emitter *emitter, u64 target)
{
	SPOT(emitter->cache, target);
	put_site(emitter, (const u8[]){ JMP }, 1, target);
}

/* A test of whether the log has reached its limit, before the branch at @pc. Zeroes for none. */
struct limit_test {
	u64 pc;
	u32 start;
	u32 jump;
};

/* Leaves rcx spilled. */
static struct limit_test test_limit(struct cache *cache, u64 pc)
{
	u32 start = cache->size;

	spill_rcx(cache, pc);
	PUT(cache, 0x65, LOAD, 0x0c, 0x25, SLOT_LIMIT, 0, 0, 0, /* mov %gs:SLOT_LIMIT, %ecx */
	    0x42, LEA, 0x0c, 0x19,				/* lea (%rcx, %r11), %ecx */
	    0x0f, 0xc9,						/* bswap %ecx */
	    0x0f, 0xb6, 0xc9,					/* movzbl %cl, %ecx */
	    JRCXZ, 0);
	return (struct limit_test){ pc, start, cache->size };
}

static struct limit_test test_limit_if(struct cache *cache, u64 pc, bool is_needed)
{
	struct limit_test test = {};

	if (is_needed) {
		test = test_limit(cache, pc);
		restore_rcx(cache, pc);
	}
	return test;
}

/*
 * Writes the test's call of the runtime. It goes after the last jump of the branch's translation.
 */
static void finish_test(struct cache *cache, struct limit_test test)
{
	if (!test.start)
		return;
	arrive_from(cache, test.jump);
	call_runtime(cache, runtime_stamp, test.pc, test.start);
}

/* No jump follows nearby to hide the call of the runtime behind, so that comes first. */
u32 emit_entry_test(struct emitter *emitter, u64 pc)
{
	struct cache *cache = emitter->cache;
	struct limit_test test;
	u32 call;

	SPOT(cache, pc);
	PUT(cache, 0xeb, 0);
	call = cache->size;
	call_runtime(cache, runtime_stamp, pc, 0);
	arrive_from(cache, call);
	test = test_limit_if(cache, pc, true);
	cache->code[test.jump - 1] = call - test.jump;
	return test.start;
}

static bool needs_test(u64 pc, u64 target)
{
	return target <= pc || target / GRANULE_SIZE != pc / GRANULE_SIZE;
}

void emit_fall_through(struct emitter *emitter, u64 last, u64 target)
{
	struct limit_test test =
		test_limit_if(emitter->cache, target, last / GRANULE_SIZE != target / GRANULE_SIZE);

	go_to(emitter, target);
	finish_test(emitter->cache, test);
}

static bool emit_conditional(struct emitter *emitter, const struct insn *insn, u64 pc, u64 target)
{
	struct cache *cache = emitter->cache;
	struct limit_test test = test_limit_if(cache, pc, needs_test(pc, target));
	u8 condition = insn->opcode & 0xf;

	SPOT(cache, pc);
	PUT(cache, 0x41, 0x0f, 0x90 | condition, 0x03); /* setCC (%r11) */
	advance_log(cache, 1);
	SPOT(cache, pc, .log = -1);
	put_site(emitter, (const u8[]){ 0x0f, 0x80 | condition }, 2, target);
	if (!test.start)
		return true;
	go_to(emitter, pc + insn->length);
	finish_test(cache, test);
	return false;
}

static void emit_loop(struct emitter *emitter, const struct insn *insn, u64 pc, u64 target)
{
	struct cache *cache = emitter->cache;
	struct limit_test test = test_limit_if(cache, pc, true);
	u32 jump;

	log32(cache, 0, true);
	if (insn->short_address)
		PUT(cache, 0x67);
	PUT(cache, insn->opcode, 0);
	jump = cache->size;
	SPOT(cache, pc + insn->length, .flags = SPOT_NOT_TAKEN, .log = 1);
	log32(cache, 0, false);
	advance_log(cache, 1);
	go_to(emitter, pc + insn->length);
	arrive_from(cache, jump);
	SPOT(cache, target, .log = 1);
	advance_log(cache, 1);
	go_to(emitter, target);
	finish_test(cache, test);
}

static void write_call_record(struct cache *cache, u64 return_address)
{
	u64 record = return_address << 8 | LOG_CALL;

	log32(cache, 0, record);
	log32(cache, 4, record >> 32);
}

/*
 * If @value needs a literal, returns the offset of the reference to it for put_literal(); else 0.
 */
static u32 push_constant(struct cache *cache, u64 value)
{
	if (fits_32_bits(value)) {
		PUT(cache, 0x68);
		put32(cache, value);
		return 0;
	}
	PUT(cache, 0xff, 0x35, 0, 0, 0, 0); /* push literal(%rip) */
	return cache->size - sizeof(u32);
}

static void put_literal(struct cache *cache, u32 user, u64 value)
{
	if (!user)
		return;
	cache_set_jump(cache, user, cache->size);
	put64(cache, value);
}

/* One test at the callee takes less room than one at each call, and the PLT has its own anyway. */
static void emit_call(struct emitter *emitter, u64 pc, u64 next, u64 target)
{
	struct cache *cache = emitter->cache;
	struct limit_test test = test_limit_if(
		cache, pc, needs_test(pc, target) && !cache_defer_test(cache, target));
	u32 push;

	SPOT(cache, pc);
	write_call_record(cache, next);
	push = push_constant(cache, next);
	/* Intel PT does not put a call of the next instruction on its return stack. */
	if (target != next) {
		SPOT(cache, target, .log = LOG_CALL_SIZE);
		advance_log(cache, LOG_CALL_SIZE);
	}
	go_to(emitter, target);
	put_literal(cache, push, next);
	finish_test(cache, test);
}

/* Turns the operand of an indirect branch into that of a load into r10. */
static void load_target(struct cache *cache, const struct insn *insn, struct spot *spot)
{
	const u8 *modrm = insn->bytes + insn->modrm_at;
	u64 address = spot->pc + insn->length + insn->distance;

	if (insn->may_use_r11)
		swap_in_r11(cache, spot);
	if (insn->is_rip_relative)
		load_constant(cache, GPR_R10, address);
	if (insn->has_fs)
		PUT(cache, 0x64);
	if (insn->short_address)
		PUT(cache, 0x67);
	if (insn->is_rip_relative) {
		PUT(cache, 0x4d, LOAD, 0x12); /* mov (%r10), %r10 */
	} else {
		PUT(cache, REX | REX_W | REX_R | (insn->rex & (REX_X | REX_B)), LOAD,
		    (*modrm & 0xc7) | (GPR_R10 & 7) << 3);
		put(cache, modrm + 1, insn->length - insn->modrm_at - 1);
	}
	if (insn->may_use_r11) {
		swap_out_r11(cache, spot);
		add_spot(cache, *spot);
	}
}

static void spill_r10(struct cache *cache, struct spot *spot)
{
	at_log(cache, STORE, GPR_R10, SPILLED_SCRATCH);
	spot->scratch = GPR_R10;
	spot->flags |= SPOT_SCRATCH_IN_LOG;
	add_spot(cache, *spot);
}

/* Writes the record past the log's end. The landing then advances the log over it. */
static void write_target_record(struct cache *cache, u8 kind)
{
	log32(cache, 0, cache->size << LOG_KIND_BITS | kind);
	at_log(cache, STORE, GPR_R10, sizeof(u32));
}

static void look_up_landing(struct cache *cache)
{
	SPOT(cache, 0, .flags = IN_LOOKUP, .scratch = GPR_R10, .log = LOG_TARGET_SIZE);
	load_constant(cache, GPR_RCX, (cache->address - (CODE_OFFSET - TABLE_OFFSET)) / 8);
	PUT(cache, 0x66, 0x44, STORE, 0xd1, /* mov %r10w, %cx */
	    0xff, 0x24, 0xcd, 0, 0, 0, 0);  /* jmp *(, %rcx, 8) */
}

void emit_landing(struct emitter *emitter, u64 address)
{
	struct cache *cache = emitter->cache;
	u32 start = cache->size;

	SPOT(cache, 0, .flags = IN_LOOKUP, .scratch = GPR_R10, .log = LOG_TARGET_SIZE);
	if (fits_32_bits(-address)) {
		PUT(cache, 0x49, LEA, 0x8a); /* lea -address(%r10), %rcx */
		put32(cache, -address);
	} else {
		load_constant(cache, GPR_RCX, -address);
		PUT(cache, 0x4a, LEA, 0x0c, 0x11); /* lea (%rcx, %r10), %rcx */
	}
	PUT(cache, JRCXZ, JUMP_SIZE, JMP, 0, 0, 0, 0);
	cache_add_landing(cache, address, start, cache->size - sizeof(u32));
	at_log(cache, LOAD, GPR_RCX, SPILLED_RCX);
	at_log(cache, LOAD, GPR_R10, SPILLED_SCRATCH);
	SPOT(cache, address, .log = LOG_TARGET_SIZE);
	advance_log(cache, LOG_TARGET_SIZE);
}

static void emit_return(struct cache *cache, const struct insn *insn, u64 pc)
{
	struct limit_test test = test_limit(cache, pc);
	struct spot spot = { pc, .flags = SPOT_RCX_IN_LOG };

	spill_r10(cache, &spot);
	PUT(cache, 0x4c, LOAD, 0x14, 0x24); /* mov (%rsp), %r10 */
	write_target_record(cache, LOG_RETURN);
	PUT(cache, 0x48, LEA, 0xa4, 0x24); /* lea N(%rsp), %rsp */
	put32(cache, sizeof(u64) + insn->distance);
	look_up_landing(cache);
	finish_test(cache, test);
}

static void emit_indirect_jump(struct cache *cache, const struct insn *insn, u64 pc)
{
	struct limit_test test = test_limit(cache, pc);
	struct spot spot = { pc, .flags = SPOT_RCX_IN_LOG };
	u8 base = insn_modrm(insn) & 7;

	spill_r10(cache, &spot);
	/*
	 * The test has clobbered rcx, which the operand may use. A base of rsp means a SIB byte,
	 * which can name rcx too.
	 */
	if (base == GPR_RCX || base == GPR_RSP)
		at_log(cache, LOAD, GPR_RCX, SPILLED_RCX);
	load_target(cache, insn, &spot);
	write_target_record(cache, LOG_JUMP);
	look_up_landing(cache);
	finish_test(cache, test);
}

static void emit_indirect_call(struct cache *cache, const struct insn *insn, u64 pc)
{
	struct limit_test test = test_limit(cache, pc);
	struct spot spot = { pc, .log = -LOG_CALL_SIZE };
	u64 next = pc + insn->length;
	u32 push;

	/* Swapping r11 makes the rest too long for the test's short jump. */
	if (insn->may_use_r11) {
		u32 over;

		PUT(cache, 0xeb, 0);
		over = cache->size;
		finish_test(cache, test);
		arrive_from(cache, over);
	}
	restore_rcx(cache, pc);
	write_call_record(cache, next);
	advance_log(cache, LOG_CALL_SIZE);
	add_spot(cache, spot);
	spill_r10(cache, &spot);
	load_target(cache, insn, &spot);
	at_log(cache, STORE, GPR_RCX, SPILLED_RCX);
	write_target_record(cache, LOG_JUMP);
	push = push_constant(cache, next);
	look_up_landing(cache);
	if (!insn->may_use_r11)
		finish_test(cache, test);
	put_literal(cache, push, next);
}

bool emit_branch(struct emitter *emitter, const struct insn *insn, u64 pc)
{
	u64 next = pc + insn->length, target = next + insn->distance;
	struct cache *cache = emitter->cache;
	struct limit_test test;

	switch (insn->kind) {
	case INSN_CONDITIONAL:
		return emit_conditional(emitter, insn, pc, target);
	case INSN_LOOP:
		emit_loop(emitter, insn, pc, target);
		return false;
	case INSN_JUMP:
		test = test_limit_if(cache, pc, needs_test(pc, target));
		go_to(emitter, target);
		finish_test(cache, test);
		return false;
	case INSN_CALL:
		emit_call(emitter, pc, next, target);
		return false;
	case INSN_INDIRECT_JUMP:
		emit_indirect_jump(cache, insn, pc);
		return false;
	case INSN_INDIRECT_CALL:
		emit_indirect_call(cache, insn, pc);
		return false;
	default:
		emit_return(cache, insn, pc);
		return false;
	}
}
