/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The annotated source of the page's functions, as "spt annotate --show=source" gives it. */
#ifndef SPT_TOOLS_EXPORT_PAGE_SOURCES_H
#define SPT_TOOLS_EXPORT_PAGE_SOURCES_H

#include "lib/stack/stack.h"
#include "tools/export/export.h"

/* Writes the member "sources", for the functions of @shown. This decodes its trace once more. */
void write_sources(const struct export_options *options, const struct stacks *shown);

#endif
