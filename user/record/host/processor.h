/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_HOST_PROCESSOR_H
#define SPT_RECORD_HOST_PROCESSOR_H

#include <stdio.h>

#include "lib/base/util.h"

struct cpuid_leaf {
	u32 eax, ebx, ecx, edx;
};

/* In features.ebx */
#define PT_HAS_CR3_FILTER   BIT(0)
#define PT_HAS_CYC	    BIT(1)
#define PT_HAS_IP_FILTER    BIT(2)
#define PT_HAS_MTC	    BIT(3)
#define PT_HAS_PTWRITE	    BIT(4)
#define PT_HAS_POWER_EVENTS BIT(5)

struct pt_leaves {
	struct cpuid_leaf features, limits, tsc_ratio;
};

struct processor_model {
	u32 family, model, stepping;
};

/* Both ask the CPU that the caller runs on. The first fails if that has no Intel PT. */
bool processor_read_pt(struct pt_leaves *pt);
struct processor_model processor_model(void);

/* NULL if the machine has trace hardware that spt drives; else why not, to be freed. */
char *processor_blocker(void);
/* What the processor itself says of its trace hardware, with or without the module. */
void processor_describe(FILE *out);

/* In topology.c. The number of trace components in the device tree, as on RISC-V. */
size_t topology_count_components(void);
/* Prints each component and where its output goes, if the module can tell. */
void topology_describe(FILE *out);

#endif
