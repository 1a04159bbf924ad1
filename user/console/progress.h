/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A line on a terminal's standard error, once work has gone on long enough to wonder. */
#ifndef SPT_CONSOLE_PROGRESS_H
#define SPT_CONSOLE_PROGRESS_H

#include "lib/base/message.h"

/* Clears what progress_show() has shown, for good. */
void progress_end(void);

#endif
