/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The labels of runtime.S. */
#ifndef SPT_RECORD_SOFTWARE_RUNTIME_H
#define SPT_RECORD_SOFTWARE_RUNTIME_H

#include "record/software/layout.h"

extern const u8 runtime_start[], runtime_end[], runtime_policies[];
extern const u8 runtime_stamp[], runtime_resume[], runtime_no_landing[], runtime_no_code[];
extern const u8 runtime_ask_again[], runtime_unfit_flags[];
extern const u8 runtime_syscall[], runtime_syscall_allowed[];
extern const struct spot runtime_spots[], runtime_spots_end[];

/* Where @label is in each cache. */
static inline u32 runtime_offset(const u8 *label)
{
	return (size_t)label - (size_t)runtime_start;
}

#endif
