/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The executable mappings of an address space. */
#ifndef SPT_LIB_IMAGE_SPACE_H
#define SPT_LIB_IMAGE_SPACE_H

#include "lib/base/tree.h"
#include "lib/image/code-file.h"

/*
 * A stretch of a file, wherever it is mapped. Processes that map the same stretch share its
 * region, so its code is decoded once however they are randomised. No space maps a region twice.
 */
struct region {
	u32 id; /* from 1 */
	u32 size;
	u64 offset;
	struct code_file *file;
	/* A region in an overlay is mapped only at @address, and its code may change over time. */
	const struct overlay *overlay;
	u64 address;
	const struct code_file *origin; /* as in its mapping */
};

struct mapping {
	u64 start;
	u64 end;
	u64 offset;
	const char *path;
	struct code_file *file;	     /* NULL if the bytes are unknown */
	const struct region *region; /* likewise; it may be shorter than the mapping */
	/* In an overlay, all versions of one compiled function have the same; others have NULL. */
	struct code_file *origin;
};

struct space {
	u32 id;
	struct tree mappings;	  /* disjoint, by their last addresses */
	struct tree starts;	  /* by the ID of a region: where it was last mapped */
	struct overlay *compiled; /* by a JIT compiler; may be NULL */
	u64 compiler;		  /* the process whose overlay that is */
};

#define space_for_each(item, space)                                   \
	for (const struct mapping *item = space_from(space, 0); item; \
	     item = space_from(space, item->end))

/* How many of its bytes are known. */
u32 mapping_known_size(const struct mapping *mapping);

/* Cheap, since the copy shares the original's memory. @space keeps its ID. */
void space_copy(struct space *space, const struct space *original);
void space_free(struct space *space);

/* Whether @mapping would hide other code than its own. */
bool space_conflicts(const struct space *space, const struct mapping *mapping);
/* Replaces whatever @mapping overlaps. What is left of that has no region. */
void space_map(struct space *space, struct mapping mapping);
/* @mapping is one of @space, and is not valid afterwards. */
void space_set_region(struct space *space, const struct mapping *mapping,
		      const struct region *region);

/* The first mapping that ends after @address, or NULL. */
const struct mapping *space_from(const struct space *space, u64 address);
/* The same, but may skip mappings that @space still shares with @original. */
const struct mapping *space_changed_from(const struct space *space, const struct space *original,
					 u64 address);
/* Where @space maps the region with this ID. */
bool space_locate(const struct space *space, u32 region, u64 *start);
const struct mapping *space_find(const struct space *space, u64 address);
/* A mapping that overlaps @mapping, and is known to have other bytes there; or NULL. */
const struct mapping *space_find_other_code(const struct space *space,
					    const struct mapping *mapping);

#endif
