/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Lines up the DWARF of a vmlinux or a .ko with a copy of the code as it ran. Functions that are in
 * both show where KASLR put the kernel, and where the loader put each section of a module.
 */
#ifndef SPT_LIB_IMAGE_KERNEL_DWARF_H
#define SPT_LIB_IMAGE_KERNEL_DWARF_H

#include "lib/image/code-file.h"
#include "lib/image/dwarf-units.h"

/*
 * Opens the DWARF of @file, which must have a kernel_build, in the zeroed @units. Its addresses are
 * then those at which the code ran. Returns whether a notice has said why there are no lines. With
 * @is_quiet, a missing debug file gets no notice.
 */
bool kernel_dwarf_open(struct dwarf_units *units, const struct code_file *file, bool is_quiet);
/*
 * Only finds the load address of @elf, the debug file of @file. For a vmlinux it sets *@bias, and
 * for a .ko the addresses of the sections. Fails if the two files do not match.
 */
bool kernel_dwarf_locate(Elf *elf, struct code_file *file, u64 *bias);

#endif
