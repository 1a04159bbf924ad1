/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_VIEWS_MISSING_SYMBOLS_H
#define SPT_TOOLS_VIEWS_MISSING_SYMBOLS_H

#include "lib/calls/functions.h"

/* Says how to get names, if much of what @functions cost is in those that have none. */
void mention_missing_symbols(const struct functions *functions);

#endif
