/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Where the kernel is traced through a context switch, the sideband's timestamp gives only the
 * approximate place at which the thread changes. The decoded flow shows the exact instruction.
 */
#ifndef SPT_LIB_EVENTS_SWITCHES_H
#define SPT_LIB_EVENTS_SWITCHES_H

#include "lib/flow/flow.h"
#include "lib/trace/names.h"

/*
 * Moves each such change in a listed @batch to the nearest call in its interval that switches the
 * stack. Keeps the events' @positions up to date, unless that is NULL.
 *
 * The sideband's time mostly comes first, so the call may also follow the next sync point, and
 * be in the next batch. This then returns true, and that batch must be listed as steps and passed
 * with @is_due.
 */
bool snap_switches(struct names *names, struct flow_batch *batch, u64 *positions, bool is_due);

#endif
