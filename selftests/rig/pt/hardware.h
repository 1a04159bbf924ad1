/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Intel PT's registers and tables. Not shared with the driver, whose mistakes they must expose. */
#ifndef RIG_PT_HARDWARE_H
#define RIG_PT_HARDWARE_H

#include "lib/base/util.h"

#define BITS(high, low)	       ((U64_MAX >> (63 - (high))) & (U64_MAX << (low)))
#define FIELD(mask, value)     (((value) & (mask)) >> __builtin_ctzll(mask))
#define PAGE_BYTES	       (4 * KIB)
#define PHYSICAL_ADDRESS_BITS  40 /* QEMU's */
#define ABOVE_PHYSICAL_ADDRESS BITS(63, PHYSICAL_ADDRESS_BITS)

/* CPUID leaf 0x14, subleaf 0: EBX in the low half, ECX in the high one. */
#define CAP_CR3_FILTER	 BIT(0)
#define CAP_PSB_CYC	 BIT(1)
#define CAP_IP_FILTER	 BIT(2)
#define CAP_MTC		 BIT(3)
#define CAP_PTWRITE	 BIT(4)
#define CAP_POWER_EVENTS BIT(5)
#define CAP_PRESERVATION BIT(6)
#define CAP_TOPA	 BIT(32)
#define CAP_TOPA_MULTI	 BIT(33)
#define CAP_SINGLE_RANGE BIT(34)
#define CAP_LINEAR_IP	 BIT(63)

#define MSR_OUTPUT_BASE 0x560
#define MSR_OUTPUT_MASK 0x561
#define MSR_CTL		0x570
#define MSR_STATUS	0x571
#define MSR_CR3_MATCH	0x572
#define MSR_ADDR0_A	0x580
#define MSR_ADDR3_B	0x587

#define CTL_TRACE_EN	BIT(0)
#define CTL_CYC_EN	BIT(1)
#define CTL_OS		BIT(2)
#define CTL_USER	BIT(3)
#define CTL_PWR_EVT_EN	BIT(4)
#define CTL_FUP_ON_PTW	BIT(5)
#define CTL_CR3_FILTER	BIT(7)
#define CTL_TOPA	BIT(8)
#define CTL_MTC_EN	BIT(9)
#define CTL_TSC_EN	BIT(10)
#define CTL_DIS_RETC	BIT(11)
#define CTL_PTW_EN	BIT(12)
#define CTL_BRANCH_EN	BIT(13)
#define CTL_MTC_FREQ	BITS(17, 14)
#define CTL_CYC_THRESH	BITS(22, 19)
#define CTL_PSB_FREQ	BITS(27, 24)
#define CTL_ADDR_CFG(n) (BITS(35, 32) << 4 * (n))
#define CTL_PRESERVE	BIT(56)

#define MAX_RANGES 4

enum range_use {
	RANGE_OFF,
	RANGE_FILTER,
	RANGE_STOP,
};

#define STATUS_FILTER_EN  BIT(0)
#define STATUS_CONTEXT_EN BIT(1)
#define STATUS_TRIGGER_EN BIT(2)
#define STATUS_ERROR	  BIT(4)
#define STATUS_STOPPED	  BIT(5)
#define STATUS_PEND_PSB	  BIT(6)
#define STATUS_PEND_PMI	  BIT(7)
#define STATUS_BYTE_COUNT BITS(48, 32)

#define OUTPUT_MASK_ONES   BITS(6, 0)
#define OUTPUT_MASK_INDEX  BITS(31, 7)
#define OUTPUT_MASK_OFFSET BITS(63, 32)

#define TOPA_END     BIT(0)
#define TOPA_INT     BIT(2)
#define TOPA_STOP    BIT(4)
#define TOPA_SIZE    BITS(9, 6)
#define TOPA_ADDRESS BITS(PHYSICAL_ADDRESS_BITS - 1, 12)

#endif
