/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a capture must say of an N-Trace ring, since the trace itself does not. */
#ifndef SPT_RECORD_MODULE_NTRACE_STREAM_H
#define SPT_RECORD_MODULE_NTRACE_STREAM_H

#include "record/module/device.h"

/* The N-Trace half of module_stream(). */
struct stream_info ntrace_stream(const struct simple_pt_caps *caps, u64 control, const char *file);

/* Relates the ring's clock to the sideband's: at the start of the trace, and now. */
bool ntrace_stream_read_clock(const struct module_device *device, const struct simple_pt_caps *caps,
			      const char *file, struct clock_pair pairs[2]);

#endif
