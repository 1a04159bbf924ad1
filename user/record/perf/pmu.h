/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What sysfs says of a PMU: its number, its named events, and where each setting goes. */
#ifndef SPT_RECORD_PERF_PMU_H
#define SPT_RECORD_PERF_PMU_H

#include <linux/perf_event.h>

#include "lib/base/util.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

/* The first line of a file such as "caps/mtc", to be freed; or NULL, without a message. */
char *perf_pmu_read(const char *pmu, const char *file);
/*
 * Sets the type and configuration of @attr. Each of the @terms, between commas, is SETTING=VALUE, a
 * SETTING that is to be 1, or one of the PMU's named events. Prints the reason if it fails.
 */
int perf_pmu_parse(const char *pmu, const char *terms, struct perf_event_attr *attr);
/* Spreads @value over the bits that a @format like "config:0-7,32-35" names, if it fits. */
bool perf_pmu_place(const char *format, u64 value, struct perf_event_attr *attr);

#endif
