/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TIMELINE_GUESS_SETTINGS_H
#define SPT_TIMELINE_GUESS_SETTINGS_H

#include "timeline/gap-log.h"

/* If other settings for a stream would mend its gaps, says which. The caller frees the text. */
char *guess_settings(const struct gap_log *log);

#endif
