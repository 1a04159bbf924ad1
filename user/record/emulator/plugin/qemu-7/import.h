/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_IMPORT_H
#define SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_IMPORT_H

#include <stdbool.h>

/* Sends QEMU's own calls of the library function @name to @replacement. False if it has none. */
bool import_redirect(const char *name, void *replacement);

#endif
