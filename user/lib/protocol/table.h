/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The protocols that spt decodes. */
#ifndef SPT_LIB_PROTOCOL_TABLE_H
#define SPT_LIB_PROTOCOL_TABLE_H

#include "lib/flow/protocol.h"

/* Up to a NULL. */
extern const struct protocol *const protocols[];

/* NULL if there is none. */
const struct protocol *protocol_named(const char *name);
/* For one that spt knows and does not decode: its title and a remedy. Otherwise NULL. */
const char *protocol_refusal(const char *name);
bool protocol_has_setting(const struct protocol *protocol, const char *name);

#endif
