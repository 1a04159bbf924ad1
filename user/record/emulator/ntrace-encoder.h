/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns what a hart does into N-Trace 1.0 messages, for the emulator and the guest's model of the
 * hardware. It shares nothing with the decoder: a shared mistake would cancel out.
 *
 * Whole messages collect in @out; the caller consumes them and reduces @length, at the latest when
 * ntrace_encoder_full(). Between a start and a stop, every instruction that retires is reported
 * once, by ntrace_encode_plain(), ntrace_encode_branch() or ntrace_encode_trap_return(). One that
 * traps does not retire, ECALL and EBREAK among them.
 */
#ifndef SPT_RECORD_EMULATOR_NTRACE_ENCODER_H
#define SPT_RECORD_EMULATOR_NTRACE_ENCODER_H

#include "record/emulator/riscv-branch.h"

#define NTRACE_ENCODER_CAPACITY (64 * KIB)
#define NTRACE_ENCODER_SLACK	KIB /* more than the messages of any one call */
#define NTRACE_MAX_RETURNS	32

enum ntrace_sync_reason {
	NTRACE_SYNC_TRIGGER = 0,
	NTRACE_SYNC_RESET = 1,
	NTRACE_SYNC_PERIODIC = 2,
	NTRACE_SYNC_DEBUG_EXIT = 3,
	NTRACE_SYNC_COUNTER = 4,
	NTRACE_SYNC_ENABLE = 5,
	NTRACE_SYNC_EVENT = 6,
	NTRACE_SYNC_OVERRUN = 7,
	NTRACE_SYNC_POWER_UP = 9,
};

enum ntrace_stop_reason {
	NTRACE_STOP_DEBUG = 0,
	NTRACE_STOP_LOW_POWER = 1,
	NTRACE_STOP_DISABLED = 4,
};

/* The values are B-TYPE's. */
enum ntrace_trap {
	NTRACE_ANY_TRAP = 1,
	NTRACE_EXCEPTION = 2,
	NTRACE_INTERRUPT = 3,
};

enum riscv_privilege {
	RISCV_USER = 0,
	RISCV_SUPERVISOR = 1,
	RISCV_MACHINE = 3,
};

/* All zeroes is branch mode on RV64 with no option. */
struct ntrace_encoder_config {
	bool history; /* HTM */
	bool repeat_history;
	bool repeat_branches;
	bool sequential_jumps;
	bool extend_addresses;
	bool ownership; /* Ownership messages, with the privilege */
	bool context;	/* and with scontext */
	bool timestamps;
	bool rv32;
	bool sifive;	 /* before 1.0: runs of equal bits, XORed times, 48-bit addresses */
	u8 return_depth; /* for implicit returns, up to NTRACE_MAX_RETURNS; 0 for none */
	u8 history_bits; /* of HIST with its stop bit, from 2; 0 for the most, 32 */
	u8 count_bits;	 /* of I-CNT with its overflow bit, from 2; 0 for the most, 22 */
	u8 src_bits;
	u16 src;
};

/* The fields that must be equal for a branch message to count as a repeat. */
struct ntrace_branch_message {
	u64 target;
	u32 count;
	u32 history;
	u32 tcode; /* 0 for none */
	u32 type;
};

struct ntrace_encoder {
	struct ntrace_encoder_config config;
	/* The caller sets this to the time of what follows. It never decreases. */
	u64 now;
	/* The caller may set this to turn the next branch message into a periodic sync message. */
	bool sync_wanted;
	/* The caller may read these. */
	bool tracing;
	u64 messages_since_sync;
	u64 halfwords_since_sync;

	enum riscv_privilege privilege;
	u64 context;
	u64 last_time;
	u64 last_address;
	u32 count;
	u32 history;
	u8 constant_register; /* that the last instruction in I-CNT loaded */
	/* A message that was sent or is held back, and how often it has repeated since. */
	struct ntrace_branch_message last_branch;
	u32 branch_repeats;
	u32 held_history;
	u32 history_repeats;
	u64 repeat_time;
	u32 return_top;
	u32 return_depth;
	u64 returns[NTRACE_MAX_RETURNS];
	u32 spare_bits; /* in the last byte of @out */
	u32 length;
	u8 out[NTRACE_ENCODER_CAPACITY + NTRACE_ENCODER_SLACK];
};

/* Emits nothing. */
void ntrace_encoder_init(struct ntrace_encoder *encoder,
			 const struct ntrace_encoder_config *config);

void ntrace_encode_start(struct ntrace_encoder *encoder, enum ntrace_sync_reason reason, u64 ip,
			 enum riscv_privilege privilege);
/* Also for a trap into a mode that is filtered out, and after an xRET into one. */
void ntrace_encode_stop(struct ntrace_encoder *encoder, enum ntrace_stop_reason reason);
/* A sync message here and now, before the instruction at @ip. */
void ntrace_encode_sync(struct ntrace_encoder *encoder, enum ntrace_sync_reason reason, u64 ip);
/* Drops all that is pending, and stops. Start again with NTRACE_SYNC_OVERRUN. */
void ntrace_encode_overflow(struct ntrace_encoder *encoder);

/* Retires @bytes of non-branch instructions. The last loaded @constant_register, or 0. */
void ntrace_encode_plain(struct ntrace_encoder *encoder, u32 bytes, u8 constant_register);
/* Retires the instruction at @address, which is not an xRET. The hart continues at @next. */
void ntrace_encode_branch(struct ntrace_encoder *encoder, struct riscv_branch branch, u64 address,
			  u64 next);
void ntrace_encode_trap(struct ntrace_encoder *encoder, enum ntrace_trap trap, u64 handler,
			enum riscv_privilege privilege);
void ntrace_encode_trap_return(struct ntrace_encoder *encoder, u64 next,
			       enum riscv_privilege privilege);
/* scontext was written. Call it also while stopped. */
void ntrace_encode_context(struct ntrace_encoder *encoder, u64 context);

static inline bool ntrace_encoder_full(const struct ntrace_encoder *encoder)
{
	return encoder->length >= NTRACE_ENCODER_CAPACITY;
}

#endif
