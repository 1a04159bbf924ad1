/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_PT_H
#define SPT_LIB_PROTOCOL_PT_PT_H

#include "lib/flow/protocol.h"

extern const struct protocol pt_protocol;

#endif
