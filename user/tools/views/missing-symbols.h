/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_VIEWS_MISSING_SYMBOLS_H
#define SPT_TOOLS_VIEWS_MISSING_SYMBOLS_H

#include "lib/calls/functions.h"

/* Tells the user how to get symbols, if functions without any account for much of the cost. */
void mention_missing_symbols(const struct functions *functions);

#endif
