/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An overlay holds code that changes at a fixed address: the kernel's, and a JIT compiler's. Unlike
 * a space, it is not copied when something changes, so a change costs only a few bytes.
 */
#ifndef SPT_LIB_IMAGE_OVERLAY_H
#define SPT_LIB_IMAGE_OVERLAY_H

#include "lib/image/space.h"

/* A change of code at @time. It is either a "placement" of new code, or a patch of a few bytes. */
struct revision {
	u64 start;
	u64 end;
	u64 time;
	u64 reach; /* the highest end of this one and those before it */
	u64 sequence;
	union {
		struct mapping *mapping; /* of a placement */
		struct {		 /* of a patch */
			const u8 *old_bytes;
			const u8 *new_bytes;
		};
	};
};

/* A node of the segment tree below: the revisions that cover all of its addresses. */
struct segment_node {
	VEC(const struct revision *) by_time;
	const struct mapping *best_known; /* the mapping whose known bytes extend furthest */
};

struct revisions {
	VEC(struct revision) list; /* by address */
	VEC(u64) bounds;	   /* where any begins or ends */
	/*
	 * A segment tree. The addresses from bounds[i] to the next have the node bounds.count + i, and
	 * node n spans the nodes 2n and 2n + 1.
	 */
	struct segment_node *nodes;
};

struct stretch {
	u64 start;
	u64 end;
};

struct overlay {
	/* How far the times of its changes may be off, beyond what the trace's own times are. */
	u64 slack;
	bool pauses; /* every trace pauses for each change, and resumes where it was */
	/* Until overlay_finish(): what was there from the start. */
	struct space base;
	struct revisions placements;
	struct revisions patches;
	VEC(struct space *) spaces;   /* in which its code runs, unless it is the kernel's */
	VEC(struct stretch) changing; /* where the time matters; by address, disjoint */
};

/* A range of time. @until is excluded. */
struct period {
	u64 from;
	u64 until;
};

/* Of two at the same time, the later call wins. */
void overlay_place(struct overlay *overlay, struct mapping mapping, u64 time);
/* The bytes must last as long as the overlay. */
void overlay_patch(struct overlay *overlay, u64 address, const u8 *old_bytes, const u8 *new_bytes,
		   size_t size, u64 time);
/*
 * Call this after adding all changes, and before any lookup. It compares versions while there are
 * bytes left in @budget; after that, all their bytes count as changing.
 */
void overlay_finish(struct overlay *overlay, u64 *budget);
void overlay_free(struct overlay *overlay);

/*
 * Returns the code at @address and @time, and sets any @period to when it was there. The first code
 * at an address is also returned for earlier times.
 */
struct mapping *overlay_find(const struct overlay *overlay, u64 address, u64 time,
			     struct period *period);
/* Any placement at @address whose bytes are known. */
const struct mapping *overlay_find_code(const struct overlay *overlay, u64 address);
/*
 * Patches or unpatches @bytes, read from the placement at @address, to what they were at @time. The
 * placement may have been copied at any point of its @period. Narrows @period to the time in which
 * the result is valid.
 */
void overlay_apply_patches(const struct overlay *overlay, u64 address, u8 *bytes, size_t size,
			   u64 time, struct period *period);

/* How many bytes from @address on never change, and how many are never patched. */
u64 overlay_steady_size(const struct overlay *overlay, u64 address);
u64 overlay_unpatched_size(const struct overlay *overlay, u64 address);

#endif
