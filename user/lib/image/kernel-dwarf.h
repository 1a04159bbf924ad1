/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Lays the DWARF of a vmlinux or a .ko over a copy of the code as it ran. The functions that both
 * have say where KASLR put the kernel, and where the loader put each section of a module.
 */
#ifndef SPT_LIB_IMAGE_KERNEL_DWARF_H
#define SPT_LIB_IMAGE_KERNEL_DWARF_H

#include "lib/image/code-file.h"
#include "lib/image/dwarf-units.h"

/*
 * For a @file that has a kernel_build. Afterwards the addresses of @units, which is zeroed, are
 * those at which the code ran. Returns whether a notice has said why it has no lines. With
 * @is_quiet, a debug file that is missing gets none.
 */
bool kernel_dwarf_open(struct dwarf_units *units, const struct code_file *file, bool is_quiet);
/*
 * Only finds where @elf, the debug file of @file, lay. For a vmlinux it sets *@bias, and for a .ko
 * the addresses of the sections. Fails if the two do not fit.
 */
bool kernel_dwarf_locate(Elf *elf, struct code_file *file, u64 *bias);

#endif
