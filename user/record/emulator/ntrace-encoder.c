// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "record/emulator/ntrace-encoder.h"

enum tcode {
	OWNERSHIP = 2,
	DIRECT_BRANCH = 3,
	INDIRECT_BRANCH = 4,
	ERROR = 8,
	PROG_TRACE_SYNC = 9,
	DIRECT_BRANCH_SYNC = 11,
	INDIRECT_BRANCH_SYNC = 12,
	RESOURCE_FULL = 27,
	INDIRECT_BRANCH_HIST = 28,
	INDIRECT_BRANCH_HIST_SYNC = 29,
	REPEAT_BRANCH = 30,
	PROG_TRACE_CORRELATION = 33,
};

enum rcode {
	COUNT_FULL = 0,
	HISTORY_FULL = 1,
	HISTORY_REPEATED = 2,
	SIFIVE_NOT_TAKEN = 8,
	SIFIVE_TAKEN = 9,
};

#define MDO_BITS	    6
#define MSEO_END_OF_FIELD   1
#define MSEO_END_OF_MESSAGE 3
#define EMPTY_HISTORY	    1
#define MAX_REPEATS	    (BIT(18) - 1)
#define FORMAT_SCONTEXT	    2
#define ECODE_PROGRAM_TRACE 4
#define SIFIVE_ADDRESS_BITS 48
#define XRET_LENGTH	    4

void ntrace_encoder_init(struct ntrace_encoder *encoder, const struct ntrace_encoder_config *config)
{
	memset(encoder, 0, offsetof(struct ntrace_encoder, out));
	encoder->config = *config;
	encoder->config.history_bits = config->history_bits ?: 32;
	encoder->config.count_bits = config->count_bits ?: 22;
}

static void put_fixed(struct ntrace_encoder *encoder, u64 value, u32 width)
{
	while (width) {
		if (!encoder->spare_bits) {
			encoder->out[encoder->length++] = 0;
			encoder->spare_bits = MDO_BITS;
		}

		u32 taken = min(width, encoder->spare_bits);

		encoder->out[encoder->length - 1] |= (value & (BIT(taken) - 1))
						     << (8 - encoder->spare_bits);
		encoder->spare_bits -= taken;
		value >>= taken;
		width -= taken;
	}
}

static void end_field(struct ntrace_encoder *encoder)
{
	encoder->out[encoder->length - 1] |= MSEO_END_OF_FIELD;
	encoder->spare_bits = 0;
}

static void put_variable(struct ntrace_encoder *encoder, u64 value)
{
	put_fixed(encoder, value, 64 - __builtin_clzll(value | 1));
	end_field(encoder);
}

/* An address follows a variable-length field, so it starts on a byte boundary. */
static void put_address(struct ntrace_encoder *encoder, u64 address, u64 reference)
{
	const struct ntrace_encoder_config *config = &encoder->config;
	u32 full_width = config->rv32 ? 31 : config->sifive ? SIFIVE_ADDRESS_BITS : 63;
	u64 field = (address ^ reference) >> 1 & (BIT(full_width) - 1);

	encoder->last_address = address;
	if (!config->extend_addresses) {
		put_variable(encoder, field);
		return;
	}

	u32 width = MDO_BITS;

	for (; width < full_width; width += MDO_BITS) {
		u64 top = field >> (width - 1);

		if (!top || top == BIT(full_width - width + 1) - 1)
			break;
	}
	put_fixed(encoder, field, width);
	end_field(encoder);
}

static void put_header(struct ntrace_encoder *encoder, enum tcode tcode)
{
	put_fixed(encoder, tcode, 6);
	put_fixed(encoder, encoder->config.src, encoder->config.src_bits);
	encoder->messages_since_sync++;
}

static void end_message_at(struct ntrace_encoder *encoder, u64 time)
{
	if (encoder->config.timestamps)
		put_variable(encoder, encoder->config.sifive ? time ^ encoder->last_time :
							       time - encoder->last_time);
	encoder->last_time = time;
	encoder->out[encoder->length - 1] |= MSEO_END_OF_MESSAGE;
}

static void end_message(struct ntrace_encoder *encoder)
{
	end_message_at(encoder, encoder->now);
}

static void send_held_history(struct ntrace_encoder *encoder)
{
	u32 history = encoder->held_history, bits = encoder->config.history_bits - 1;
	bool all_taken = history == BIT(bits + 1) - 1;

	put_header(encoder, RESOURCE_FULL);
	if (encoder->config.sifive && (all_taken || history == BIT(bits))) {
		put_fixed(encoder, all_taken ? SIFIVE_TAKEN : SIFIVE_NOT_TAKEN, 4);
		put_variable(encoder, (u64)bits * encoder->history_repeats);
	} else {
		put_fixed(encoder, encoder->history_repeats > 1 ? HISTORY_REPEATED : HISTORY_FULL,
			  4);
		put_variable(encoder, history);
		if (encoder->history_repeats > 1)
			put_variable(encoder, encoder->history_repeats);
	}
	end_message_at(encoder, encoder->repeat_time);
}

/* Sends the messages that were held back to count their repeats. */
static void send_repeats(struct ntrace_encoder *encoder)
{
	if (encoder->branch_repeats) {
		put_header(encoder, REPEAT_BRANCH);
		put_variable(encoder, encoder->branch_repeats);
		end_message_at(encoder, encoder->repeat_time);
	}
	if (encoder->history_repeats)
		send_held_history(encoder);
	encoder->branch_repeats = 0;
	encoder->history_repeats = 0;
	encoder->last_branch.tcode = 0;
}

static void begin_message(struct ntrace_encoder *encoder, enum tcode tcode)
{
	send_repeats(encoder);
	put_header(encoder, tcode);
}

static u32 take_count(struct ntrace_encoder *encoder)
{
	u32 count = encoder->count;

	encoder->count = 0;
	encoder->constant_register = 0;
	return count;
}

static u32 take_history(struct ntrace_encoder *encoder)
{
	u32 history = encoder->history;

	encoder->history = EMPTY_HISTORY;
	return history;
}

static void send_ownership(struct ntrace_encoder *encoder, bool with_context)
{
	u64 process = encoder->privilege << 2;

	if (!encoder->config.ownership)
		return;
	if (with_context && encoder->config.context)
		process |= encoder->context << 5 | FORMAT_SCONTEXT;
	begin_message(encoder, OWNERSHIP);
	put_variable(encoder, process);
	end_message(encoder);
}

/* @tcode is that of the message without history. */
static void send_sync(struct ntrace_encoder *encoder, enum tcode tcode,
		      enum ntrace_sync_reason reason, u32 type, u64 ip)
{
	if (encoder->history != EMPTY_HISTORY)
		tcode = INDIRECT_BRANCH_HIST_SYNC;
	begin_message(encoder, tcode);
	put_fixed(encoder, reason, 4);
	if (tcode == INDIRECT_BRANCH_SYNC || tcode == INDIRECT_BRANCH_HIST_SYNC)
		put_fixed(encoder, type, 2);
	put_variable(encoder, take_count(encoder));
	put_address(encoder, ip, 0);
	if (tcode == INDIRECT_BRANCH_HIST_SYNC)
		put_variable(encoder, take_history(encoder));
	encoder->last_time = 0;
	end_message(encoder);

	encoder->return_depth = 0;
	encoder->sync_wanted = false;
	send_ownership(encoder, true);
	encoder->messages_since_sync = 0;
	encoder->halfwords_since_sync = 0;
}

void ntrace_encode_sync(struct ntrace_encoder *encoder, enum ntrace_sync_reason reason, u64 ip)
{
	send_sync(encoder, PROG_TRACE_SYNC, reason, 0, ip);
}

void ntrace_encode_start(struct ntrace_encoder *encoder, enum ntrace_sync_reason reason, u64 ip,
			 enum riscv_privilege privilege)
{
	encoder->tracing = true;
	encoder->privilege = privilege;
	take_count(encoder);
	take_history(encoder);
	ntrace_encode_sync(encoder, reason, ip);
}

void ntrace_encode_stop(struct ntrace_encoder *encoder, enum ntrace_stop_reason reason)
{
	begin_message(encoder, PROG_TRACE_CORRELATION);
	put_fixed(encoder, reason, 4);
	put_fixed(encoder, encoder->config.history, 2);
	put_variable(encoder, take_count(encoder));
	if (encoder->config.history)
		put_variable(encoder, take_history(encoder));
	end_message(encoder);
	encoder->tracing = false;
}

void ntrace_encode_overflow(struct ntrace_encoder *encoder)
{
	begin_message(encoder, ERROR);
	put_fixed(encoder, 0, 4);
	put_variable(encoder, ECODE_PROGRAM_TRACE);
	end_message(encoder);
	encoder->tracing = false;
}

static void send_branch(struct ntrace_encoder *encoder, enum tcode tcode, u32 type, u64 target)
{
	if (encoder->sync_wanted) {
		send_sync(encoder,
			  tcode == DIRECT_BRANCH ? DIRECT_BRANCH_SYNC : INDIRECT_BRANCH_SYNC,
			  NTRACE_SYNC_PERIODIC, type, target);
		return;
	}

	const struct ntrace_branch_message message = {
		.tcode = encoder->history == EMPTY_HISTORY ? tcode : INDIRECT_BRANCH_HIST,
		.type = type,
		.target = target,
		.count = take_count(encoder),
		.history = encoder->history,
	};

	take_history(encoder);
	if (encoder->config.repeat_branches && encoder->branch_repeats < MAX_REPEATS &&
	    !memcmp(&message, &encoder->last_branch, sizeof(message))) {
		encoder->branch_repeats++;
		encoder->repeat_time = encoder->now;
		return;
	}
	begin_message(encoder, message.tcode);
	if (tcode != DIRECT_BRANCH)
		put_fixed(encoder, type, 2);
	put_variable(encoder, message.count);
	if (tcode != DIRECT_BRANCH)
		put_address(encoder, target, encoder->last_address);
	if (message.tcode == INDIRECT_BRANCH_HIST)
		put_variable(encoder, message.history);
	end_message(encoder);
	encoder->last_branch = message;
}

static void add_history(struct ntrace_encoder *encoder, bool taken)
{
	encoder->history = encoder->history << 1 | taken;
	if (likely(!(encoder->history >> (encoder->config.history_bits - 1))))
		return;

	u32 history = take_history(encoder);

	if (!encoder->history_repeats || history != encoder->held_history ||
	    encoder->history_repeats == MAX_REPEATS)
		send_repeats(encoder);
	encoder->held_history = history;
	encoder->history_repeats++;
	encoder->repeat_time = encoder->now;
	if (!encoder->config.repeat_history)
		send_repeats(encoder);
}

static void retire(struct ntrace_encoder *encoder, u32 bytes, u8 constant_register)
{
	encoder->count += bytes / 2;
	encoder->halfwords_since_sync += bytes / 2;
	encoder->constant_register = constant_register;
}

static void check_count(struct ntrace_encoder *encoder)
{
	if (likely(!(encoder->count >> (encoder->config.count_bits - 1))))
		return;
	begin_message(encoder, RESOURCE_FULL);
	put_fixed(encoder, COUNT_FULL, 4);
	put_variable(encoder, take_count(encoder));
	end_message(encoder);
}

void ntrace_encode_plain(struct ntrace_encoder *encoder, u32 bytes, u8 constant_register)
{
	if (!bytes)
		return;
	retire(encoder, bytes, constant_register);
	check_count(encoder);
}

static void push_return(struct ntrace_encoder *encoder, u64 address)
{
	encoder->returns[encoder->return_top++ % NTRACE_MAX_RETURNS] = address;
	encoder->return_depth += encoder->return_depth < encoder->config.return_depth;
}

static bool pop_return(struct ntrace_encoder *encoder, u64 target)
{
	if (!encoder->return_depth)
		return false;
	encoder->return_depth--;
	return encoder->returns[--encoder->return_top % NTRACE_MAX_RETURNS] == target;
}

void ntrace_encode_branch(struct ntrace_encoder *encoder, struct riscv_branch branch, u64 address,
			  u64 next)
{
	enum riscv_branch_kind kind = branch.kind;
	u64 after = address + branch.length;
	bool inferable = kind < RISCV_INDIRECT_JUMP ||
			 (encoder->config.sequential_jumps && branch.target_register &&
			  branch.target_register == encoder->constant_register);

	retire(encoder, branch.length, branch.constant_register);
	if (kind == RISCV_RETURN || kind == RISCV_SWAP)
		inferable |= pop_return(encoder, next);
	if (kind == RISCV_CALL || kind == RISCV_INDIRECT_CALL || kind == RISCV_SWAP)
		push_return(encoder, after);

	if (!inferable)
		send_branch(encoder, INDIRECT_BRANCH, 0, next);
	else if (kind == RISCV_CONDITIONAL && encoder->config.history)
		add_history(encoder, next != after);
	else if (kind == RISCV_CONDITIONAL && next != after)
		send_branch(encoder, DIRECT_BRANCH, 0, next);
	check_count(encoder);
}

static void change_mode(struct ntrace_encoder *encoder, u32 type, u64 target,
			enum riscv_privilege privilege)
{
	/* A sync message is followed by an Ownership message anyway. */
	bool announce = privilege != encoder->privilege && !encoder->sync_wanted;

	encoder->privilege = privilege;
	send_branch(encoder, INDIRECT_BRANCH, type, target);
	if (announce)
		send_ownership(encoder, false);
}

void ntrace_encode_trap(struct ntrace_encoder *encoder, enum ntrace_trap trap, u64 handler,
			enum riscv_privilege privilege)
{
	change_mode(encoder, trap, handler, privilege);
}

void ntrace_encode_trap_return(struct ntrace_encoder *encoder, u64 next,
			       enum riscv_privilege privilege)
{
	retire(encoder, XRET_LENGTH, 0);
	change_mode(encoder, 0, next, privilege);
}

void ntrace_encode_context(struct ntrace_encoder *encoder, u64 context)
{
	encoder->context = context;
	if (encoder->tracing && encoder->config.context)
		send_ownership(encoder, true);
}
