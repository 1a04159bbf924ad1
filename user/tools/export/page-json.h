/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writes the JSON within the page. It is too large to be built in memory first. */
#ifndef SPT_TOOLS_EXPORT_PAGE_JSON_H
#define SPT_TOOLS_EXPORT_PAGE_JSON_H

#include "tools/export/period-profile.h"

/* Writes @before as it is, and then @text as a string. */
void write_text(FILE *out, const char *before, const char *text);
/* Writes the members from "periods" to "parts". Afterwards @profile can only be freed. */
void write_profile(FILE *out, struct period_profile *profile, const struct trace *trace);

static inline const char *comma(bool wanted)
{
	return wanted ? "," : "";
}

#endif
