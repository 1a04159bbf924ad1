/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_DIAGNOSE_DIAGNOSE_H
#define SPT_LIB_DIAGNOSE_DIAGNOSE_H

#include "lib/trace/gap-log.h"

/*
 * Looks for the one cause behind the gaps in which code and trace disagree, out of @nr_intervals
 * that were decoded. Returns it with its remedy, for the caller to free; or NULL.
 */
char *diagnose(const struct gap_log *log, struct flow *flow, u64 nr_intervals);

/* If other settings for a stream would mend its gaps, says which. The caller frees the text. */
char *guess_settings(const struct gap_log *log);

/*
 * Adds a warning to @log for each kind of code in @graph that may not be what ran. The graph has
 * only what decoding has reached, so code that never ran gets none.
 */
void find_unverified_code(struct gap_log *log, struct graph *graph);

#endif
