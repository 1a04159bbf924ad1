/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writes the translation of one instruction after another at the end of a cache. */
#ifndef SPT_RECORD_SOFTWARE_EMIT_H
#define SPT_RECORD_SOFTWARE_EMIT_H

#include "record/software/cache.h"
#include "record/software/instruction.h"

/* A jump that is not linked to its target yet. */
struct loose_site {
	u32 offset;
	u64 target;
};

struct emitter {
	struct cache *cache;
	VEC(struct loose_site) sites;
};

/* emit.c */
/* Returns whether the translation falls through into that of the next instruction. */
bool emit_insn(struct emitter *emitter, const struct insn *insn, u64 pc);
/* Writes code that asks the tracer for a new translation if the bytes at @pc have changed. */
void emit_check(struct emitter *emitter, u64 pc, const u8 *bytes, size_t size);
/* Logs that the function at @pc, which is trigger number @index, has been entered. */
void emit_trigger(struct emitter *emitter, u64 pc, u8 index);

/* emit-branch.c */
/* The part of emit_insn() for branches. */
bool emit_branch(struct emitter *emitter, const struct insn *insn, u64 pc);
/* Writes a jump to the translation of @target, which follows the instruction at @last. */
void emit_fall_through(struct emitter *emitter, u64 last, u64 target);
/* Writes a test of the log's limit before the instruction at @pc. Returns where it is entered. */
u32 emit_entry_test(struct emitter *emitter, u64 pc);
/* Writes the entry for indirect branches to @address. The translation of @address must follow. */
void emit_landing(struct emitter *emitter, u64 address);

#endif
