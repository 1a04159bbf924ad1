/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The clock of an N-Trace ring, which the trace itself does not relate to any other. */
#ifndef SPT_RECORD_MODULE_NTRACE_STREAM_H
#define SPT_RECORD_MODULE_NTRACE_STREAM_H

#include "record/module/device.h"

/* Relates the ring's clock to the sideband's: at the start of the trace, and now. */
bool ntrace_stream_read_clock(const struct module_device *device, const struct simple_pt_caps *caps,
			      const char *file, struct clock_pair pairs[2]);

#endif
