/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_IMAGE_RISCV_ELF_H
#define SPT_LIB_IMAGE_RISCV_ELF_H

#include "lib/image/image.h"
#include "lib/isa/isa.h"

/* What the built @image's ELF files say of a RISC-V hart. Without any, that it has 64 bits. */
enum code_mode image_describe_hart(const struct image *image, u64 *jump_table);

#endif
