/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What must be known of an Intel PT stream: in memory, in a manifest, and as options. */
#ifndef SPT_LIB_PROTOCOL_PT_SETTINGS_H
#define SPT_LIB_PROTOCOL_PT_SETTINGS_H

#include "lib/base/util.h"

struct pt_settings {
	u64 family;
	u64 model;
	u64 stepping;
	s64 mtc_freq;	   /* the hardware value; -1 without MTC */
	u64 tsc_ratio_ebx; /* CPUID leaf 0x15 */
	u64 tsc_ratio_eax;
	u64 nom_freq; /* the non-turbo ratio, in units of 100 MHz */
	u64 in_order; /* 1 if the encoder never defers a TIP */
};

/* clang-format off */
#define PT_UNKNOWN_SETTINGS .pt.mtc_freq = -1

#define PT_FIELDS(MAY, NEED) \
	MAY(pt, family, DECIMAL), MAY(pt, model, DECIMAL), MAY(pt, stepping, DECIMAL), \
	NEED(pt, mtc_freq, SIGNED), MAY(pt, tsc_ratio_ebx, DECIMAL), \
	MAY(pt, tsc_ratio_eax, DECIMAL), MAY(pt, nom_freq, DECIMAL), MAY(pt, in_order, DECIMAL)

#define PT_OPTIONS(OPTION) \
	OPTION("cpu-model", required_argument), OPTION("mtc-freq", required_argument), \
	OPTION("tsc-ratio", required_argument), OPTION("nom-freq", required_argument)

#define PT_HELP \
	"  --cpu-model F/M/S    family, model and stepping, for errata\n" \
	"  --mtc-freq N         the MTCFreq that was traced with\n" \
	"  --tsc-ratio EBX/EAX  the TSC to crystal ratio, from CPUID leaf 0x15\n" \
	"  --nom-freq N         the nominal frequency, in units of 100 MHz\n"
/* clang-format on */

/* Takes one of PT_OPTIONS. Returns NULL, or what the value should have been. */
const char *pt_settings_apply(struct pt_settings *settings, const char *name, const char *value);

#endif
