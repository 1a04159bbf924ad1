// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The trace MSRs. Each check returns why the access raises #GP, or NULL. */
#include "model.h"

#define STATUS_ENABLES (STATUS_FILTER_EN | STATUS_CONTEXT_EN | STATUS_TRIGGER_EN)

static bool is_trace_msr(u32 msr)
{
	return msr == MSR_OUTPUT_BASE || msr == MSR_OUTPUT_MASK ||
	       (msr >= MSR_CTL && msr <= MSR_CR3_MATCH) ||
	       (msr >= MSR_ADDR0_A && msr <= MSR_ADDR3_B);
}

/* NULL if this CPU lacks the register. */
static u64 *find_register(struct model_cpu *cpu, u32 msr)
{
	struct registers *registers = &cpu->registers;
	bool has_output = has_cap(cpu, CAP_TOPA | CAP_SINGLE_RANGE);

	if (!cpu->core->caps)
		return NULL;
	switch (msr) {
	case MSR_CTL:
		return &registers->ctl;
	case MSR_STATUS:
		return &registers->status;
	case MSR_OUTPUT_BASE:
		return has_output ? &registers->output_base : NULL;
	case MSR_OUTPUT_MASK:
		return has_output ? &registers->output_mask : NULL;
	case MSR_CR3_MATCH:
		return has_cap(cpu, CAP_CR3_FILTER) ? &registers->cr3_match : NULL;
	default:
		msr -= MSR_ADDR0_A;
		return msr / 2 < cpu->core->nr_ranges ? &registers->address[msr] : NULL;
	}
}

static u64 writable_ctl_bits(const struct model_cpu *cpu)
{
	static const struct {
		u64 cap;
		u64 bits;
	} features[] = {
		{ CAP_CR3_FILTER, CTL_CR3_FILTER },
		{ CAP_PSB_CYC, CTL_CYC_EN | CTL_CYC_THRESH | CTL_PSB_FREQ },
		{ CAP_MTC, CTL_MTC_EN | CTL_MTC_FREQ },
		{ CAP_PTWRITE, CTL_PTW_EN | CTL_FUP_ON_PTW },
		{ CAP_POWER_EVENTS, CTL_PWR_EVT_EN },
		{ CAP_PRESERVATION, CTL_PRESERVE },
		{ CAP_TOPA, CTL_TOPA },
	};
	u64 bits = CTL_TRACE_EN | CTL_OS | CTL_USER | CTL_TSC_EN | CTL_DIS_RETC | CTL_BRANCH_EN;

	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (has_cap(cpu, features[i].cap))
			bits |= features[i].bits;
	for (int range = 0; range < cpu->core->nr_ranges; range++)
		bits |= CTL_ADDR_CFG(range);
	return bits;
}

static bool outside_bitmap(u64 value, u16 bitmap)
{
	return value && !(bitmap & BIT(value));
}

static const char *check_ctl(const struct model_cpu *cpu, u64 value)
{
	const struct core_type *core = cpu->core;

	if (value & ~writable_ctl_bits(cpu))
		return "a reserved bit, or a feature that this CPU lacks";
	for (int range = 0; range < core->nr_ranges; range++)
		if (FIELD(CTL_ADDR_CFG(range), value) > RANGE_STOP)
			return "ADDRn_CFG above 2";
	if (outside_bitmap(FIELD(CTL_MTC_FREQ, value), core->mtc_freqs))
		return "an unsupported MTCFreq";
	if (outside_bitmap(FIELD(CTL_CYC_THRESH, value), core->cyc_thresholds))
		return "an unsupported CycThresh";
	if (outside_bitmap(FIELD(CTL_PSB_FREQ, value), core->psb_freqs))
		return "an unsupported PSBFreq";
	if (!(value & CTL_TRACE_EN))
		return NULL;
	if (has_ctl(cpu, CTL_TRACE_EN) && value != cpu->registers.ctl)
		return "a change that leaves TraceEn set";
	if (!(value & CTL_TOPA) && !has_cap(cpu, CAP_SINGLE_RANGE))
		return "single-range output, which this CPU lacks";
	if (!(value & CTL_BRANCH_EN) && cpu->profile->needs_branch_en)
		return "tracing without BranchEn (erratum BDM106)";
	return NULL;
}

static u64 writable_status_bits(const struct model_cpu *cpu)
{
	return STATUS_ENABLES | STATUS_ERROR | STATUS_STOPPED |
	       (has_cap(cpu, CAP_PSB_CYC) ? STATUS_BYTE_COUNT : 0) |
	       (has_cap(cpu, CAP_PRESERVATION) ? STATUS_PEND_PSB | STATUS_PEND_PMI : 0);
}

static const char *check_write(const struct model_cpu *cpu, u32 msr, u64 value)
{
	u64 reserved = 0;

	if (msr == MSR_CTL)
		return check_ctl(cpu, value);
	if (has_ctl(cpu, CTL_TRACE_EN))
		return "TraceEn is set";
	if (msr >= MSR_ADDR0_A && (u64)((s64)(value << 16) >> 16) != value)
		return "a non-canonical address";
	if (msr == MSR_STATUS)
		reserved = ~writable_status_bits(cpu);
	else if (msr == MSR_OUTPUT_BASE)
		reserved = BITS(6, 0) | ABOVE_PHYSICAL_ADDRESS;
	else if (msr == MSR_CR3_MATCH)
		reserved = BITS(4, 0);
	return value & reserved ? "a reserved bit" : NULL;
}

static void write_ctl(struct model_cpu *cpu, u64 value)
{
	bool was_enabled = has_ctl(cpu, CTL_TRACE_EN);

	if (was_enabled && !(value & CTL_TRACE_EN)) {
		flow_stop(cpu);
		output_stop(cpu);
	}
	cpu->registers.ctl = value;
	if (!was_enabled && (value & CTL_TRACE_EN)) {
		output_start(cpu);
		flow_start(cpu);
	}
}

enum x86_access registers_write(struct model_cpu *cpu, u32 msr, u64 value)
{
	const char *fault;
	u64 *target;

	if (!is_trace_msr(msr))
		return pmu_write(cpu, msr, value);
	target = find_register(cpu, msr);
	fault = target ? check_write(cpu, msr, value) : "this CPU lacks the register";
	if (fault) {
		log_incident(cpu, INCIDENT_GP, "write of %#llx to MSR %#x: %s", value, msr, fault);
		return X86_ACCESS_FAULT;
	}
	if (msr == MSR_CTL)
		write_ctl(cpu, value);
	else if (msr == MSR_STATUS)
		*target = value & ~STATUS_ENABLES;
	else if (msr == MSR_OUTPUT_MASK)
		*target = value | OUTPUT_MASK_ONES;
	else
		*target = value;
	return X86_ACCESS_DONE;
}

enum x86_access registers_read(struct model_cpu *cpu, u32 msr, u64 *value)
{
	const u64 *source;

	if (!is_trace_msr(msr))
		return pmu_read(cpu, msr, value);
	source = find_register(cpu, msr);
	if (!source) {
		log_incident(cpu, INCIDENT_GP, "read of MSR %#x: this CPU lacks the register", msr);
		return X86_ACCESS_FAULT;
	}
	*value = *source;
	if (msr == MSR_STATUS && trigger_en(cpu)) {
		*value |= STATUS_TRIGGER_EN;
		*value |= cpu->flow.context_en ? STATUS_CONTEXT_EN : 0;
		*value |= cpu->flow.filter_en && has_cap(cpu, CAP_IP_FILTER) ? STATUS_FILTER_EN : 0;
	}
	return X86_ACCESS_DONE;
}

/* Whatever the CPU held back is lost. After INIT the pointers are as stale as they were. */
void registers_reset(struct model_cpu *cpu, bool cold)
{
	if (has_ctl(cpu, CTL_TRACE_EN))
		log_incident(cpu, INCIDENT_ABANDONED, "%s while tracing", cold ? "reset" : "INIT");
	cpu->registers.ctl &= ~CTL_TRACE_EN;
	if (cold || !has_cap(cpu, CAP_IP_FILTER))
		cpu->registers = (struct registers){ .output_mask = OUTPUT_MASK_ONES };
	cpu->flow = (struct flow){};
	cpu->pmu = (struct pmu){};
	cpu->output.nr_posted = 0;
	log_cancel(cpu);
}
