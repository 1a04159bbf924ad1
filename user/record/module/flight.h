/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The flight recorder: a trace that the knobs own, with no process behind it. Its sideband
 * collects in an ftrace instance. Reading that empties it, so each command leaves the backlog
 * under /run for the next.
 */
#ifndef SPT_RECORD_MODULE_FLIGHT_H
#define SPT_RECORD_MODULE_FLIGHT_H

#include "record/recorder/trace-options.h"

int flight_start(const struct trace_options *options);
int flight_stop(void);
/* Also saves a trace that was started through the knobs, which has no sideband. */
int flight_dump(const char *output, bool no_code);

#endif
