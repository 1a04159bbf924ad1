/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_DIAGNOSE_GUESS_SETTINGS_H
#define SPT_LIB_DIAGNOSE_GUESS_SETTINGS_H

#include "lib/trace/gap-log.h"

/* If other settings for a stream would mend its gaps, says which. The caller frees the text. */
char *guess_settings(const struct gap_log *log);

#endif
