// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/syscall.h>

#include "lib/base/put.h"
#include "record/software/layout.h"
#include "record/software/syscall-names.h"

#define SPACE	  "%20"
#define MAX_ERRNO 4095

/* software.mk makes this from the kernel's headers. */
extern const char *const syscall_names[NR_POLICIES];

char *put_call_text(char *at, u32 number, s64 result)
{
	if (number < NR_POLICIES && syscall_names[number])
		at = put_text(at, syscall_names[number]);
	else
		at = put_decimal(at, number);
	if (result == NO_RESULT)
		return at;
	if (is_restart_code(result))
		return put_text(at, SPACE "interrupted");
	at = put_text(at, SPACE "=" SPACE);
	if (result < 0 && result >= -MAX_ERRNO)
		return put_text(put_text(at, "-1" SPACE), strerrorname_np((int)-result) ?: "E?");
	if (result < 0 || number == SYS_mmap || number == SYS_mremap || number == SYS_brk ||
	    number == SYS_shmat)
		return put_hex(put_text(at, "0x"), result);
	return put_decimal(at, result);
}
