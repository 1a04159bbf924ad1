/* SPDX-License-Identifier: GPL-2.0 */
/* The RISC-V Trace Control Interface 1.0.  Every register is 32 bits wide. */
#ifndef SPT_RISCV_REGISTERS_H
#define SPT_RISCV_REGISTERS_H

#include <linux/bits.h>

/* All components */
#define TR_CONTROL	  0x000
#define TR_CONTROL_ACTIVE BIT(0)
#define TR_CONTROL_ENABLE BIT(1)
#define TR_CONTROL_EMPTY  BIT(3)

#define TR_IMPL	      0x004
#define TR_IMPL_MAJOR GENMASK(3, 0)
#define TR_IMPL_MINOR GENMASK(7, 4)
#define TR_IMPL_TYPE  GENMASK(11, 8)

/* The encoder */
#define TE_CONTROL_TRACING     BIT(2)
#define TE_CONTROL_MODE	       GENMASK(6, 4)
#define TE_CONTROL_CONTEXT     BIT(9)
#define TE_CONTROL_TRIGGERS    BIT(11)
#define TE_CONTROL_STALL       BIT(13)
#define TE_CONTROL_INHIBIT_SRC BIT(15)
#define TE_CONTROL_SYNC_MODE   GENMASK(17, 16)
#define TE_CONTROL_SYNC_MAX    GENMASK(23, 20)
#define TE_CONTROL_FORMAT      GENMASK(26, 24)

#define TE_MODE_BRANCHES  3
#define TE_MODE_HISTORY	  6
#define TE_SYNC_MESSAGES  1
#define TE_SYNC_CYCLES	  2
#define TE_SYNC_HALFWORDS 3
#define TE_FORMAT_N_TRACE 1

#define TE_FEATURES		     0x008
#define TE_FEATURES_FULL_ADDRESSES   BIT(0)
#define TE_FEATURES_NO_TRAP_ADDRESS  BIT(1)
#define TE_FEATURES_SEQUENTIAL_JUMP  BIT(2)
#define TE_FEATURES_IMPLICIT_RETURN  BIT(3)
#define TE_FEATURES_PREDICTION	     BIT(4)
#define TE_FEATURES_TARGET_CACHE     BIT(5)
#define TE_FEATURES_RETURN_MODE	     GENMASK(7, 6) /* all ones compares whole addresses */
#define TE_FEATURES_REPEATED_HISTORY BIT(8)
#define TE_FEATURES_ALL_JUMPS	     BIT(9)
#define TE_FEATURES_EXTEND_ADDRESS   BIT(10)
#define TE_FEATURES_SRC_ID	     GENMASK(27, 16)
#define TE_FEATURES_SRC_BITS	     GENMASK(31, 28)

#define TE_FILTERS	   0x00c
#define TE_DATA_CONTROL	   0x010
#define TE_DATA_TRACING	   BIT(1)
#define TE_DEBUG_TRIGGERS  0x050
#define TE_INPUT_TRIGGERS  0x054
#define TE_OUTPUT_TRIGGERS 0x058

#define TE_FILTER0_CONTROL	  0x400
#define TE_FILTER_ENABLE	  BIT(0)
#define TE_FILTER_MATCH_PRIVILEGE BIT(1)

#define TE_FILTER0_MATCH    0x404
#define TE_MATCH_USER	    BIT(0)
#define TE_MATCH_SUPERVISOR BIT(1)
#define TE_MATCH_MACHINE    BIT(3)

/* The timestamp unit of an encoder or a funnel */
#define TS_CONTROL	  0x040
#define TS_CONTROL_ACTIVE BIT(0)
#define TS_CONTROL_COUNT  BIT(1)
#define TS_CONTROL_MODE	  GENMASK(6, 4)
#define TS_CONTROL_ENABLE BIT(15)
#define TS_CONTROL_WIDTH  GENMASK(29, 24)
#define TS_COUNTER_LOW	  0x048
#define TS_COUNTER_HIGH	  0x04c

#define TS_MODE_EXTERNAL 1
#define TS_MODE_SYSTEM	 2
#define TS_MODE_SHARED	 4

/* The funnel */
#define FUNNEL_DISABLED_INPUTS 0x008
#define FUNNEL_ALL_INPUTS      GENMASK(15, 0)

/* The RAM sink */
#define RAM_CONTROL_SYSTEM_MEMORY BIT(4)
#define RAM_CONTROL_STOP_ON_WRAP  BIT(8)
#define RAM_CONTROL_FORMAT	  GENMASK(10, 9)
#define RAM_CONTROL_ASYNC	  GENMASK(14, 12)

#define RAM_IMPL_HAS_SRAM	   BIT(12)
#define RAM_IMPL_HAS_SYSTEM_MEMORY BIT(13)

/* Each of these four has its upper half in the next register. */
#define RAM_START	  0x010
#define RAM_LIMIT	  0x018 /* the address of the last word */
#define RAM_WRITE_POINTER 0x020
#define RAM_READ_POINTER  0x028
#define RAM_DATA	  0x040

#define RAM_WRITE_POINTER_WRAPPED BIT(0)
#define RAM_MAX_WORD_SIZE	  256

/* Of the debug specification; an encoder reports its value. */
#define CSR_TRACE_SCONTEXT 0x5a8

#endif
