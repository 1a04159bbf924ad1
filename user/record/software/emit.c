// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Translates instructions other than branches. Also writes checks of code, and triggers. */
#include "lib/base/unaligned.h"
#include "record/software/assemble.h"
#include "record/software/emit.h"

static bool is_in_reach(const struct cache *cache, u64 address)
{
	return fits_32_bits(address - cache->address) &&
	       fits_32_bits(address - cache->address - CODE_SIZE);
}

/* Copies @insn with @mode in its ModRM byte, and @size bytes of @operand as its displacement. */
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

/*
 * Picks a register that @insn does not use. Of the instructions with a memory operand, only
 * CMPXCHG16B uses one of these implicitly.
 */
static enum gpr choose_scratch(const struct insn *insn)
{
	u32 used = BIT(insn_reg(insn)) | BIT(insn->vvvv & 7);

	return !(used & BIT(GPR_RSI)) ? GPR_RSI : !(used & BIT(GPR_RDI)) ? GPR_RDI : GPR_RBX;
}

/*
 * Copies @insn so that its operand is still @address. Writes nothing, and returns false, if that
 * needs a scratch register.
 */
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

/*
 * Calls the runtime if @bit is set in the flags on the stack. It is one of a byte's lowest three.
 */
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

bool emit_insn(struct emitter *emitter, const struct insn *insn, u64 pc)
{
	struct cache *cache = emitter->cache;

	switch (insn->kind) {
	case INSN_POPF:
		emit_popf(cache, insn, pc);
		return true;
	case INSN_SYSCALL:
		spill_rcx(cache, pc);
		call_runtime(cache, runtime_syscall, pc, 0);
		return true;
	case INSN_PLAIN:
		emit_plain(cache, insn, pc);
		return true;
	default:
		return emit_branch(emitter, insn, pc);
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
