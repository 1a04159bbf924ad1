// SPDX-License-Identifier: GPL-2.0
/* What CPUID says about Intel PT. */
#include <linux/bitfield.h>
#include <asm/msr.h>
#include <asm/processor.h>
#include <asm/tsc.h>

#include "pt.h"

#define LEAF_PT	       0x14
#define LEAF_TSC_RATIO 0x15

/* Subleaf 0.  The low bits of EBX are the SIMPLE_PT_HAS_* bits of the same number. */
#define EBX_FEATURES	 GENMASK(8, 0)
#define ECX_TOPA	 BIT(0)
#define ECX_TOPA_MULTI	 BIT(1)
#define ECX_SINGLE_RANGE BIT(2)
#define ECX_LINEAR_IP	 BIT(31)

/* Subleaf 1 */
#define EAX_ADDRESS_RANGES GENMASK(2, 0)
#define EAX_MTC_FREQS	   GENMASK(31, 16)
#define EBX_CYC_THRESHOLDS GENMASK(15, 0)
#define EBX_PSB_FREQS	   GENMASK(31, 16)

#define PLATFORM_INFO_NOMINAL_RATIO GENMASK(15, 8)

/* Only Broadwell has single-entry ToPA.  It has one kind of core, so one flag covers all CPUs. */
static bool linked_tables __ro_after_init;

/* Context: any. */
bool pt_has_linked_tables(void)
{
	return linked_tables;
}

int pt_probe(struct simple_pt_refusal *why)
{
	unsigned int eax, ebx, ecx, edx;

	if (!boot_cpu_has(X86_FEATURE_INTEL_PT))
		return spt_refuse(
			why, -ENODEV, "this CPU has no Intel PT%s",
			boot_cpu_has(X86_FEATURE_HYPERVISOR) ? ", or the hypervisor hides it" : "");
	cpuid_count(LEAF_PT, 0, &eax, &ebx, &ecx, &edx);
	if (!(ecx & ECX_TOPA))
		return spt_refuse(why, -ENODEV, "this CPU's Intel PT has no ToPA output");
	linked_tables = ecx & ECX_TOPA_MULTI;
	return 0;
}

static void read_limits(struct simple_pt_caps *caps)
{
	unsigned int eax, ebx, ecx, edx;

	cpuid_count(LEAF_PT, 1, &eax, &ebx, &ecx, &edx);
	if (caps->features & SIMPLE_PT_HAS_IP_FILTER)
		caps->address_ranges = FIELD_GET(EAX_ADDRESS_RANGES, eax);
	if (caps->features & SIMPLE_PT_HAS_MTC)
		caps->mtc_freqs = FIELD_GET(EAX_MTC_FREQS, eax);
	if (caps->features & SIMPLE_PT_HAS_CYC) {
		caps->cyc_thresholds = FIELD_GET(EBX_CYC_THRESHOLDS, ebx);
		caps->psb_freqs = FIELD_GET(EBX_PSB_FREQS, ebx);
	}
}

/* A decoder needs these ratios to turn timing packets into time, and the trace lacks them. */
static void read_clocks(struct simple_pt_caps *caps, const struct cpuinfo_x86 *info)
{
	u64 platform_info;

	caps->clock_hz = tsc_khz * 1000ULL;
	if (info->cpuid_level >= LEAF_TSC_RATIO && cpuid_ebx(LEAF_TSC_RATIO)) {
		caps->tsc_ratio_numerator = cpuid_ebx(LEAF_TSC_RATIO);
		caps->tsc_ratio_denominator = cpuid_eax(LEAF_TSC_RATIO);
	}
	if (!rdmsrq_safe(MSR_PLATFORM_INFO, &platform_info))
		caps->nominal_ratio = FIELD_GET(PLATFORM_INFO_NOMINAL_RATIO, platform_info);
}

static u64 config_flags_for(u64 features)
{
	u64 flags = SIMPLE_PT_USER | SIMPLE_PT_KERNEL | SIMPLE_PT_TIMESTAMPS |
		    SIMPLE_PT_NO_RET_COMPRESSION | SIMPLE_PT_STREAM;

	/* Broadwell faults without BranchEn: erratum BDM106. */
	if (linked_tables)
		flags |= SIMPLE_PT_NO_BRANCHES;
	if (features & SIMPLE_PT_HAS_PTWRITE)
		flags |= SIMPLE_PT_PTWRITE | SIMPLE_PT_PTWRITE_ADDRESS;
	if (features & SIMPLE_PT_HAS_POWER_EVENTS)
		flags |= SIMPLE_PT_POWER_EVENTS;
	if (features & SIMPLE_PT_HAS_SINGLE_RANGE)
		flags |= SIMPLE_PT_SINGLE_RANGE;
	return flags;
}

int pt_read_caps(struct simple_pt_caps *caps)
{
	struct cpuinfo_x86 *info = &cpu_data(smp_processor_id());
	unsigned int last_subleaf, ebx, ecx, edx;

	if (!cpu_has(info, X86_FEATURE_INTEL_PT))
		return -ENODEV;
	cpuid_count(LEAF_PT, 0, &last_subleaf, &ebx, &ecx, &edx);
	if (!(ecx & ECX_TOPA))
		return -ENODEV;

	caps->protocol = SIMPLE_PT_PROTOCOL_INTEL_PT;
	caps->features = (ebx & EBX_FEATURES) |
			 (ecx & ECX_SINGLE_RANGE ? SIMPLE_PT_HAS_SINGLE_RANGE : 0) |
			 (ecx & ECX_LINEAR_IP ? SIMPLE_PT_HAS_LINEAR_IP : 0);
	caps->config_flags = config_flags_for(caps->features);
	caps->max_buffer_size = PT_TOPA_ENTRIES * SPT_MAX_REGION_SIZE;
	/* A single-entry part stops at the end of each region, so small ones would lose trace. */
	caps->max_regions =
		pt_has_linked_tables() ? caps->max_buffer_size / PAGE_SIZE : PT_TOPA_ENTRIES;
	caps->family = info->x86;
	caps->model = info->x86_model;
	caps->stepping = info->x86_stepping;
	if (last_subleaf >= 1)
		read_limits(caps);
	read_clocks(caps, info);
	return 0;
}
