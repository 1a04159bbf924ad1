/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_COMPAT_SPTDUMP_H
#define SPT_COMPAT_SPTDUMP_H

#include "record/module-device.h"

/* Writes PREFIX.N for each CPU with trace from the knobs, and removes those of the others. */
int dump_rings(const struct module_device *device, const char *prefix);

#endif
