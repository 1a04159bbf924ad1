/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_PT_PT_H
#define SPT_PT_PT_H

#include "flow/protocol.h"

extern const struct protocol pt_protocol;

#endif
