/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The pieces of machine code from which emit.c and emit-branch.c build their sequences.
 *
 * No sequence changes the flags or keeps its own data on the program's stack, so comparisons are
 * made with LEA and JRCXZ. A signal can come at any instruction, so each sequence has "spots"
 * (layout.h) that say where the program's registers are. The program's instruction takes effect at
 * a single point of its sequence. Spots before that point give the state before the instruction,
 * and later spots the state after it.
 */
#ifndef SPT_RECORD_SOFTWARE_ASSEMBLE_H
#define SPT_RECORD_SOFTWARE_ASSEMBLE_H

#include "record/software/cache.h"
#include "record/software/instruction.h"
#include "record/software/runtime.h"

#define PUT(cache, ...) put(cache, (const u8[]){ __VA_ARGS__ }, sizeof((const u8[]){ __VA_ARGS__ }))

#define JMP	  0xe9
#define JRCXZ	  0xe3
#define LOAD	  0x8b
#define STORE	  0x89
#define LEA	  0x8d
#define JUMP_SIZE 5

static inline void put(struct cache *cache, const void *bytes, size_t size)
{
	memcpy(cache->code + cache->size, bytes, size);
	cache->size += size;
}

static inline void put32(struct cache *cache, u32 value)
{
	put(cache, &value, sizeof(value));
}

static inline void put64(struct cache *cache, u64 value)
{
	put(cache, &value, sizeof(value));
}

static inline bool fits_32_bits(u64 value)
{
	return (s64)value == (s32)value;
}

static inline void add_spot(struct cache *cache, struct spot spot)
{
	spot.offset = cache->size;
	if (vec_last(&cache->spots)->offset == spot.offset)
		cache->spots.count--;
	*vec_push(&cache->spots) = spot;
}

#define SPOT(cache, ...) add_spot(cache, (struct spot){ .pc = __VA_ARGS__ })

/* Begins the translation of @pc. Instructions that are copied unchanged share one linear spot. */
static inline void begin(struct cache *cache, u64 pc)
{
	const struct spot *last = vec_last(&cache->spots);

	if (last->flags != SPOT_LINEAR || last->pc + (cache->size - last->offset) != pc)
		SPOT(cache, pc, .flags = SPOT_LINEAR);
}

/* LOAD, STORE or LEA between @reg and @offset(%r11). */
static inline void at_log(struct cache *cache, u8 opcode, enum gpr reg, u8 offset)
{
	PUT(cache, REX | REX_W | REX_B | (reg & 8 ? REX_R : 0), opcode, 0x43 | (reg & 7) << 3,
	    offset);
}

static inline void advance_log(struct cache *cache, u8 size)
{
	at_log(cache, LEA, GPR_R11, size);
}

/* movl $value, offset(%r11) */
static inline void log32(struct cache *cache, u8 offset, u32 value)
{
	PUT(cache, 0x41, 0xc7, 0x43, offset);
	put32(cache, value);
}

/* LOAD or STORE between @reg and %gs:@field. */
static inline void at_slot(struct cache *cache, u8 opcode, enum gpr reg, u32 field)
{
	PUT(cache, 0x65, REX | REX_W | (reg & 8 ? REX_R : 0), opcode, (reg & 7) << 3 | 4, 0x25);
	put32(cache, field);
}

static inline void load_constant(struct cache *cache, u8 reg, u64 value)
{
	PUT(cache, REX | REX_W | (reg & 8 ? REX_B : 0), 0xb8 | (reg & 7));
	put64(cache, value);
}

static inline void jump_to(struct cache *cache, u32 destination)
{
	PUT(cache, JMP);
	put32(cache, destination - (cache->size + 4));
}

/* Sets the target of the short jump that ends at @from to the end of the cache. */
static inline void arrive_from(struct cache *cache, u32 from)
{
	cache->code[from - 1] = cache->size - from;
}

/*
 * Jumps to @routine, which returns to the offset @back, or with 0 to the code that follows. rcx
 * must have been spilled.
 */
static inline void call_runtime(struct cache *cache, const u8 *routine, u64 pc, u32 back)
{
	SPOT(cache, pc, .flags = SPOT_RCX_IN_LOG);
	PUT(cache, 0x48, LEA, 0x0d, JUMP_SIZE, 0, 0, 0); /* lea 1f(%rip), %rcx */
	jump_to(cache, runtime_offset(routine));
	put64(cache, pc); /* 1: */
	put32(cache, back ? back - (cache->size - sizeof(pc)) : sizeof(pc) + sizeof(u32));
}

static inline void spill_rcx(struct cache *cache, u64 pc)
{
	begin(cache, pc);
	at_log(cache, STORE, GPR_RCX, SPILLED_RCX);
	SPOT(cache, pc, .flags = SPOT_RCX_IN_LOG);
}

static inline void restore_rcx(struct cache *cache, u64 pc)
{
	at_log(cache, LOAD, GPR_RCX, SPILLED_RCX);
	SPOT(cache, pc);
}

/* Loads the program's own r11. @spot describes the rest of its state. */
static inline void swap_in_r11(struct cache *cache, struct spot *spot)
{
	add_spot(cache, *spot);
	at_slot(cache, STORE, GPR_R11, SLOT_SWAPPED_LOG);
	at_slot(cache, LOAD, GPR_R11, SLOT_R11);
	spot->flags |= SPOT_R11_LIVE;
	add_spot(cache, *spot);
}

static inline void swap_out_r11(struct cache *cache, struct spot *spot)
{
	add_spot(cache, *spot);
	at_slot(cache, STORE, GPR_R11, SLOT_R11);
	at_slot(cache, LOAD, GPR_R11, SLOT_SWAPPED_LOG);
	spot->flags &= ~SPOT_R11_LIVE;
}

#endif
