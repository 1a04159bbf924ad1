/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs code that normally prints and exits inside a program that uses the library. */
#ifndef SPT_LIBSPT_RUNTIME_H
#define SPT_LIBSPT_RUNTIME_H

#include "lib/base/table.h"
#include "lib/base/vec.h"
#include "spt.h"

#define GAVE_UP (-2)

/* All zeroes is an empty one. */
struct notice_list {
	VEC(struct spt_notice *) list;
	struct table by_text;
};

void notice_list_free(struct notice_list *notices);

/*
 * Calls @function, with its messages going to spt_error() and spt_warnings(). Returns its result,
 * or GAVE_UP if memory ran out; what it had allocated by then is leaked.
 */
int run_quietly(int (*function)(void *argument), void *argument);
/* The same, and also adds each message to @notices, without duplicates. */
int run_with_notices(int (*function)(void *argument), void *argument, struct notice_list *notices);
/* As run_quietly(), but keeps the previous call's messages, which may not have been read yet. */
int clean_up_quietly(int (*function)(void *argument), void *argument);

#endif
