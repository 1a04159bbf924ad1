/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds in DWARF the function that an inlined copy was made from. */
#ifndef SPT_LIB_IMAGE_SOURCE_ORIGIN_H
#define SPT_LIB_IMAGE_SOURCE_ORIGIN_H

#include <elfutils/libdw.h>

#include "lib/base/table.h"
#include "lib/image/source-unit.h"

/* For reading one unit. All zeroes to begin with. */
struct origin_finder {
	struct table origins;  /* by the address of the function's entry */
	struct table children; /* of the namespaces and classes that have been searched */
};

/* The result belongs to @unit. The caller fills in its path. */
struct source_origin *origin_find(struct origin_finder *finder, struct source_unit *unit,
				  Dwarf_Die *copy);
void origin_finder_free(struct origin_finder *finder);

#endif
