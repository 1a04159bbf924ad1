/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The flight recorder: a trace that belongs to the module's parameters and not to a process. Its
 * sideband collects in an ftrace instance. Reading the instance empties it, so each command saves
 * the events under /run for the next one.
 */
#ifndef SPT_RECORD_MODULE_FLIGHT_H
#define SPT_RECORD_MODULE_FLIGHT_H

#include "record/recorder/trace-options.h"

int flight_start(const struct trace_options *options);
int flight_stop(void);
/* Also saves a trace that was started through the module's parameters, without sideband. */
int flight_dump(const char *output, bool no_code);

#endif
