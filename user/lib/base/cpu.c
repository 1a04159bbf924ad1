// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

#include "lib/base/cpu.h"

#ifdef __x86_64__
static bool accelerated;

static __attribute__((constructor)) void detect(void)
{
	__builtin_cpu_init();
	/* Before Zen 3, AMD's PEXT is microcode, and slower than doing without. */
	accelerated = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
		      !__builtin_cpu_is("amdfam15h") && !__builtin_cpu_is("amdfam17h") &&
		      !getenv("SPT_PORTABLE");
}
#else
static const bool accelerated;
#endif

bool cpu_is_accelerated(void)
{
	return accelerated;
}
