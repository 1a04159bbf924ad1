/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_IMAGE_CODE_FACTS_H
#define SPT_LIB_IMAGE_CODE_FACTS_H

#include "lib/image/image.h"
#include "lib/isa/isa.h"

/* NULL unless @file is ELF, for an instruction set that spt knows. */
const struct isa *code_file_isa(const struct code_file *file);
/* What the ELF files for @isa in the built @image say of the processor. */
struct code_facts image_code_facts(const struct image *image, const struct isa *isa);

#endif
