// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/alloc.h"
#include "record/host/processor.h"

#define USE_NO_HARDWARE "user programs can be traced without it"

#ifdef __x86_64__

#include <cpuid.h>
#include <sched.h>
#include <string.h>

#include "lib/base/text.h"

#define LEAF_SIGNATURE 1
#define LEAF_FEATURES  7
#define LEAF_PT	       0x14
#define LEAF_TSC_RATIO 0x15
#define LEAF_BRAND     0x80000002

#define SIGNATURE_ECX_HYPERVISOR BIT(31)
#define FEATURES_EBX_PT		 BIT(25)

/* All zeroes if the processor has no such leaf. */
static struct cpuid_leaf read_leaf(u32 number, u32 subleaf)
{
	struct cpuid_leaf leaf = {};

	__get_cpuid_count(number, subleaf, &leaf.eax, &leaf.ebx, &leaf.ecx, &leaf.edx);
	return leaf;
}

static struct pt_leaves read_pt_leaves(void)
{
	struct pt_leaves pt = { read_leaf(LEAF_PT, 0), {}, read_leaf(LEAF_TSC_RATIO, 0) };

	if (pt.features.eax)
		pt.limits = read_leaf(LEAF_PT, 1);
	return pt;
}

bool processor_read_pt(struct pt_leaves *pt)
{
	*pt = read_pt_leaves();
	return read_leaf(LEAF_FEATURES, 0).ebx & FEATURES_EBX_PT;
}

struct processor_model processor_model(void)
{
	u32 signature = read_leaf(LEAF_SIGNATURE, 0).eax;
	u32 family = signature >> 8 & 0xf, model = signature >> 4 & 0xf;

	if (family == 0xf)
		family += signature >> 20 & 0xff;
	if (family >= 6)
		model |= signature >> 12 & 0xf0;
	return (struct processor_model){ family, model, signature & 0xf };
}

static void describe_model(FILE *out)
{
	struct cpuid_leaf brand[4] = { read_leaf(LEAF_BRAND, 0), read_leaf(LEAF_BRAND + 1, 0),
				       read_leaf(LEAF_BRAND + 2, 0) };
	struct processor_model model = processor_model();

	fprintf(out, "processor: %s, family/model/stepping %u/%u/%u\n",
		make_printable(trim((char *)brand)), model.family, model.model, model.stepping);
}

/* Lists the set bits by name, or by number if there are no @names. */
static void describe_bits(FILE *out, const char *title, u32 bits, const char *const names[32])
{
	fprintf(out, "    %s:%s", title, bits ? "" : " none");
	for (int bit = 0; bit < 32; bit++) {
		if (!(bits & BIT(bit)))
			continue;
		if (names && names[bit])
			fprintf(out, " %s", names[bit]);
		else
			fprintf(out, " %s%d", names ? "bit-" : "", bit);
	}
	fputc('\n', out);
}

static void describe_pt(FILE *out, const struct pt_leaves *pt, int first_cpu)
{
	static const char *const features[32] = {
		"cr3-filter",	    "cyc",	   "ip-filter",	  "mtc", "ptwrite", "power-events",
		"psb-pmi-preserve", "event-trace", "tnt-disable",
	};
	static const char *const outputs[32] = {
		"topa", "multi-entry-topa", "single-range", "fabric", [31] = "linear-ip",
	};

	fprintf(out, "  from CPU %d on\n", first_cpu);
	describe_bits(out, "features", pt->features.ebx, features);
	describe_bits(out, "output", pt->features.ecx, outputs);
	fprintf(out, "    address ranges: %u\n", pt->limits.eax & 7);
	describe_bits(out, "MTC frequencies", pt->limits.eax >> 16, NULL);
	describe_bits(out, "CYC thresholds", pt->limits.ebx & 0xffff, NULL);
	describe_bits(out, "PSB frequencies", pt->limits.ebx >> 16, NULL);
	if (pt->tsc_ratio.ebx)
		fprintf(out, "    TSC ratio: %u/%u\n", pt->tsc_ratio.ebx, pt->tsc_ratio.eax);
}

/* The kinds of core in a hybrid processor differ, so each CPU is asked. */
static void describe_each_cpu(FILE *out)
{
	struct pt_leaves previous = {};
	cpu_set_t allowed, one;

	CPU_ZERO(&allowed);
	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		struct pt_leaves pt;

		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (!CPU_ISSET(cpu, &allowed) || sched_setaffinity(0, sizeof(one), &one))
			continue;
		pt = read_pt_leaves();
		if (memcmp(&pt, &previous, sizeof(pt)) != 0)
			describe_pt(out, &pt, cpu);
		previous = pt;
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

/* NULL if it has. */
static const char *why_no_pt(void)
{
	if (read_leaf(LEAF_FEATURES, 0).ebx & FEATURES_EBX_PT)
		return NULL;
	if (read_leaf(0, 0).ebx != signature_INTEL_ebx)
		return "only Intel's processors have it";
	if (read_leaf(LEAF_SIGNATURE, 0).ecx & SIGNATURE_ECX_HYPERVISOR)
		return "the hypervisor hides it, so trace on the host";
	return "it came with Broadwell and Goldmont";
}

char *processor_blocker(void)
{
	return why_no_pt() ?
		       xasprintf("this CPU has no Intel PT (%s); " USE_NO_HARDWARE, why_no_pt()) :
		       NULL;
}

void processor_describe(FILE *out)
{
	describe_model(out);
	if (why_no_pt()) {
		fprintf(out, "trace hardware: none; no Intel PT: %s\n", why_no_pt());
		return;
	}
	fputs("trace hardware: Intel PT\n", out);
	describe_each_cpu(out);
}

#else

bool processor_read_pt(struct pt_leaves *pt)
{
	return false;
}

struct processor_model processor_model(void)
{
	return (struct processor_model){};
}

char *processor_blocker(void)
{
	if (topology_count_components())
		return NULL;
	return xstrdup("this machine has no trace hardware that spt drives; " USE_NO_HARDWARE);
}

void processor_describe(FILE *out)
{
#ifdef __riscv
	topology_describe(out);
#else
	fputs("trace hardware: none that spt drives on this architecture\n", out);
#endif
}

#endif
