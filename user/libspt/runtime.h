/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Lets code that was written for a command run inside someone else's program. */
#ifndef SPT_LIBSPT_RUNTIME_H
#define SPT_LIBSPT_RUNTIME_H

#define GAVE_UP (-2)

/*
 * Calls @function, with its messages going to spt_error() and spt_warnings(). Returns its result,
 * or GAVE_UP where a command would have exited; what it had acquired by then is lost.
 */
int run_quietly(int (*function)(void *argument), void *argument);
/* The same, but adds to the messages of the call before, which the user may not have read. */
int clean_up_quietly(int (*function)(void *argument), void *argument);

#endif
