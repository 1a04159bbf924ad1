// SPDX-License-Identifier: GPL-2.0
/*
 * The tables of physical addresses (ToPA) that describe a ring, and positions in them.
 *
 * The hardware does not count how often it has gone round, but it does say which table it is in.
 * So a ring has three tables, all listing the same regions:
 *
 *     first lap --> second lap --> later laps --.
 *                                      ^--------'
 *
 * Every enable begins in the first.  At the disable, the table tells for certain whether the ring
 * has wrapped since, without an interrupt and without guessing from its contents.
 *
 * Parts with single-entry ToPA (Broadwell) cannot link to another table.  They get only one.
 */
#include <linux/bitfield.h>
#include <linux/slab.h>
#include <asm/io.h>

#include "pt.h"

#define ENTRY_END  BIT_ULL(0)
#define ENTRY_SIZE GENMASK_ULL(9, 6)

#define POINTERS_ONES	GENMASK_ULL(6, 0)
#define POINTERS_ENTRY	GENMASK_ULL(31, 7)
#define POINTERS_OFFSET GENMASK_ULL(63, 32)

#define MAX_TABLES 3

struct pt_topa {
	unsigned int nr_tables;
	u64 *tables[MAX_TABLES];
};

void pt_topa_detach(struct spt_ring *ring)
{
	struct pt_topa *topa = ring->hardware_data;
	unsigned int lap;

	for (lap = 0; lap < topa->nr_tables; lap++)
		free_page((unsigned long)topa->tables[lap]);
	kfree(topa);
}

int pt_topa_attach(struct spt_ring *ring, const struct simple_pt_caps *caps)
{
	struct pt_topa *topa = kzalloc(sizeof(*topa), GFP_KERNEL);
	unsigned int lap, region;
	u64 *next = NULL;

	if (!topa)
		return -ENOMEM;
	topa->nr_tables = caps->max_regions > 1 ? MAX_TABLES : 1;
	ring->hardware_data = topa;

	for (lap = topa->nr_tables; lap--;) {
		u64 *table = (u64 *)get_zeroed_page(GFP_KERNEL);

		if (!table) {
			pt_topa_detach(ring);
			return -ENOMEM;
		}
		for (region = 0; region < ring->nr_regions; region++)
			table[region] = page_to_phys(ring->regions[region]) |
					FIELD_PREP(ENTRY_SIZE, ring->order);
		table[region] = virt_to_phys(next ?: table) | ENTRY_END;
		topa->tables[lap] = table;
		next = table;
	}
	return 0;
}

/* Returns the index of the table at @base, or -1.  Any context, like all that follows. */
static int lap_of(const struct spt_ring *ring, u64 base)
{
	const struct pt_topa *topa = ring->hardware_data;
	unsigned int lap;

	for (lap = 0; lap < topa->nr_tables; lap++) {
		if (virt_to_phys(topa->tables[lap]) == base)
			return lap;
	}
	return -1;
}

bool pt_topa_owns(const struct spt_ring *ring, u64 base)
{
	return lap_of(ring, base) >= 0;
}

/* Where the hardware is to go on. */
struct pt_output pt_topa_position(const struct spt_ring *ring)
{
	const struct pt_topa *topa = ring->hardware_data;
	u64 offset = ring->written % ring->size;

	return (struct pt_output){
		.base = virt_to_phys(topa->tables[0]),
		.pointers = POINTERS_ONES |
			    FIELD_PREP(POINTERS_ENTRY, offset / spt_region_size(ring)) |
			    FIELD_PREP(POINTERS_OFFSET, offset % spt_region_size(ring)),
	};
}

/*
 * With one table and one region, only the contents tell.  The ring began as zeros, so trace
 * ahead of the hardware is from an earlier lap.  Trace has no long runs of zeros, but the last few
 * bytes of the ring can be; then the PSB that opened the ring will have been overwritten.
 */
static bool contents_show_wrap(const struct spt_ring *ring, u64 offset)
{
	static const u8 psb_start[] = { 0x02, 0x82, 0x02, 0x82, 0x02, 0x82 };
	const u8 *bytes = page_address(ring->regions[0]);
	const size_t probe_size = 256;
	const u8 *first;

	if (offset + probe_size <= ring->size)
		return memchr_inv(bytes + offset, 0, probe_size);
	if (memchr_inv(bytes + offset, 0, ring->size - offset))
		return true;
	first = memchr_inv(bytes, 0, probe_size);
	return !first || memcmp(first, psb_start, sizeof(psb_start));
}

/* Accounts for what was written between pt_topa_position() and @output, which is in @ring. */
void pt_topa_advance(struct spt_ring *ring, struct pt_output output)
{
	const struct pt_topa *topa = ring->hardware_data;
	u64 began = ring->written % ring->size;
	u64 ended = FIELD_GET(POINTERS_ENTRY, output.pointers) * spt_region_size(ring) +
		    FIELD_GET(POINTERS_OFFSET, output.pointers);
	unsigned int laps = lap_of(ring, output.base);

	if (ended > ring->size) {
		ring->errors++;
		return;
	}

	if (topa->nr_tables > 1) {
		ring->laps_unknown |= laps == topa->nr_tables - 1;
	} else {
		bool first_lap = ring->written < ring->size;

		laps = ended < began || (first_lap && contents_show_wrap(ring, ended));
		ring->laps_unknown |= laps;
	}
	WRITE_ONCE(ring->written, ring->written - began + laps * ring->size + ended);
}
