/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Trace hardware that lies outside the processor, as on RISC-V. */
#ifndef SPT_RECORD_HOST_TOPOLOGY_H
#define SPT_RECORD_HOST_TOPOLOGY_H

#include <stdio.h>

#include "lib/base/util.h"

/* As far as the device tree says. */
size_t topology_count_components(void);

/* Each component and what it feeds, if the module can tell. */
void topology_describe(FILE *out);

#endif
