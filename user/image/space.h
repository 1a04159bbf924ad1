/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The executable mappings of an address space. */
#ifndef SPT_IMAGE_SPACE_H
#define SPT_IMAGE_SPACE_H

#include "image/code-file.h"

/*
 * A stretch of a file, wherever it is mapped. Processes that map the same stretch share its
 * region, so its code is decoded once however they are randomised. No space maps a region twice.
 */
struct region {
	u32 id; /* from 1 */
	u32 size;
	u64 offset;
	struct code_file *file;
	/* If it is part of one, it has just one place, and may change there. */
	const struct overlay *overlay;
	u64 address;
};

struct mapping {
	u64 start;
	u64 end;
	u64 offset;
	const char *path;
	struct code_file *file;	     /* NULL if the bytes are unknown */
	const struct region *region; /* likewise; it may be shorter than the mapping */
};

struct space {
	u32 id;
	VEC(struct mapping) mappings; /* by address, disjoint */
	struct overlay *compiled;     /* by a JIT compiler; may be NULL */
	u64 compiler;		      /* the process whose overlay that is */
};

/* Whether @mapping would hide other code than its own. */
bool space_conflicts(const struct space *space, const struct mapping *mapping);
/* Replaces whatever @mapping overlaps. */
void space_map(struct space *space, struct mapping mapping);
const struct mapping *space_find(const struct space *space, u64 address);
/* A mapping that overlaps @mapping, and is known to have other bytes there; or NULL. */
const struct mapping *space_find_other_code(const struct space *space,
					    const struct mapping *mapping);

#endif
