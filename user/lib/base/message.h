/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Messages for the user: one line each on standard error, with control characters made harmless.
 * Formats may use %m.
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
/* Writes out what has been listed so far, so that the next message stands at its place. */
void flush_results(void);
/* Exits; in libspt, returns to its caller. */
_Noreturn void give_up(void);
extern int give_up_status;

#define fail(...) (notice("error: " __VA_ARGS__), -1)
#define die(...)  (notice("error: " __VA_ARGS__), give_up())

#endif
