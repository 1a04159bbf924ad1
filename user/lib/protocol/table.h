/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The protocols that spt decodes. */
#ifndef SPT_LIB_PROTOCOL_TABLE_H
#define SPT_LIB_PROTOCOL_TABLE_H

#include "lib/flow/protocol.h"

/* Ends with NULL. */
extern const struct protocol *const protocols[];

/* NULL if there is none. */
const struct protocol *protocol_named(const char *name);
/* For a protocol that spt recognises but cannot decode: its title and a remedy. Otherwise NULL. */
const char *protocol_refusal(const char *name);
bool protocol_has_setting(const struct protocol *protocol, const char *name);

#endif
