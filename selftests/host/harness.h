/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kselftest harness, without the macros that the tools define too. Include it before theirs. */
#ifndef SPT_SELFTESTS_HARNESS_H
#define SPT_SELFTESTS_HARNESS_H

#include <kselftest_harness.h>

#undef ARRAY_SIZE
#undef min
#undef max
#undef __printf

#endif
