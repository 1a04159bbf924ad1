/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_NTRACE_SYNC_H
#define SPT_LIB_PROTOCOL_NTRACE_SYNC_H

#include "lib/protocol/ntrace/message.h"

size_t nt_find_sync(struct span span);
/* Whether nothing follows but memory that was never written. */
bool nt_is_unused(const struct nt_reader *reader);

#endif
