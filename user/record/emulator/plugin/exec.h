/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_EXEC_H
#define SPT_RECORD_EMULATOR_PLUGIN_EXEC_H

#include "record/emulator/channel.h"

/*
 * Carries out the program's execve(), whose three arguments are in @arguments, by starting a new
 * emulator. Returns if the exec must fail or cannot be traced; QEMU then passes it to the kernel.
 */
void exec_under_emulator(const struct channel *channel, const uint64_t *arguments);

#endif
