/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shortens the long names that templates and generics give, so that they fit a line. */
#ifndef SPT_LIB_IMAGE_SHORT_NAMES_H
#define SPT_LIB_IMAGE_SHORT_NAMES_H

#include "lib/base/util.h"

/* Without the suffix of a clone, which stays as it is. */
#define MAX_SHORT_NAME 80

bool is_long_name(const char *name);
/*
 * Shortens @bare, which is @whole or that without its return type. The result ends with '#' and a
 * hash of @whole, so that it is as distinct as that, and the same in each run. The caller frees it.
 */
char *short_name(const char *whole, const char *bare);

#endif
