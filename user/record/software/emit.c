// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * No sequence here changes the flags or uses the program's stack for itself, so comparisons are
 * made with LEA and JRCXZ. Each has one instruction at which the program's own takes effect. The
 * spots before that lead back to the program's instruction, and those after it lead on.
 */
#include "lib/base/unaligned.h"
#include "record/software/emit.h"
#include "record/software/runtime.h"

#define PUT(cache, ...) put(cache, (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))

#define JMP	  0xe9
#define JRCXZ	  0xe3
#define LOAD	  0x8b
#define STORE	  0x89
#define LEA	  0x8d
#define JUMP_SIZE 5
/* Processors fetch at least this many aligned bytes at once. */
#define FETCH_SIZE 16

#define IN_LOOKUP (SPOT_RCX_IN_LOG | SPOT_SCRATCH_IN_LOG | SPOT_PC_IN_R10)

static inline void put(struct cache *cache, const void *bytes, size_t size)
{
	memcpy(cache->code + cache->size, bytes, size);
	cache->size += size;
}

static void put32(struct cache *cache, u32 value)
{
	put(cache, &value, sizeof(value));
}

static void put64(struct cache *cache, u64 value)
{
	put(cache, &value, sizeof(value));
}

static bool fits_32_bits(u64 value)
{
	return (s64)value == (s32)value;
}

static void add_spot(struct cache *cache, struct spot spot)
{
	spot.offset = cache->size;
	if (vec_last(&cache->spots)->offset == spot.offset)
		cache->spots.count--;
	*vec_push(&cache->spots) = spot;
}

#define SPOT(cache, ...) add_spot(cache, (struct spot){ .pc = __VA_ARGS__ })

/* Instructions that are copied as they are share one spot with what follows them. */
static void begin(struct cache *cache, u64 pc)
{
	const struct spot *last = vec_last(&cache->spots);

	if (last->flags != SPOT_LINEAR || last->pc + (cache->size - last->offset) != pc)
		SPOT(cache, pc, .flags = SPOT_LINEAR);
}

/* LOAD, STORE or LEA between @reg and @offset(%r11). */
static void at_log(struct cache *cache, u8 opcode, enum gpr reg, u8 offset)
{
	PUT(cache, REX | REX_W | REX_B | (reg & 8 ? REX_R : 0), opcode, 0x43 | (reg & 7) << 3,
	    offset);
}

static void advance_log(struct cache *cache, u8 size)
{
	at_log(cache, LEA, GPR_R11, size);
}

/* movl $value, offset(%r11) */
static void log32(struct cache *cache, u8 offset, u32 value)
{
	PUT(cache, 0x41, 0xc7, 0x43, offset);
	put32(cache, value);
}

/* LOAD or STORE between @reg and %gs:@field. */
static void at_slot(struct cache *cache, u8 opcode, enum gpr reg, u32 field)
{
	PUT(cache, 0x65, REX | REX_W | (reg & 8 ? REX_R : 0), opcode, (reg & 7) << 3 | 4, 0x25);
	put32(cache, field);
}

static void load_constant(struct cache *cache, u8 reg, u64 value)
{
	PUT(cache, REX | REX_W | (reg & 8 ? REX_B : 0), 0xb8 | (reg & 7));
	put64(cache, value);
}

static void jump_to(struct cache *cache, u32 destination)
{
	PUT(cache, JMP);
	put32(cache, destination - (cache->size + 4));
}

/* Makes the short jump that ends at @from lead here. */
static void arrive_from(struct cache *cache, u32 from)
{
	cache->code[from - 1] = cache->size - from;
}

/* A jump whose distance can be changed under a running thread. */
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

/* With rcx spilled. @routine comes back to @back, or with 0 to what follows. */
static void call_runtime(struct cache *cache, const u8 *routine, u64 pc, u32 back)
{
	SPOT(cache, pc, .flags = SPOT_RCX_IN_LOG);
	PUT(cache, 0x48, LEA, 0x0d, JUMP_SIZE, 0, 0, 0); /* lea 1f(%rip), %rcx */
	jump_to(cache, runtime_offset(routine));
	put64(cache, pc); /* 1: */
	put32(cache, back ? back - (cache->size - sizeof(pc)) : sizeof(pc) + sizeof(u32));
}

static void spill_rcx(struct cache *cache, u64 pc)
{
	begin(cache, pc);
	at_log(cache, STORE, GPR_RCX, SPILLED_RCX);
	SPOT(cache, pc, .flags = SPOT_RCX_IN_LOG);
}

static void restore_rcx(struct cache *cache, u64 pc)
{
	at_log(cache, LOAD, GPR_RCX, SPILLED_RCX);
	SPOT(cache, pc);
}

/* A test of the log's limit, before the branch at @pc. All zeroes is none. */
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

/* Comes after the last jump of the branch's translation. */
static void finish_test(struct cache *cache, struct limit_test test)
{
	if (!test.start)
		return;
	arrive_from(cache, test.jump);
	call_runtime(cache, runtime_stamp, test.pc, test.start);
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

/* Gives the program its r11, with the rest of its state as in @spot. */
static void swap_in_r11(struct cache *cache, struct spot *spot)
{
	add_spot(cache, *spot);
	at_slot(cache, STORE, GPR_R11, SLOT_SWAPPED_LOG);
	at_slot(cache, LOAD, GPR_R11, SLOT_R11);
	spot->flags |= SPOT_R11_LIVE;
	add_spot(cache, *spot);
}

static void swap_out_r11(struct cache *cache, struct spot *spot)
{
	add_spot(cache, *spot);
	at_slot(cache, STORE, GPR_R11, SLOT_R11);
	at_slot(cache, LOAD, GPR_R11, SLOT_SWAPPED_LOG);
	spot->flags &= ~SPOT_R11_LIVE;
}

static bool is_in_reach(const struct cache *cache, u64 address)
{
	return fits_32_bits(address - cache->address) &&
	       fits_32_bits(address - cache->address - CODE_SIZE);
}

/* Copies @insn with @mode in its ModRM byte, and @size bytes of @operand for its distance. */
static void put_with_operand(struct cache *cache, const struct insn *insn, u8 mode, u64 operand,
			     size_t size)
{
	size_t rest = insn->modrm_at + 1 + sizeof(u32);
	u8 *copy = cache->code + cache->size;

	put(cache, insn->bytes, insn->modrm_at);
	if (insn->rex & REX_B)
		copy[insn->rex_at] ^= insn->b_mask;
	PUT(cache, insn_reg(insn) << 3 | mode);
	put(cache, &operand, size);
	put(cache, insn->bytes + rest, insn->length - rest);
}

/* The only instruction with a memory operand that uses one of these unasked is CMPXCHG16B. */
static enum gpr choose_scratch(const struct insn *insn)
{
	u32 used = BIT(insn_reg(insn)) | BIT(insn->vvvv & 7);

	return !(used & BIT(GPR_RSI)) ? GPR_RSI : !(used & BIT(GPR_RDI)) ? GPR_RDI : GPR_RBX;
}

/* Fails, and writes nothing, if that takes a further register. */
static bool put_relocated(struct cache *cache, const struct insn *insn, u64 address)
{
	if (is_in_reach(cache, address))
		put_with_operand(cache, insn, 5,
				 address - (cache->address + cache->size + insn->length), 4);
	else if (!insn->map && insn->opcode == LEA && insn->rex & REX_W && insn->modrm_at == 2)
		load_constant(cache, insn_reg(insn) | (insn->rex & REX_R ? 8 : 0), address);
	else if (fits_32_bits(address) && !(insn->rex & REX_X) && insn->length < MAX_INSN_SIZE)
		/* A SIB byte that names neither base nor index. */
		put_with_operand(cache, insn, 4, address << 8 | 0x25, 5);
	else
		return false;
	return true;
}

static void emit_plain(struct cache *cache, const struct insn *insn, u64 pc)
{
	u64 address = pc + insn->length + insn->distance;
	struct spot spot = { .pc = pc };

	begin(cache, pc);
	if (!insn->may_use_r11 && !insn->is_rip_relative) {
		put(cache, insn->bytes, insn->length);
		return;
	}
	if (!insn->may_use_r11 && put_relocated(cache, insn, address))
		return;
	if (insn->is_rip_relative) {
		spot.scratch = choose_scratch(insn);
		spot.flags = SPOT_SCRATCH_IN_LOG;
		at_log(cache, STORE, spot.scratch, SPILLED_SCRATCH);
		add_spot(cache, spot);
		load_constant(cache, spot.scratch, address);
	}
	if (insn->may_use_r11)
		swap_in_r11(cache, &spot);
	if (insn->is_rip_relative)
		put_with_operand(cache, insn, spot.scratch, 0, 0);
	else
		put(cache, insn->bytes, insn->length);
	spot.pc += insn->length;
	if (insn->may_use_r11)
		swap_out_r11(cache, &spot);
	if (insn->is_rip_relative) {
		add_spot(cache, spot);
		at_log(cache, LOAD, spot.scratch, SPILLED_SCRATCH);
	}
}

/* Leaves for the runtime if @bit, one of a byte's lowest three, is set in the flags on the stack. */
static void test_popped_flag(struct cache *cache, u64 pc, unsigned int bit)
{
	u32 jump;

	PUT(cache, 0x0f, 0xb6, 0x4c, 0x24, bit / 8); /* movzbl N(%rsp), %ecx */
	for (bit %= 8; bit < 7; bit++)
		PUT(cache, LEA, 0x0c, 0x09);	/* lea (%rcx, %rcx), %ecx */
	PUT(cache, 0x0f, 0xb6, 0xc9, JRCXZ, 0); /* movzbl %cl, %ecx */
	jump = cache->size;
	call_runtime(cache, runtime_unfit_flags, pc, 0);
	arrive_from(cache, jump);
}

static void emit_popf(struct cache *cache, const struct insn *insn, u64 pc)
{
	spill_rcx(cache, pc);
	test_popped_flag(cache, pc, TRAP_FLAG_BIT);
	if (!insn->short_operand)
		test_popped_flag(cache, pc, ALIGNMENT_FLAG_BIT);
	restore_rcx(cache, pc);
	put(cache, insn->bytes, insn->length);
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

/* Returns the offset of a distance for put_literal(), or 0. */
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

static void emit_call(struct emitter *emitter, u64 pc, u64 next, u64 target)
{
	struct cache *cache = emitter->cache;
	struct limit_test test = test_limit_if(cache, pc, needs_test(pc, target));
	u32 push;

	SPOT(cache, pc);
	write_call_record(cache, next);
	push = push_constant(cache, next);
	/* To Intel PT, a call of the next instruction is none. */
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

/* The landing adds the record to the log. */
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
	/* The number of rsp stands for a SIB byte, which may name rcx. */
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
	u32 push, over;

	/* The rest is too long for the test's short jump. */
	PUT(cache, 0xeb, 0);
	over = cache->size;
	finish_test(cache, test);
	arrive_from(cache, over);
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
	put_literal(cache, push, next);
}

bool emit_insn(struct emitter *emitter, const struct insn *insn, u64 pc)
{
	u64 next = pc + insn->length, target = next + insn->distance;
	struct cache *cache = emitter->cache;
	struct limit_test test;

	switch (insn->kind) {
	case INSN_POPF:
		emit_popf(cache, insn, pc);
		return true;
	case INSN_SYSCALL:
		spill_rcx(cache, pc);
		call_runtime(cache, runtime_syscall, pc, 0);
		return true;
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
	case INSN_RETURN:
		emit_return(cache, insn, pc);
		return false;
	default:
		emit_plain(cache, insn, pc);
		return true;
	}
}

/* Leaves in rcx the difference between the @size bytes at @address and @value. */
static void compare_word(struct cache *cache, u64 address, u64 value, size_t size)
{
	static const u8 loads[][2] = {
		[1] = { REX, 0xa0 },
		[2] = { 0x66, 0xa1 },
		[4] = { REX, 0xa1 },
		[8] = { REX | REX_W, 0xa1 },
	};

	if (size < sizeof(u32))
		PUT(cache, 0xb8, 0, 0, 0, 0); /* mov $0, %eax */
	put(cache, loads[size], sizeof(loads[size]));
	put64(cache, address);
	load_constant(cache, GPR_RCX, -value);
	PUT(cache, 0x48, LEA, 0x0c, 0x01); /* lea (%rcx, %rax), %rcx */
}

void emit_check(struct emitter *emitter, u64 pc, const u8 *bytes, size_t size)
{
	size_t word = size >= 8 ? 8 : size >= 4 ? 4 : size >= 2 ? 2 : 1;
	struct cache *cache = emitter->cache;
	u32 stale = 0;

	spill_rcx(cache, pc);
	at_log(cache, STORE, GPR_RAX, SPILLED_SCRATCH);
	SPOT(cache, pc, .flags = SPOT_RCX_IN_LOG | SPOT_SCRATCH_IN_LOG | SPOT_IN_CHECK,
	     .scratch = GPR_RAX);
	/* The last word overlaps the one before it, so that nothing but these bytes is read. */
	for (size_t done = 0; done < size; done += word) {
		size_t at = min(done, size - word);
		u32 jump;

		compare_word(cache, pc + at, get_le(bytes + at, word), word);
		PUT(cache, JRCXZ, 0);
		jump = cache->size;
		if (stale) {
			jump_to(cache, stale);
		} else {
			stale = cache->size;
			at_log(cache, LOAD, GPR_RAX, SPILLED_SCRATCH);
			at_log(cache, LOAD, GPR_RCX, SPILLED_RCX);
			jump_to(cache, cache_add_stub(cache, pc));
		}
		arrive_from(cache, jump);
	}
	at_log(cache, LOAD, GPR_RAX, SPILLED_SCRATCH);
	restore_rcx(cache, pc);
}

void emit_trigger(struct emitter *emitter, u64 pc, u8 index)
{
	struct cache *cache = emitter->cache;

	/* A timestamp comes first. The runtime then returns to what follows. */
	spill_rcx(cache, pc);
	call_runtime(cache, runtime_stamp, pc, 0);
	spill_rcx(cache, pc);
	PUT(cache, 0x48, LOAD, 0x0c, 0x24); /* mov (%rsp), %rcx */
	log32(cache, 0, index << 8 | LOG_TRIGGER);
	at_log(cache, STORE, GPR_RCX, 2);
	restore_rcx(cache, pc);
	advance_log(cache, LOG_TRIGGER_SIZE);
}
