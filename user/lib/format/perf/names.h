/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The events that every PMU, or the kernel itself, knows by the same name. */
#ifndef SPT_LIB_FORMAT_PERF_NAMES_H
#define SPT_LIB_FORMAT_PERF_NAMES_H

#include <linux/perf_event.h>

#include "lib/base/util.h"

struct generic_event {
	u32 type;
	u32 config;
	const char *name;
	const char *other_name;
};

/* Or NULL. */
const struct generic_event *find_generic_event(const char *name);
/* For an event that a file does not name; to be freed. */
char *perf_attr_name(const struct perf_event_attr *attr);

#endif
