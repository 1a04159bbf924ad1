/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the function that a filter or a trigger names. */
#ifndef SPT_RECORD_RECORDER_FUNCTION_H
#define SPT_RECORD_RECORDER_FUNCTION_H

#include <limits.h>

#include "lib/base/util.h"

struct function_extent {
	char file[PATH_MAX]; /* empty for the kernel and its modules */
	u64 start;	     /* an offset in @file, or else an address */
	u64 size;
};

/*
 * @name is FILE:FUNCTION, kernel:FUNCTION, MODULE:FUNCTION, or a bare FUNCTION, which is sought
 * in @program, unless that is NULL, and then in the kernel.
 */
int find_function(const char *name, const char *program, struct function_extent *function);
/* If @name is MODULE:FUNCTION, the length of MODULE; else 0. */
size_t module_name_length(const char *name);

#endif
