/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The options that say what to open, by their names on the command line and in libspt. */
#ifndef SPT_LIB_OPEN_OPTIONS_H
#define SPT_LIB_OPEN_OPTIONS_H

#include "lib/open/open.h"

bool is_open_option(const char *name);
/*
 * @name must be such an option, and @value is NULL for a bare switch. Both must outlast the trace.
 * Returns NULL, or what the value should have been.
 */
const char *open_request_set(struct open_request *request, const char *name, const char *value);

#endif
