/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_SOFTWARE_SYSCALL_NAMES_H
#define SPT_RECORD_SOFTWARE_SYSCALL_NAMES_H

#include "lib/base/util.h"

/* The kernel's own results for a call that a signal has interrupted. No program sees them. */
#define ERESTARTSYS	      512
#define ERESTARTNOINTR	      513
#define ERESTARTNOHAND	      514
#define ERESTART_RESTARTBLOCK 516

#define MAX_CALL_TEXT_SIZE 96

static inline bool is_restart_code(s64 result)
{
	return (result <= -ERESTARTSYS && result >= -ERESTARTNOHAND) ||
	       result == -ERESTART_RESTARTBLOCK;
}

/* Such as "read = 832" or "openat = -1 ENOENT", escaped as in a record. Returns the text's end. */
char *put_call_text(char *at, u32 number, s64 result);

#endif
