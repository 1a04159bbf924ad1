/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Says where an exception lands that passes through a call, from a file's unwind tables. */
#ifndef SPT_IMAGE_LANDING_PADS_H
#define SPT_IMAGE_LANDING_PADS_H

#include "base/table.h"
#include "image/code-file.h"

/* All zeroes to begin with. For one thread only. */
struct landing_pads {
	struct table files;
};

/* Both are offsets in @file. Returns 0 if the function lets exceptions pass there. */
u64 landing_pad_of(struct landing_pads *pads, const struct code_file *file, u64 call);
void landing_pads_free(struct landing_pads *pads);

#endif
