/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_EXEC_H
#define SPT_RECORD_EMULATOR_PLUGIN_EXEC_H

#include "record/emulator/plugin/guest.h"

/*
 * Carries out the program's execve() or execveat() by starting a new emulator. Returns if the exec
 * must fail or cannot be traced; QEMU then passes it to the kernel.
 */
void exec_under_emulator(const struct channel *channel, const struct guest_call *call);

#endif
