/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The hot loops are compiled twice: for any processor, and for those with AVX2 and a quick PEXT.
 * Both give the same results. SPT_PORTABLE=1 in the environment picks the first.
 */
#ifndef SPT_LIB_BASE_CPU_H
#define SPT_LIB_BASE_CPU_H

#include "lib/base/util.h"

#ifdef __x86_64__
#define __accelerated __attribute__((target("avx2,bmi,bmi2,lzcnt,movbe,popcnt")))
#else
#define __accelerated
#endif

bool cpu_is_accelerated(void);

#endif
