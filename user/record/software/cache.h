/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The translated code of one address space, and the links between its parts.
 *
 * A direct branch becomes a "site": a jump to its target's translation, or to a stub that asks the
 * tracer for one. An indirect branch looks its target up in the landing table, a hash table whose
 * buckets are chains of "landings". A landing is code that compares the target with its own
 * address, and goes on to that translation or to the next landing.
 *
 * Space is reused only when the whole cache is emptied.
 */
#ifndef SPT_RECORD_SOFTWARE_CACHE_H
#define SPT_RECORD_SOFTWARE_CACHE_H

#include "lib/base/table.h"
#include "lib/base/vec.h"
#include "record/software/layout.h"

#define CODE_PAGE_SIZE	     4096ULL
#define page_start(address)  ((address) & -CODE_PAGE_SIZE)
#define page_offset(address) ((address) & (CODE_PAGE_SIZE - 1))

struct site {
	u32 offset; /* of the jump's 32-bit distance */
	u32 target; /* within the page */
};

/* A range of code whose translation can be dropped alone, as only sites and landings lead to it. */
struct unit {
	u16 start;
	u16 end; /* may be in the next page */
};

/* A page of the program's code. */
struct code_page {
	u64 address;
	/* For each byte, the offset at which the translation of an instruction can be entered. */
	u32 *entries;
	VEC(struct site) waiting; /* that lead to stubs */
	VEC(struct site) linked;
	VEC(u32) landings;
	VEC(struct unit) units;
	/*
	 * A bit for each byte that a call leads to without testing the log's limit. Every translation
	 * of such a byte begins with the test, even after the code has changed.
	 */
	u8 *untested;

	/* For pages.c. */
	u8 *bytes; /* as they were last read; NULL unless the page is known to be executable */
	bool is_patched;	/* it has differed from its file; see history.h */
	bool has_recorded_tail; /* the history has the instruction that runs on into the next page */
	bool is_checked; /* it may change at any time, so its translations compare it first */
	bool is_stack;
	const struct code_range *range;
};

struct landing {
	u64 address;
	u32 offset;
	u32 miss; /* the offset of the distance to the next landing */
	u32 next; /* its index, or 0 */
};

struct cache {
	u8 *code;
	u64 address; /* of @code in the program */
	u32 size;
	VEC(struct spot) spots;
	VEC(u64) stubs; /* their targets */
	VEC(struct landing) landings;
	size_t nr_published; /* of the landings */
	u32 *buckets;	     /* the index of each chain's first landing */
	struct table pages_by_address;
	VEC(struct code_page *) pages;
};

void cache_init(struct cache *cache, u8 *code, u64 address);
void cache_free(struct cache *cache);
/* Whether the translation of one more page might not fit. */
bool cache_is_full(const struct cache *cache);

/* Makes the page if there is none. */
struct code_page *cache_page(struct cache *cache, u64 address);
struct code_page *cache_find_page(const struct cache *cache, u64 address);

/* Links the site at @offset to @target, and again whenever the translation of @target changes. */
void cache_link(struct cache *cache, u32 offset, u64 target);
/* Returns whether a call may leave the test of the log's limit to @target. */
bool cache_defer_test(struct cache *cache, u64 target);
void cache_set_jump(struct cache *cache, u32 offset, u32 destination);
/* Returns the offset of new code that asks for the translation of @target. */
u32 cache_add_stub(struct cache *cache, u64 target);
void cache_add_landing(struct cache *cache, u64 address, u32 offset, u32 miss);
bool cache_has_landing(const struct cache *cache, u64 address);
/* Makes the new landings, and the new translations in @page, reachable by running threads. */
void cache_publish(struct cache *cache, struct code_page *page);

/* Whether any unit has a byte in @page that is marked in @changed. */
bool cache_has_units(const struct cache *cache, const struct code_page *page, const u8 *changed);

/* No thread may be in the cache during these three. */
void cache_drop_page(struct cache *cache, struct code_page *page);
/* Drops the units with a byte in @page that is marked in @changed; with NULL, any byte. */
void cache_drop_units(struct cache *cache, struct code_page *page, const u8 *changed);
void cache_empty(struct cache *cache);

/* Says where the program's state is at the address @rip. Fails if that is not in the cache. */
bool cache_find_spot(const struct cache *cache, u64 rip, struct spot *spot);

static inline u32 page_entry(const struct code_page *page, u64 address)
{
	return page->entries ? page->entries[page_offset(address)] : 0;
}

static inline bool page_owes_test(const struct code_page *page, u64 address)
{
	return page->untested && page->untested[page_offset(address) / 8] & BIT(address % 8);
}

#endif
