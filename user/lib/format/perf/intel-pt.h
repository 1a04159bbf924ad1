/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's intel_pt events. Their config has its bits where IA32_RTIT_CTL has them. */
#ifndef SPT_LIB_FORMAT_PERF_INTEL_PT_H
#define SPT_LIB_FORMAT_PERF_INTEL_PT_H

#include <linux/perf_event.h>

#include "lib/capture/format.h"

#define INTEL_PT_PMU "intel_pt"

#define INTEL_PT_EXPLICIT  BIT(0) /* without it, branches are traced whatever their bit says */
#define INTEL_PT_CYC	   BIT(1)
#define INTEL_PT_KERNEL	   BIT(2) /* not in a config, nor is the next */
#define INTEL_PT_USER	   BIT(3)
#define INTEL_PT_MTC	   BIT(9)
#define INTEL_PT_TSC	   BIT(10)
#define INTEL_PT_BRANCHES  BIT(13)
#define INTEL_PT_MTC_SHIFT 14

/* For struct pt_settings. */
static inline s64 intel_pt_mtc_freq(u64 control)
{
	return control & INTEL_PT_MTC ? (s64)(control >> INTEL_PT_MTC_SHIFT & 0xf) : -1;
}

/* Fills in the protocol, and the settings that @attr implies. */
void intel_pt_describe(const struct perf_event_attr *attr, struct stream_info *stream);

#endif
