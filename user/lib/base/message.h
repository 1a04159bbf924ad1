/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How the library tells its caller things. It only declares these functions, and never prints or
 * exits itself: the tools define them in console/, and libspt in runtime.c, where a message becomes
 * a value. A message is one line, and its format may use %m.
 *
 * A function that fails says why where the cause is known, then returns -1 or NULL.
 * Its callers pass the failure on in silence.
 */
#ifndef SPT_LIB_BASE_MESSAGE_H
#define SPT_LIB_BASE_MESSAGE_H

#include <stdlib.h>

#include "lib/base/util.h"

enum exit_status {
	/* EXIT_SUCCESS and EXIT_FAILURE, then: */
	EXIT_USAGE = 2,
	/* Commands that run a child follow env(1). */
	EXIT_CANCELED = 125,
	EXIT_CANNOT_INVOKE = 126,
	EXIT_ENOENT = 127,
};

void notice(const char *format, ...) __printf(1, 2);
/* Flushes the results listed so far, so that the next message appears after them. */
void flush_results(void);
/* For work that takes long. */
void progress_show(const char *activity, u64 done, u64 total);
void progress_clear(void);
/* Exits, or in libspt aborts. lib/ does this only when an allocation of alloc.h fails. */
_Noreturn void give_up(void);
extern int give_up_status;

#define fail(...) (notice("error: " __VA_ARGS__), -1)
#define die(...)  (notice("error: " __VA_ARGS__), give_up())

#endif
