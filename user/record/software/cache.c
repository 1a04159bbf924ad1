// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/software/cache.h"
#include "record/software/runtime.h"

#define STUBS_OFFSET (CODE_SIZE / 4 * 3)
/* Far more than the translation of any one page takes, in code and in stubs. */
#define RESERVE (4 * MIB)

struct stub {
	u8 spill[4];
	u8 point[7];
	u8 jump;
	s32 distance;
	u64 target;
};

static _Atomic u64 *landing_table(const struct cache *cache)
{
	return (_Atomic u64 *)(cache->code - (CODE_OFFSET - TABLE_OFFSET));
}

static u32 landing_offset(const struct cache *cache, u32 index)
{
	return cache->landings.items[index].offset;
}

static void start_afresh(struct cache *cache)
{
	u64 *table = (u64 *)landing_table(cache);
	u64 miss = cache->address + runtime_offset(runtime_no_landing);

	cache->size = runtime_offset(runtime_end);
	cache->spots.count = cache->stubs.count = cache->landings.count = 0;
	for (const struct spot *spot = runtime_spots; (size_t)spot < (size_t)runtime_spots_end;)
		*vec_push(&cache->spots) = *spot++;
	/* The first landing ends every chain. */
	*vec_push(&cache->landings) =
		(struct landing){ .offset = runtime_offset(runtime_no_landing) };
	cache->nr_published = 1;
	free(cache->buckets);
	cache->buckets = xcalloc(NR_BUCKETS, sizeof(u32));
	for (size_t i = 0; i < NR_BUCKETS; i++)
		table[i] = miss;
}

void cache_init(struct cache *cache, u8 *code, u64 address)
{
	*cache = (struct cache){ .code = code, .address = address };
	memcpy(code, runtime_start, runtime_offset(runtime_end));
	start_afresh(cache);
}

static void forget_translations(struct code_page *page)
{
	free(page->entries);
	page->entries = NULL;
	free(page->untested);
	page->untested = NULL;
	vec_free(&page->waiting);
	vec_free(&page->linked);
	vec_free(&page->landings);
	vec_free(&page->units);
}

void cache_free(struct cache *cache)
{
	vec_for_each(page, &cache->pages) {
		forget_translations(*page);
		free((*page)->bytes);
	}
	table_free(&cache->pages_by_address, free);
	vec_free(&cache->pages);
	vec_free(&cache->spots);
	vec_free(&cache->stubs);
	vec_free(&cache->landings);
	free(cache->buckets);
}

/* Half of the stubs' room is kept free, because dropping code gives each linked site a new stub. */
bool cache_is_full(const struct cache *cache)
{
	return cache->size > STUBS_OFFSET - RESERVE ||
	       cache->stubs.count * sizeof(struct stub) > (CODE_SIZE - STUBS_OFFSET) / 2;
}

void cache_empty(struct cache *cache)
{
	vec_for_each(page, &cache->pages)
		forget_translations(*page);
	start_afresh(cache);
}

struct code_page *cache_find_page(const struct cache *cache, u64 address)
{
	address = page_start(address);
	return table_get(&cache->pages_by_address, &address, sizeof(address));
}

struct code_page *cache_page(struct cache *cache, u64 address)
{
	u64 start = page_start(address);
	void **slot = table_slot(&cache->pages_by_address, &start, sizeof(start));
	struct code_page *page = *slot;

	if (!page) {
		*slot = page = xcalloc(1, sizeof(*page));
		page->address = start;
		*vec_push(&cache->pages) = page;
	}
	return page;
}

/* The distance lies within one cache line, so a running thread sees the old or the new one. */
void cache_set_jump(struct cache *cache, u32 offset, u32 destination)
{
	typedef u32 unaligned_u32 __attribute__((aligned(1)));

	atomic_signal_fence(memory_order_release);
	*(volatile unaligned_u32 *)(cache->code + offset) = destination - (offset + sizeof(u32));
}

u32 cache_add_stub(struct cache *cache, u64 target)
{
	u32 offset = STUBS_OFFSET + cache->stubs.count * sizeof(struct stub);

	*vec_push(&cache->stubs) = target;
	*(struct stub *)(cache->code + offset) = (struct stub){
		.spill = { 0x49, 0x89, 0x4b, SPILLED_RCX }, /* mov %rcx, SPILLED_RCX(%r11) */
		.point = { 0x48, 0x8d, 0x0d, 5 },	    /* lea target(%rip), %rcx */
		.jump = 0xe9,
		.distance =
			runtime_offset(runtime_no_code) - (offset + offsetof(struct stub, target)),
		.target = target,
	};
	return offset;
}

static void link_site(struct cache *cache, struct code_page *page, struct site site)
{
	u32 entry = page_entry(page, site.target);

	cache_set_jump(cache, site.offset,
		       entry ?: cache_add_stub(cache, page->address + site.target));
	if (entry)
		*vec_push(&page->linked) = site;
	else
		*vec_push(&page->waiting) = site;
}

void cache_link(struct cache *cache, u32 offset, u64 target)
{
	link_site(cache, cache_page(cache, target), (struct site){ offset, page_offset(target) });
}

bool cache_defer_test(struct cache *cache, u64 target)
{
	struct code_page *page = cache_page(cache, target);

	if (page_entry(page, target))
		return page_owes_test(page, target);
	page->untested = page->untested ?: xcalloc(CODE_PAGE_SIZE / 8, 1);
	page->untested[page_offset(target) / 8] |= BIT(target % 8);
	return true;
}

void cache_add_landing(struct cache *cache, u64 address, u32 offset, u32 miss)
{
	u32 *bucket = &cache->buckets[address % NR_BUCKETS];
	struct code_page *page = cache_page(cache, address);

	cache_set_jump(cache, miss, landing_offset(cache, *bucket));
	*vec_push(&cache->landings) = (struct landing){ address, offset, miss, *bucket };
	*bucket = cache->landings.count - 1;
	*vec_push(&page->landings) = *bucket;
}

bool cache_has_landing(const struct cache *cache, u64 address)
{
	u32 index = cache->buckets[address % NR_BUCKETS];

	while (index && cache->landings.items[index].address != address)
		index = cache->landings.items[index].next;
	return index;
}

static void publish_bucket(struct cache *cache, u64 address)
{
	size_t bucket = address % NR_BUCKETS;

	atomic_store_explicit(&landing_table(cache)[bucket],
			      cache->address + landing_offset(cache, cache->buckets[bucket]),
			      memory_order_release);
}

void cache_publish(struct cache *cache, struct code_page *page)
{
	size_t count = 0;

	vec_for_each(site, &page->waiting) {
		if (page_entry(page, site->target))
			link_site(cache, page, *site);
		else
			page->waiting.items[count++] = *site;
	}
	page->waiting.count = count;
	while (cache->nr_published < cache->landings.count)
		publish_bucket(cache, cache->landings.items[cache->nr_published++].address);
}

static void unlink_landing(struct cache *cache, u32 index)
{
	struct landing *landings = cache->landings.items;
	u32 *bucket = &cache->buckets[landings[index].address % NR_BUCKETS];
	u32 before = *bucket, next = landings[index].next;

	if (before == index) {
		*bucket = next;
		publish_bucket(cache, landings[index].address);
		return;
	}
	while (landings[before].next != index)
		before = landings[before].next;
	landings[before].next = next;
	cache_set_jump(cache, landings[before].miss, landing_offset(cache, next));
}

/* Unlinks the sites and landings that lead to dropped translations of @page. */
static void unlink_dropped(struct cache *cache, struct code_page *page)
{
	size_t nr_sites = 0, nr_landings = 0;

	vec_for_each(site, &page->linked) {
		if (page_entry(page, site->target))
			page->linked.items[nr_sites++] = *site;
		else
			link_site(cache, page, *site);
	}
	page->linked.count = nr_sites;
	vec_for_each(index, &page->landings) {
		if (page_entry(page, cache->landings.items[*index].address))
			page->landings.items[nr_landings++] = *index;
		else
			unlink_landing(cache, *index);
	}
	page->landings.count = nr_landings;
}

/* @changed marks bytes of the page that begins @shift bytes after the start of the unit's page. */
static bool is_changed(const struct unit *unit, const u8 *changed, size_t shift)
{
	size_t start = max((size_t)unit->start, shift);
	size_t end = min((size_t)unit->end, (size_t)(shift + CODE_PAGE_SIZE));

	return start < end && (!changed || memchr(changed + start - shift, true, end - start));
}

bool cache_has_units(const struct cache *cache, const struct code_page *page, const u8 *changed)
{
	const struct code_page *before = cache_find_page(cache, page->address - CODE_PAGE_SIZE);

	vec_for_each(unit, &page->units)
		if (is_changed(unit, changed, 0))
			return true;
	if (before)
		vec_for_each(unit, &before->units)
			if (is_changed(unit, changed, CODE_PAGE_SIZE))
				return true;
	return false;
}

static void drop_units(struct cache *cache, struct code_page *page, const u8 *changed, size_t shift)
{
	size_t count = 0;

	vec_for_each(unit, &page->units) {
		if (is_changed(unit, changed, shift))
			page->entries[unit->start] = 0;
		else
			page->units.items[count++] = *unit;
	}
	if (count == page->units.count)
		return;
	page->units.count = count;
	unlink_dropped(cache, page);
}

void cache_drop_units(struct cache *cache, struct code_page *page, const u8 *changed)
{
	struct code_page *before = cache_find_page(cache, page->address - CODE_PAGE_SIZE);

	drop_units(cache, page, changed, 0);
	if (before)
		drop_units(cache, before, changed, CODE_PAGE_SIZE);
}

void cache_drop_page(struct cache *cache, struct code_page *page)
{
	free(page->entries);
	page->entries = NULL;
	page->units.count = 0;
	unlink_dropped(cache, page);
	cache_drop_units(cache, page, NULL);
}

bool cache_find_spot(const struct cache *cache, u64 rip, struct spot *spot)
{
	u64 offset = rip - cache->address, in_stubs = offset - STUBS_OFFSET;

	if (in_stubs < cache->stubs.count * sizeof(struct stub)) {
		*spot = (struct spot){
			.pc = cache->stubs.items[in_stubs / sizeof(struct stub)],
			.flags = in_stubs % sizeof(struct stub) ? SPOT_RCX_IN_LOG : 0,
		};
		return true;
	}
	if (offset >= cache->size)
		return false;
	*spot = cache->spots
			.items[vec_partition_point(&cache->spots, item, item->offset <= offset) -
			       1];
	if (spot->flags & SPOT_LINEAR)
		spot->pc += offset - spot->offset;
	return true;
}
