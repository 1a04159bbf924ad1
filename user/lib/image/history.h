/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A table from numbers to values that change with time. */
#ifndef SPT_LIB_IMAGE_HISTORY_H
#define SPT_LIB_IMAGE_HISTORY_H

#include "lib/base/table.h"

/* Times must not decrease. */
void history_set(struct table *table, u64 key, u64 time, void *value);
/*
 * The value at @time, or NULL. Lowers @until to the time of its next change, if that is sooner.
 * With @lenient, the first value also holds before it was set.
 */
void *history_get(const struct table *table, u64 key, u64 time, bool lenient, u64 *until);
void *history_latest(const struct table *table, u64 key);
void history_free(struct table *table);

#endif
