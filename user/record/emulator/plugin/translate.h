/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Cuts the blocks that QEMU translates into runs, and reports the mappings they come from. */
#ifndef SPT_RECORD_EMULATOR_PLUGIN_TRANSLATE_H
#define SPT_RECORD_EMULATOR_PLUGIN_TRANSLATE_H

#include "record/emulator/plugin/guest.h"
#include "record/emulator/plugin/qemu.h"

void translate_block(const struct guest *guest, struct qemu_plugin_tb *block);

/* Something else was mapped at @range, so code that runs there must be reported afresh. */
void translate_forget_code(struct address_range range);
/* Around a system call that may put other code in @range, which is not empty. */
void translate_begin_replacing(struct address_range range);
void translate_end_replacing(struct address_range range);
/* The program is about to give @range that @protection, perhaps in order to change its code. */
void translate_protect(struct address_range range, uint64_t protection);

#endif
