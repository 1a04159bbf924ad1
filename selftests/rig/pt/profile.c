// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Real parts, as CPUID describes them. */
#include <string.h>

#include "model.h"

#define SKYLAKE_CAPS                                                                          \
	(CAP_CR3_FILTER | CAP_PSB_CYC | CAP_IP_FILTER | CAP_MTC | CAP_TOPA | CAP_TOPA_MULTI | \
	 CAP_SINGLE_RANGE)
#define ALDER_LAKE_CAPS (SKYLAKE_CAPS | CAP_PTWRITE | CAP_PRESERVATION)

#define LEAF_1_ECX_PCID		BIT(17)
#define LEAF_7_EBX_PT		BIT(25)
#define LEAF_7_EDX_HYBRID	BIT(15)
#define LEAF_7_EDX_SPEC_CTRL	BIT(26)
#define LEAF_7_EDX_ARCH_CAPS	BIT(29)
#define POWER_EDX_INVARIANT_TSC BIT(8)

#define ARCH_CAP_NO_MELTDOWN   BIT(0)
#define ARCH_CAP_ENHANCED_IBRS BIT(1)

static const struct core_type without_pt;
static const struct core_type broadwell = { .caps = CAP_CR3_FILTER | CAP_TOPA };

/* Capabilities, ranges, then the bitmaps for MTC, CYC and PSB, and the hybrid core type. */
static const struct core_type skylake = { SKYLAKE_CAPS, 2, 0x249, 0x3fff, 0x3f, 0 };
static const struct core_type goldmont = {
	SKYLAKE_CAPS | CAP_LINEAR_IP, 2, 0x249, 0xffff, 0x3f, 0
};
static const struct core_type goldmont_plus = {
	SKYLAKE_CAPS | CAP_LINEAR_IP | CAP_PTWRITE | CAP_POWER_EVENTS, 2, 0x249, 0xffff, 0x3f, 0
};
static const struct core_type p_core = { ALDER_LAKE_CAPS, 2, 0x249, 0x3f, 0x3f, 0x40 };
static const struct core_type e_core = {
	ALDER_LAKE_CAPS | CAP_LINEAR_IP, 2, 0x249, 0x1fff, 0x3f, 0x20
};

static const struct profile profiles[] = {
	{
		.name = "broadwell",
		.signature = 0x306d4,
		.max_leaf = 0x14,
		.has_pcid = true,
		.needs_branch_en = true,
		.cores = { &broadwell, &broadwell },
	},
	{
		.name = "skylake",
		.signature = 0x506e3,
		.max_leaf = 0x16,
		.tsc_per_crystal = 100,
		.has_pcid = true,
		.cores = { &skylake, &skylake },
	},
	{
		.name = "cascade-lake",
		.signature = 0x50657,
		.max_leaf = 0x16,
		.tsc_per_crystal = 100,
		.arch_capabilities = ARCH_CAP_NO_MELTDOWN | ARCH_CAP_ENHANCED_IBRS,
		.has_pcid = true,
		.cores = { &skylake, &skylake },
	},
	{
		.name = "goldmont",
		.signature = 0x506c9,
		.max_leaf = 0x15,
		.tsc_per_crystal = 125,
		.cores = { &goldmont, &goldmont },
	},
	{
		.name = "goldmont-plus",
		.signature = 0x706a1,
		.max_leaf = 0x18,
		.tsc_per_crystal = 125,
		.cores = { &goldmont_plus, &goldmont_plus },
	},
	{
		.name = "hybrid",
		.signature = 0x90672,
		.max_leaf = 0x1a,
		.tsc_per_crystal = 100,
		.has_pcid = true,
		.cores = { &p_core, &e_core },
	},
	{
		.name = "no-pt",
		.signature = 0x506e3,
		.max_leaf = 0x16,
		.tsc_per_crystal = 100,
		.has_pcid = true,
		.cores = { &without_pt, &without_pt },
	},
};

const struct profile *profile_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(profiles); i++)
		if (strcmp(profiles[i].name, name) == 0)
			return &profiles[i];
	return NULL;
}

static struct x86_cpuid trace_leaf(const struct core_type *core, u32 subleaf)
{
	struct x86_cpuid answer = {};

	if (subleaf == 0) {
		answer.eax = core->nr_ranges ? 1 : 0;
		answer.ebx = core->caps;
		answer.ecx = core->caps >> 32;
	} else if (subleaf == 1) {
		answer.eax = core->mtc_freqs << 16 | core->nr_ranges;
		answer.ebx = core->psb_freqs << 16 | core->cyc_thresholds;
	}
	return answer;
}

void profile_cpuid(const struct model_cpu *cpu, u32 leaf, u32 subleaf, struct x86_cpuid *answer)
{
	const struct profile *profile = cpu->profile;

	switch (leaf) {
	case 0:
		answer->eax = profile->max_leaf;
		break;
	case 1:
		answer->eax = profile->signature;
		answer->ecx |= profile->has_pcid ? LEAF_1_ECX_PCID : 0;
		break;
	case 7:
		if (subleaf == 0) {
			answer->ebx |= cpu->core->caps ? LEAF_7_EBX_PT : 0;
			answer->edx |= cpu->core->hybrid_id ? LEAF_7_EDX_HYBRID : 0;
			if (profile->arch_capabilities)
				answer->edx |= LEAF_7_EDX_SPEC_CTRL | LEAF_7_EDX_ARCH_CAPS;
		}
		break;
	case 0xa:
		/*
		 * Version 2 with 48-bit counters: without a PMU, perf takes no trace interrupt.
		 * Linux expects a P-core to have two general counters and a fixed one on top.
		 */
		*answer = (struct x86_cpuid){
			.eax = 7 << 24 | 48 << 16 | (NR_GENERAL_COUNTERS - 2) << 8 | 2,
			.edx = 48 << 5 | (NR_FIXED_COUNTERS - 1),
		};
		break;
	case 0x14:
		*answer = trace_leaf(cpu->core, subleaf);
		break;
	case 0x15:
		/* Given the crystal's rate, Linux would take it for the APIC timer's too. */
		*answer = (struct x86_cpuid){ .eax = 2, .ebx = 2 * profile->tsc_per_crystal };
		break;
	case 0x1a:
		*answer = (struct x86_cpuid){ .eax = (u32)cpu->core->hybrid_id << 24 };
		break;
	case 0x80000007:
		answer->edx |= POWER_EDX_INVARIANT_TSC;
		break;
	}
}
