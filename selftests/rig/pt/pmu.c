// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Just enough of a PMU for Linux to accept it, and so to handle trace interrupts. */
#include "model.h"

#define MSR_GENERAL_COUNTER 0xc1
#define MSR_PLATFORM_INFO   0xce
#define MSR_EVENT_SELECTOR  0x186
#define MSR_FIXED_COUNTER   0x309
#define MSR_FIXED_CONTROL   0x38d
#define MSR_GLOBAL_STATUS   0x38e
#define MSR_GLOBAL_CONTROL  0x38f
#define MSR_GLOBAL_ACK	    0x390

/* Fixed counter 1 counts cycles. This is its bit in the global registers, and its PMI enable. */
#define CYCLE_COUNTER		 1
#define GLOBAL_CYCLES		 BIT(32 + CYCLE_COUNTER)
#define FIXED_CONTROL_CYCLES_PMI BIT(4 * CYCLE_COUNTER + 3)

#define COUNTER_BITS	   BITS(47, 0)
#define GLOBAL_STATUS_TOPA BIT(55)
#define RDPMC_FIXED	   BIT(30)

static u64 *find_register(struct pmu *pmu, u32 msr)
{
	switch (msr) {
	case MSR_GENERAL_COUNTER ... MSR_GENERAL_COUNTER + NR_GENERAL_COUNTERS - 1:
		return &pmu->general[msr - MSR_GENERAL_COUNTER];
	case MSR_EVENT_SELECTOR ... MSR_EVENT_SELECTOR + NR_GENERAL_COUNTERS - 1:
		return &pmu->selectors[msr - MSR_EVENT_SELECTOR];
	case MSR_FIXED_COUNTER ... MSR_FIXED_COUNTER + NR_FIXED_COUNTERS - 1:
		return &pmu->fixed[msr - MSR_FIXED_COUNTER];
	case MSR_FIXED_CONTROL:
		return &pmu->fixed_control;
	case MSR_GLOBAL_CONTROL:
		return &pmu->global_control;
	default:
		return NULL;
	}
}

enum x86_access pmu_read(struct model_cpu *cpu, u32 msr, u64 *value)
{
	const u64 *source = find_register(&cpu->pmu, msr);

	if (source)
		*value = *source;
	else if (msr == MSR_GLOBAL_STATUS)
		*value = cpu->pmu.global_status;
	else if (msr == MSR_PLATFORM_INFO)
		*value = CORE_RATIO << 8;
	else
		return X86_ACCESS_UNCLAIMED;
	return X86_ACCESS_DONE;
}

enum x86_access pmu_write(struct model_cpu *cpu, u32 msr, u64 value)
{
	u64 *target = find_register(&cpu->pmu, msr);

	if (target)
		*target = value;
	else if (msr == MSR_GLOBAL_ACK)
		cpu->pmu.global_status &= ~value;
	else
		return msr == MSR_GLOBAL_STATUS ? X86_ACCESS_FAULT : X86_ACCESS_UNCLAIMED;
	return X86_ACCESS_DONE;
}

bool pmu_read_counter(struct model_cpu *cpu, u32 counter, u64 *value)
{
	bool fixed = counter & RDPMC_FIXED;

	counter &= ~RDPMC_FIXED;
	if (counter >= (fixed ? NR_FIXED_COUNTERS : NR_GENERAL_COUNTERS))
		return false;
	*value = (fixed ? cpu->pmu.fixed : cpu->pmu.general)[counter] & COUNTER_BITS;
	return true;
}

/* For each block that runs while tracing is on. */
void pmu_count_block(struct model_cpu *cpu)
{
	struct pmu *pmu = &cpu->pmu;
	u64 *counter = &pmu->fixed[CYCLE_COUNTER];

	if (!cpu->cycles_per_block || !(pmu->global_control & GLOBAL_CYCLES) ||
	    !(pmu->fixed_control & FIXED_CONTROL_CYCLES_PMI))
		return;
	*counter = (*counter + cpu->cycles_per_block) & COUNTER_BITS;
	if (*counter >= cpu->cycles_per_block)
		return;
	pmu->global_status |= GLOBAL_CYCLES;
	log_incident(cpu, INCIDENT_OVERFLOW, "of the cycle counter");
	machine->raise_pmi();
}

/* A request made during another's skid merges with it. */
void pmu_request_pmi(struct model_cpu *cpu)
{
	if (!cpu->pmu.skid)
		cpu->pmu.skid = PMI_SKID_BLOCKS;
}

void pmu_advance(struct model_cpu *cpu, u32 blocks)
{
	struct pmu *pmu = &cpu->pmu;

	if (!pmu->skid)
		return;
	pmu->skid -= min(blocks, pmu->skid);
	if (pmu->skid)
		return;
	pmu->global_status |= GLOBAL_STATUS_TOPA;
	log_incident(cpu, INCIDENT_PMI, "raised");
	machine->raise_pmi();
}
