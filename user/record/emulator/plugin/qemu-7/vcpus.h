/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * In the child of a fork, QEMU 7.2 keeps the parent's other threads in the table of its plugin
 * core, and aborts as soon as the child starts a thread of its own. This takes them out.
 */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_VCPUS_H
#define SPT_RECORD_EMULATOR_PLUGIN_QEMU_7_VCPUS_H

#include <stdint.h>

void vcpus_watch(uint64_t plugin_id);
void vcpus_forget_others(void);

#endif
