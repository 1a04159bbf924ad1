/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeps the messages that the tools would print, for the program that uses the library. */
#ifndef SPT_LIBSPT_RUNTIME_H
#define SPT_LIBSPT_RUNTIME_H

#include "lib/base/table.h"
#include "lib/base/vec.h"
#include "spt.h"

/* All zeroes is an empty one. */
struct notice_list {
	VEC(struct spt_notice *) list;
	struct table by_text;
};

void notice_list_free(struct notice_list *notices);

/*
 * Each function of spt.h that may cause a message begins with one of these two.
 *
 * begin_call() empties spt_error() and spt_warnings(). If @notices is not NULL, the call's messages
 * are also added to it, without duplicates.
 */
void begin_call(struct notice_list *notices);
/* Keeps the previous call's messages, which may not have been read yet. */
void begin_close(void);

#endif
