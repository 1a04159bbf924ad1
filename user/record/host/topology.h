/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Trace hardware that lies outside the processor, as on RISC-V. */
#ifndef SPT_RECORD_HOST_TOPOLOGY_H
#define SPT_RECORD_HOST_TOPOLOGY_H

#include <stdio.h>

#include "lib/base/util.h"

/* The number of trace components in the device tree. */
size_t topology_count_components(void);

/* Prints each component and where its output goes, if the module can tell. */
void topology_describe(FILE *out);

#endif
