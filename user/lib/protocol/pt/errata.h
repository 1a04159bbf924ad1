/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_ERRATA_H
#define SPT_LIB_PROTOCOL_PT_ERRATA_H

#include "lib/capture/format.h"

/* By Intel's names for them. */
enum pt_erratum {
	PT_BDM64 = BIT(0),  /* the branch just before a TSX abort may have a wrong target */
	PT_BDM70 = BIT(1),  /* a PSB+ ahead of TIP.PGE may claim that tracing is already on */
	PT_SKD007 = BIT(2), /* OVF may cut a CYC short */
	PT_SKD010 = BIT(3), /* the FUP after OVF may be dropped */
	PT_SKD022 = BIT(4), /* a VM entry that ends tracing may send a FUP */
	PT_SKL014 = BIT(5), /* a direct branch out of a filter may send TIP.PGD with no target */
	PT_APL11 = BIT(6),  /* TIP.PGD may follow OVF */
	PT_APL12 = BIT(7),  /* a FUP may follow OVF although tracing is off */
	PT_SKZ84 = BIT(8),  /* in a guest, TMA may be corrupt and one byte too long */
};

u32 pt_errata(const struct pt_settings *stream);

#endif
