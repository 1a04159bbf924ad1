// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/recorder/source.h"

const struct trace_source *const trace_sources[] = {
	&module_source,	  &perf_driver_source,
#ifdef __x86_64__
	&software_source,
#endif
	&emulator_source, NULL,
};
