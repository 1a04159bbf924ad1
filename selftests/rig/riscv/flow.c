// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Feeds a hart's instructions and traps to its encoder. QEMU tells when an instruction starts;
 * whether it completed, and where it went, shows at the next thing that the hart does.
 */
#include "model.h"

static bool is_traced(const struct hart *hart, u8 privilege)
{
	return hart->settings.privileges & BIT(privilege);
}

static void read_timer(struct hart *hart)
{
	if (hart->settings.messages.timestamps)
		hart->messages.now = timer_now(hart->encoder);
}

static void send(struct hart *hart)
{
	struct ntrace_encoder *messages = &hart->messages;

	if (!messages->length)
		return;
	pthread_mutex_lock(&board_lock);
	component_receive(hart->encoder, messages->out, messages->length);
	pthread_mutex_unlock(&board_lock);
	messages->length = 0;
	messages->sync_wanted = messages->messages_since_sync >= hart->settings.sync_messages;
}

static void stop(struct hart *hart)
{
	if (!hart->messages.tracing)
		return;
	read_timer(hart);
	ntrace_encode_stop(&hart->messages, NTRACE_STOP_DISABLED);
}

/* The instruction that was running, if any, has led to @next. */
static void complete(struct hart *hart, u64 next, u8 privilege)
{
	struct riscv_branch branch = {
		.kind = hart->instruction.kind,
		.length = hart->instruction.length,
		.constant_register = hart->instruction.constant_register,
		.target_register = hart->instruction.target_register,
	};

	if (!hart->running)
		return;
	hart->running = false;
	log_instruction(hart);
	if (branch.kind)
		read_timer(hart);
	if (branch.kind != RISCV_TRAP_RETURN) {
		ntrace_encode_branch(&hart->messages, branch, hart->address, next);
	} else if (is_traced(hart, privilege)) {
		ntrace_encode_trap_return(&hart->messages, next, privilege);
	} else {
		/* The target is none of the trace's business. */
		ntrace_encode_plain(&hart->messages, branch.length, 0);
		stop(hart);
	}
}

void flow_instruction(struct hart *hart, struct instruction instruction)
{
	struct ntrace_encoder *messages = &hart->messages;
	u64 address = hart->block + instruction.offset;

	complete(hart, address, hart->privilege);
	if (is_traced(hart, hart->privilege)) {
		if (!messages->tracing) {
			read_timer(hart);
			ntrace_encode_start(messages, NTRACE_SYNC_ENABLE, address, hart->privilege);
		} else if (messages->halfwords_since_sync >= hart->settings.sync_halfwords) {
			read_timer(hart);
			ntrace_encode_sync(messages, NTRACE_SYNC_PERIODIC, address);
		}
		hart->running = true;
		hart->instruction = instruction;
		hart->address = address;
	}
	send(hart);
}

void flow_trap(struct hart *hart, bool interrupt, const struct riscv_state *before,
	       const struct riscv_state *after)
{
	if (!interrupt && before->pc == hart->address)
		hart->running = false;
	complete(hart, before->pc, before->privilege);
	if (!is_traced(hart, after->privilege)) {
		stop(hart);
	} else if (hart->messages.tracing) {
		read_timer(hart);
		ntrace_encode_trap(&hart->messages, interrupt ? NTRACE_INTERRUPT : NTRACE_EXCEPTION,
				   after->pc, after->privilege);
	}
	send(hart);
}

void flow_context(struct hart *hart, u64 context)
{
	hart->context = context;
	if (!hart->watched)
		return;
	read_timer(hart);
	ntrace_encode_context(&hart->messages, context);
}

/* Starts or stops, as the registers ask by now. Returns whether the hart is traced. */
bool flow_visit(struct hart *hart, const struct riscv_state *state)
{
	bool wanted;

	pthread_mutex_lock(&board_lock);
	wanted = encoder_wants_trace(hart->encoder);
	if (wanted && !hart->watched) {
		hart->settings = encoder_settings(hart->encoder);
		ntrace_encoder_init(&hart->messages, &hart->settings.messages);
		ntrace_encode_context(&hart->messages, hart->context);
	} else if (!wanted && hart->watched) {
		complete(hart, state->pc, state->privilege);
		stop(hart);
		component_receive(hart->encoder, hart->messages.out, hart->messages.length);
	}
	hart->watched = wanted;
	pthread_mutex_unlock(&board_lock);
	return wanted;
}
