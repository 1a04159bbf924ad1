/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_IMAGE_RUNNING_KERNEL_H
#define SPT_IMAGE_RUNNING_KERNEL_H

#include "image/image.h"

#define KCORE_PATH "/proc/kcore"

bool image_can_read_running_kernel(void);
/* Adds this machine's kernel and modules as they are now. Comes before image_build(). */
int image_add_running_kernel(struct image *image);

#endif
