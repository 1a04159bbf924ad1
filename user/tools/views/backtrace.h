/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Prints a call stack as a debugger does, from the innermost frame out. */
#ifndef SPT_TOOLS_VIEWS_BACKTRACE_H
#define SPT_TOOLS_VIEWS_BACKTRACE_H

#include "lib/stack/stack.h"

/*
 * Shows the user-space frames of the thread that ran at @now. @address is its current instruction,
 * and @last_branch the address of the branch that led there, or 0 if unknown.
 */
void show_backtrace(struct stacks *stacks, const struct moment *now, u64 address, u64 last_branch);

#endif
