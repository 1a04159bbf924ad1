// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * QEMU announces a branch before it runs. Its outcome is known when the next block starts or an
 * event strikes: there the model decides whether packets are enabled, and sends the branch's.
 */
#include "model.h"

static enum pt_code_width code_width(const struct x86_state *state)
{
	return state->code_bits == 64 ? PT_CODE_64 :
	       state->code_bits == 32 ? PT_CODE_32 :
					PT_CODE_16;
}

static bool in_context(const struct model_cpu *cpu, const struct x86_state *state)
{
	if (state->in_smm || !has_ctl(cpu, state->cpl ? CTL_USER : CTL_OS))
		return false;
	return !has_ctl(cpu, CTL_CR3_FILTER) ||
	       (state->cr3 ^ cpu->registers.cr3_match) < PAGE_BYTES;
}

/* The answer is @if_none when no range has that use. */
static bool in_range(const struct model_cpu *cpu, enum range_use use, u64 ip, bool if_none)
{
	const struct registers *registers = &cpu->registers;

	for (int range = 0; range < cpu->core->nr_ranges; range++) {
		if (FIELD(CTL_ADDR_CFG(range), registers->ctl) != use)
			continue;
		if (ip >= registers->address[2 * range] && ip <= registers->address[2 * range + 1])
			return true;
		if_none = false;
	}
	return if_none;
}

static void send_psb(struct model_cpu *cpu, u64 ip)
{
	const struct flow *flow = &cpu->flow;
	struct pt_cpu_status status = {
		.enabled = flow->packet_en,
		.send_cr3 = flow->context_en && has_ctl(cpu, CTL_OS),
		.width = flow->width,
		.ip = ip,
		.cr3 = flow->cr3,
	};

	pt_encode_psb(&cpu->encoder, &status);
}

static void configure_encoder(struct model_cpu *cpu)
{
	struct pt_encoder_config config = {
		.tsc = has_ctl(cpu, CTL_TSC_EN),
		.mtc = has_ctl(cpu, CTL_MTC_EN),
		.cyc = has_ctl(cpu, CTL_CYC_EN),
		.compress_returns = !has_ctl(cpu, CTL_DIS_RETC),
		.defer_tips = true,
		.mtc_freq = FIELD(CTL_MTC_FREQ, cpu->registers.ctl),
		.cyc_thresh = FIELD(CTL_CYC_THRESH, cpu->registers.ctl),
		.psb_freq = FIELD(CTL_PSB_FREQ, cpu->registers.ctl),
		.core_ratio = CORE_RATIO,
		.tsc_per_crystal = cpu->profile->tsc_per_crystal,
	};
	u64 last_ip = cpu->encoder.last_ip;

	pt_encoder_init(&cpu->encoder, &config, machine->tsc());
	/* Without a PSB, this continues the stream that the last disable ended. */
	cpu->encoder.last_ip = last_ip;
	cpu->encoder.since_psb = FIELD(STATUS_BYTE_COUNT, cpu->registers.status);
}

void flow_start(struct model_cpu *cpu)
{
	u64 preserved = has_ctl(cpu, CTL_PRESERVE) ? cpu->registers.status : 0;
	struct x86_state state;

	machine->state(&state);
	cpu->flow = (struct flow){
		.starting = true,
		.context_en = in_context(cpu, &state),
		.cr3 = state.cr3,
	};
	cpu->clock = (struct clock){};
	configure_encoder(cpu);
	if (!trigger_en(cpu))
		return;
	machine->watch(true);
	if (!cpu->encoder.since_psb || (preserved & STATUS_PEND_PSB))
		send_psb(cpu, 0);
	else
		pt_encode_timestamp(&cpu->encoder);
	cpu->registers.status &= ~(preserved & STATUS_PEND_PSB);
	if (preserved & STATUS_PEND_PMI)
		pmu_request_pmi(cpu);
}

void flow_stop(struct model_cpu *cpu)
{
	struct pt_encoder *encoder = &cpu->encoder;
	struct x86_state state;

	if (trigger_en(cpu)) {
		clock_read(cpu);
		pt_encode_flush(encoder);
		if (cpu->flow.packet_en) {
			machine->state(&state);
			pt_encode_fup(encoder, trace_ip(cpu, &state));
			pt_encode_disable(encoder);
		}
	}
	if (has_cap(cpu, CAP_PSB_CYC)) {
		cpu->registers.status &= ~STATUS_BYTE_COUNT;
		cpu->registers.status |= encoder->since_psb << 32 & STATUS_BYTE_COUNT;
	}
	cpu->flow = (struct flow){};
	log_cancel(cpu);
}

/* A branch from traced code to traced code. */
static void send_branch(struct model_cpu *cpu, enum x86_branch_kind kind, u64 next, u64 target,
			enum pt_code_width width)
{
	struct pt_encoder *encoder = &cpu->encoder;

	switch (kind) {
	case X86_CONDITIONAL:
		pt_encode_conditional(encoder, target != next);
		break;
	case X86_CALL:
		if (target != next)
			pt_encode_call(encoder, next);
		break;
	case X86_INDIRECT_CALL:
		pt_encode_call(encoder, next);
		pt_encode_indirect(encoder, target);
		break;
	case X86_INDIRECT_JUMP:
		pt_encode_indirect(encoder, target);
		break;
	case X86_RETURN:
		pt_encode_return(encoder, target);
		break;
	case X86_SYSCALL:
	case X86_FAR:
		if (width != cpu->flow.width)
			pt_encode_width(encoder, width);
		pt_encode_tip(encoder, target);
		break;
	default:
		break;
	}
}

/* TIP.PGD names the target only if that is in context, and a TNT bit would not have done. */
static void send_disable(struct model_cpu *cpu, enum x86_branch_kind kind, u64 target)
{
	struct pt_encoder *encoder = &cpu->encoder;

	if (!cpu->flow.context_en || kind == X86_CONDITIONAL ||
	    (kind == X86_RETURN && pt_return_compressible(encoder, target)))
		pt_encode_disable(encoder);
	else
		pt_encode_disable_to(encoder, target);
}

static bool was_taken(enum x86_branch_kind kind, u64 next, u64 target)
{
	if (kind == X86_CONDITIONAL)
		return target != next;
	return kind != X86_NOT_BRANCH && kind != X86_REPEATED_STRING &&
	       kind != X86_SOFTWARE_INTERRUPT;
}

/* The last instruction has completed, and the CPU stands at @state. */
static void arrive(struct model_cpu *cpu, const struct x86_state *state)
{
	struct pt_encoder *encoder = &cpu->encoder;
	struct flow *flow = &cpu->flow;
	struct instruction last = flow->last;
	u64 next = flow->block + last.offset + last.length, ip = trace_ip(cpu, state);
	enum pt_code_width width = code_width(state);
	bool was_enabled = flow->packet_en, stop = false;

	flow->context_en = in_context(cpu, state);
	/* Running over a range's edge in a straight line goes unnoticed. */
	if (flow->starting || was_taken(last.kind, next, ip)) {
		flow->filter_en = in_range(cpu, RANGE_FILTER, ip, true);
		stop = flow->context_en && in_range(cpu, RANGE_STOP, ip, false);
	}
	flow->packet_en =
		flow->context_en && flow->filter_en && has_ctl(cpu, CTL_BRANCH_EN) && !stop;

	if (flow->packet_en != was_enabled || last.kind == X86_SYSCALL || last.kind == X86_FAR)
		clock_read(cpu);
	else
		clock_block(cpu);

	if ((last.effect == X86_WRITES_CR3 || state->cr3 != flow->cr3) && flow->context_en &&
	    has_ctl(cpu, CTL_OS))
		pt_encode_cr3(encoder, state->cr3);
	if (was_enabled && flow->packet_en)
		send_branch(cpu, last.kind, next, ip, width);
	else if (was_enabled)
		send_disable(cpu, last.kind, ip);
	else if (flow->packet_en)
		pt_encode_enable(encoder, ip, width);

	flow->starting = false;
	flow->width = width;
	flow->cr3 = state->cr3;
	flow->block = ip;
	flow->last = (struct instruction){};

	if (stop) {
		pt_encode_trace_stop(encoder);
		cpu->registers.status |= STATUS_STOPPED;
		log_incident(cpu, INCIDENT_STOPPED, "a branch to %#llx, in a TraceStop range", ip);
	} else if (pt_psb_due(encoder)) {
		clock_read(cpu);
		send_psb(cpu, ip);
	}
	output_drain(cpu);
}

static bool is_last_instruction(const struct model_cpu *cpu, const struct x86_state *state)
{
	return trace_ip(cpu, state) == cpu->flow.block + cpu->flow.last.offset;
}

void flow_block(struct model_cpu *cpu, const struct x86_state *state)
{
	pmu_advance(cpu, 1);
	pmu_count_block(cpu);
	if (!trigger_en(cpu))
		return;
	if (is_last_instruction(cpu, state) && !may_branch_to_itself(cpu->flow.last))
		cpu->flow.last = (struct instruction){};
	arrive(cpu, state);
}

static void send_sleep(struct model_cpu *cpu, u64 ip)
{
	if (!trigger_en(cpu) || !has_ctl(cpu, CTL_PWR_EVT_EN))
		return;
	pt_encode_power_entry(&cpu->encoder, cpu->flow.packet_en);
	if (cpu->flow.packet_en)
		pt_encode_fup(&cpu->encoder, ip);
}

void flow_instruction(struct model_cpu *cpu, struct instruction instruction)
{
	if (instruction.effect == X86_FENCES) {
		output_fence(cpu);
		return;
	}
	if (instruction.effect == X86_HALTS) {
		/* No blocks will run to carry these along. */
		output_fence(cpu);
		pmu_advance(cpu, PMI_SKID_BLOCKS);
		send_sleep(cpu, cpu->flow.block + instruction.offset);
		cpu->clock.asleep = true;
	}
	cpu->flow.last = instruction;
}

void flow_event(struct model_cpu *cpu, bool faulted, const struct x86_state *before,
		const struct x86_state *after)
{
	if (trigger_en(cpu)) {
		if (faulted && is_last_instruction(cpu, before))
			cpu->flow.last = (struct instruction){};
		arrive(cpu, before);
	}
	if (trigger_en(cpu)) {
		clock_read(cpu);
		if (cpu->flow.packet_en)
			pt_encode_fup(&cpu->encoder, trace_ip(cpu, before));
		cpu->flow.last.kind = X86_FAR;
		arrive(cpu, after);
	} else if (after->watched && !has_ctl(cpu, CTL_TRACE_EN)) {
		/* What outlasted the trace is settled, and code can run at full speed again. */
		output_fence(cpu);
		pmu_advance(cpu, PMI_SKID_BLOCKS);
		machine->watch(false);
	}
}

bool flow_ptwrite(struct model_cpu *cpu, u64 value, int bytes)
{
	bool with_fup = has_ctl(cpu, CTL_FUP_ON_PTW);
	struct x86_state state;

	if (!has_cap(cpu, CAP_PTWRITE))
		return false;
	if (!trigger_en(cpu) || !has_ctl(cpu, CTL_PTW_EN) || !cpu->flow.context_en ||
	    !cpu->flow.filter_en)
		return true;
	clock_read(cpu);
	pt_encode_ptwrite(&cpu->encoder, value, bytes, with_fup);
	if (with_fup) {
		machine->state(&state);
		pt_encode_fup(&cpu->encoder, trace_ip(cpu, &state));
	}
	output_drain(cpu);
	return true;
}
