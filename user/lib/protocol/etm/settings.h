/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What must be known of an ETMv4 or ETE stream: in memory, in a manifest, and as options. */
#ifndef SPT_LIB_PROTOCOL_ETM_SETTINGS_H
#define SPT_LIB_PROTOCOL_ETM_SETTINGS_H

#include "lib/base/util.h"

/* The trace unit's registers. */
struct etm_settings {
	u64 trcconfigr;
	u64 trcidr0;
	u64 trcidr2;
	u64 trcidr8; /* how many elements it may trace speculatively */
	u64 trcdevarch;
};

#define TRCCONFIGR_CONTEXT_ID	   BIT(6)
#define TRCCONFIGR_VMID		   BIT(7)
#define TRCCONFIGR_RETURN_STACK	   BIT(12)
#define TRCCONFIGR_VMID_IS_CONTEXT BIT(15) /* of a kernel at EL2 */

#define TRCDEVARCH_ETE 0x47705a13

/* clang-format off */
#define ETM_FIELDS(MAY) \
	MAY(etm, trcconfigr, HEX), MAY(etm, trcidr0, HEX), MAY(etm, trcidr2, HEX), \
	MAY(etm, trcidr8, HEX), MAY(etm, trcdevarch, HEX)

#define ETM_OPTIONS(OPTION) \
	OPTION("trace-id", required_argument), OPTION("trcconfigr", required_argument), \
	OPTION("trcidr0", required_argument), OPTION("trcidr2", required_argument), \
	OPTION("trcidr8", required_argument), OPTION("trcdevarch", required_argument), \
	OPTION("return-stack", optional_argument)

#define ETM_HELP \
	"  --trace-id ID        only this source of a stream in frames, in hex\n" \
	"  --trcconfigr VALUE   that register of the trace unit, in hex; likewise\n" \
	"                       --trcidr0, --trcidr2, --trcidr8 and --trcdevarch\n" \
	"  --return-stack       it may leave out returns (on for a raw stream)\n"
/* clang-format on */

#endif
