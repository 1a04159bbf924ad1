/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_NTRACE_SEPARATE_H
#define SPT_LIB_PROTOCOL_NTRACE_SEPARATE_H

#include "lib/capture/capture.h"

int nt_separate(struct stream *whole, struct capture *capture);

#endif
