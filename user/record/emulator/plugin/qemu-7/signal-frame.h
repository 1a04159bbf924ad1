/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * QEMU 7.2 starts an x86-64 signal handler with its stack eight bytes off the alignment that
 * compilers rely on. A handler then crashes at its first aligned store, as does pthread_cancel().
 */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_SIGNAL_FRAME_H
#define SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_SIGNAL_FRAME_H

#include <stdbool.h>

/* From now on, each frame is moved to where Linux would put it. */
bool signal_frames_align(void);

#endif
