/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The interface tells nothing of signals. But a handler's first block can be recognised: it is at
 * an address that was given to sigaction(), and would return to a signal trampoline. The frame on
 * its stack then says where the thread was interrupted.
 */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_PUBLIC_SIGNALS_H
#define SPT_RECORD_EMULATOR_PLUGIN_PUBLIC_SIGNALS_H

#include "record/emulator/plugin/guest.h"

/* Call it while the first block is translated. Returns the stack pointer. */
uint64_t signals_start(const struct guest *guest);
void signals_before_syscall(const struct guest_call *call);
/* Logs the signal, if one has brought the thread to the block at @pc. A second call does nothing. */
void signals_enter_block(uint64_t pc);
/* QEMU's callback for a block: signals_enter_block(), and then log_run(). */
void signals_log_block(unsigned int vcpu, void *word);
/* Call it when QEMU exits outside a system call. Logs the fatal signal. */
void signals_log_death(void);

#endif
