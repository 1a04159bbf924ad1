/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_PROCESSOR_H
#define SPT_RECORD_PROCESSOR_H

#include <stdio.h>

/* What the processor itself says of its trace hardware, with or without the module. */
void processor_describe(FILE *out);

#endif
