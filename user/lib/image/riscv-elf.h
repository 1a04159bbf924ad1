/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_IMAGE_RISCV_ELF_H
#define SPT_LIB_IMAGE_RISCV_ELF_H

#include "lib/image/image.h"

/* Fills in what the built @image's ELF files say of a RISC-V hart. @info is zeroed. */
void image_describe_hart(const struct image *image, struct stream_info *info);

#endif
