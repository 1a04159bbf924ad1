/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Trees whose items begin with a struct address_range, of which no two overlap. NULL is empty. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_RANGES_H
#define SPT_RECORD_EMULATOR_PLUGIN_RANGES_H

#include "record/emulator/channel.h"

/* NULL if no item holds @address. */
void *ranges_find(void *const *tree, uint64_t address);
/* Adds a copy of @item, and returns it. */
void *ranges_add(void **tree, const void *item, size_t size);
/* Frees each item that overlaps @range. */
void ranges_remove(void **tree, struct address_range range);

#endif
