/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sleeping on words that other processes share. */
#ifndef SPT_RECORD_SOFTWARE_FUTEX_H
#define SPT_RECORD_SOFTWARE_FUTEX_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/util.h"

/* For at most @microseconds, which are less than a second, and only while *@word is 1. */
static inline void futex_nap(_Atomic u32 *word, long microseconds)
{
	syscall(SYS_futex, word, FUTEX_WAIT, 1, &(struct timespec){ 0, microseconds * 1000 });
}

static inline void futex_wake(_Atomic u32 *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* Wakes the thread that has set *@sleeps before its futex_nap(). */
static inline void futex_rouse(_Atomic u32 *sleeps)
{
	if (atomic_exchange(sleeps, 0))
		futex_wake(sleeps);
}

#endif
