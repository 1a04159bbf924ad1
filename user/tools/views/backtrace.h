/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Prints a call stack as a debugger does, from the innermost frame out. */
#ifndef SPT_TOOLS_VIEWS_BACKTRACE_H
#define SPT_TOOLS_VIEWS_BACKTRACE_H

#include "lib/stack/stack.h"

/*
 * Shows the frames in user space of the thread that ran at @now. It stands at @address, to which the
 * branch at @last_branch led; that is 0 if unknown.
 */
void show_backtrace(struct stacks *stacks, const struct moment *now, u64 address, u64 last_branch);

#endif
