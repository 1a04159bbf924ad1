/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The protections of the program's pages, followed through its ELF headers and system calls. The
 * interface does not tell them, and nor does /proc: to Linux, QEMU's copy of code is only readable.
 * The first stack and the heap of brk() are left out. Call these with the backend's lock held.
 */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_PUBLIC_PAGES_H
#define SPT_RECORD_EMULATOR_PLUGIN_PUBLIC_PAGES_H

#include "record/emulator/plugin/guest.h"

/* Adds what QEMU has loaded. Call it while the first block is translated. */
void pages_start(uint64_t stack_pointer);
void pages_before_syscall(const struct guest_call *call);
void pages_after_syscall(const struct guest_call *call, uint64_t result);
/* PROT_ bits, or 0 for a page that is not known. */
int pages_protection(uint64_t address);
bool pages_is_vdso(uint64_t address);
struct address_range pages_vdso(void);

#endif
