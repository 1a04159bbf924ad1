/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shortens the long names that templates and generics give, so that they fit a line. */
#ifndef SPT_LIB_IMAGE_SHORT_NAMES_H
#define SPT_LIB_IMAGE_SHORT_NAMES_H

#include "lib/base/util.h"

/* Not counting a suffix such as " [clone .isra.0]", which is kept. */
#define MAX_SHORT_NAME 80

bool is_long_name(const char *name);
/*
 * Shortens @bare, which is the name @whole, perhaps without its return type. The result ends with
 * '#' and a hash of @whole, so it is still unique, and the same in each run. The caller frees it.
 */
char *short_name(const char *whole, const char *bare);

#endif
