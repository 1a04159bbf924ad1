// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/etm/etm.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/protocol/pt/pt.h"
#include "lib/protocol/table.h"

const struct protocol *const protocols[] = { &pt_protocol, &ntrace_protocol, &etm_protocol, NULL };

const struct protocol *protocol_named(const char *name)
{
	const struct protocol *const *protocol = protocols;

	while (*protocol && strcasecmp((*protocol)->name, name) != 0)
		protocol++;
	return *protocol;
}

const char *protocol_refusal(const char *name)
{
	if (!strcasecmp(name, "etrace"))
		return "E-Trace, which spt does not decode; set the encoder to N-Trace";
	return NULL;
}

bool protocol_has_setting(const struct protocol *protocol, const char *name)
{
	const char *const *own = protocol->setting_names;

	while (*own && strcmp(*own, name) != 0)
		own++;
	return *own;
}
