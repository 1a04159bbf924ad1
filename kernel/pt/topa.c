// SPDX-License-Identifier: GPL-2.0
/*
 * The tables of physical addresses (ToPA) that describe a buffer, and positions in them.
 * They are edited only while the trace is off, because the hardware may cache them.
 *
 * The hardware does not count how often it has wrapped, but it does say which table it is in.  So
 * we list a buffer's regions three times, in three chains of tables that lead into each other:
 *
 *     first lap --> second lap --> later laps --.
 *                                      ^--------'
 *
 * Each enable starts in the first chain, and an interrupt normally comes long before the third is
 * reached.  So the byte count is exact even if some interrupts are missed.  If the hardware is in
 * the third chain, we know that the count may be too low.
 *
 * Parts with single-entry ToPA (Broadwell) take one region at a time, and stop at its end.  Their
 * interrupt comes a little before that, in time to move on to the next.
 */
#include <linux/bitfield.h>
#include <linux/io.h>
#include <linux/slab.h>

#include "pt.h"

#define ENTRY_END  BIT_ULL(0)
#define ENTRY_INT  BIT_ULL(2)
#define ENTRY_STOP BIT_ULL(4)
#define ENTRY_SIZE GENMASK_ULL(9, 6)

#define NR_LAPS 3

/* How long before the end of its region a single-entry part may interrupt. */
#define EARLY_INTERRUPT 512

struct pt_topa {
	unsigned int tables_per_lap;
	unsigned int nr_tables;
	u64 *tables[]; /* in the order in which they are linked */
};

/* The table that lists @region in @lap. */
static u64 *table_of(const struct spt_buffer *buffer, unsigned int lap, unsigned int region)
{
	const struct pt_topa *topa = buffer->hardware_data;

	return topa->tables[lap * topa->tables_per_lap + region / PT_TOPA_ENTRIES];
}

static u64 entry_for(const struct spt_buffer *buffer, unsigned int region)
{
	unsigned int spacing = max(buffer->nr_regions / SPT_SERVICES_PER_LAP, 1U);

	return buffer->regions[region].address | FIELD_PREP(ENTRY_SIZE, buffer->order) |
	       ((region + 1) % spacing ? 0 : ENTRY_INT);
}

static void fill_linked_tables(const struct spt_buffer *buffer)
{
	unsigned int lap, region;

	for (lap = 0; lap < NR_LAPS; lap++) {
		for (region = 0; region < buffer->nr_regions; region++) {
			u64 *entry = table_of(buffer, lap, region) + region % PT_TOPA_ENTRIES;
			const u64 *next = region + 1 < buffer->nr_regions ?
						  table_of(buffer, lap, region + 1) :
						  table_of(buffer, min(lap + 1, NR_LAPS - 1U), 0);

			entry[0] = entry_for(buffer, region);
			/* The next region overwrites this link, unless the table is full. */
			entry[1] = virt_to_phys((void *)next) | ENTRY_END;
		}
	}
}

void pt_topa_detach(struct spt_buffer *buffer)
{
	struct pt_topa *topa = buffer->hardware_data;
	unsigned int i;

	for (i = 0; topa && i < topa->nr_tables; i++)
		free_page((unsigned long)topa->tables[i]);
	kvfree(topa);
}

int pt_topa_attach(struct spt_buffer *buffer, const struct simple_pt_caps *caps)
{
	unsigned int tables_per_lap = DIV_ROUND_UP(buffer->nr_regions, PT_TOPA_ENTRIES);
	unsigned int i, nr_tables = pt_has_linked_tables() ? NR_LAPS * tables_per_lap : 1;
	struct pt_topa *topa;

	if (buffer->single_range)
		return 0;
	topa = kvzalloc(struct_size(topa, tables, nr_tables), GFP_KERNEL);
	if (!topa)
		return -ENOMEM;
	topa->tables_per_lap = tables_per_lap;
	topa->nr_tables = nr_tables;
	buffer->hardware_data = topa;

	for (i = 0; i < nr_tables; i++) {
		topa->tables[i] = (u64 *)get_zeroed_page(GFP_KERNEL);
		if (!topa->tables[i]) {
			pt_topa_detach(buffer);
			return -ENOMEM;
		}
	}
	if (pt_has_linked_tables())
		fill_linked_tables(buffer);
	else
		buffer->needs_timer = true;
	return 0;
}

/* Context: any, as for the rest of this file. */
static unsigned int region_at(const struct spt_buffer *buffer, u64 position)
{
	return position % buffer->size / spt_region_size(buffer);
}

/* Returns the index of the table at @base, or -1.  The search starts where the stretch began. */
static int find_table(const struct spt_buffer *buffer, u64 base)
{
	const struct pt_topa *topa = buffer->hardware_data;
	unsigned int i = region_at(buffer, buffer->written) / PT_TOPA_ENTRIES;

	for (; i < topa->nr_tables; i++) {
		if (virt_to_phys(topa->tables[i]) == base)
			return i;
	}
	return -1;
}

static bool owns_table(const struct spt_buffer *buffer, u64 base)
{
	return find_table(buffer, base) >= 0;
}

/* @region is the one with the write position, or 0 for single-entry ToPA. */
static struct pt_output output_at(const struct spt_buffer *buffer, unsigned int region)
{
	u64 offset = buffer->written % spt_region_size(buffer);

	return (struct pt_output){
		.base = virt_to_phys(table_of(buffer, 0, region)),
		.pointers = PT_POINTERS_ONES |
			    FIELD_PREP(PT_POINTERS_ENTRY, region % PT_TOPA_ENTRIES) |
			    FIELD_PREP(PT_POINTERS_OFFSET, offset),
	};
}

/* A STOP entry leaves the offset at the region's end.  A stop range never does. */
static enum spt_ending ending_at(const struct spt_buffer *buffer, u64 offset, bool stopped)
{
	if (!stopped)
		return SPT_ENDED_WELL;
	return offset == spt_region_size(buffer) ? SPT_ENDED_FULL : SPT_ENDED_IN_STOP_RANGE;
}

/* Gives the entry whose region ends at @position these @attributes, besides its usual ones. */
static void mark_entry(const struct spt_buffer *buffer, u64 position, u64 attributes)
{
	unsigned int lap = (position - 1) / buffer->size - buffer->written / buffer->size;
	unsigned int region = region_at(buffer, position - 1);

	table_of(buffer, lap, region)[region % PT_TOPA_ENTRIES] =
		entry_for(buffer, region) | attributes;
}

static void mark_limit(const struct spt_stretch *stretch, bool set)
{
	const struct spt_buffer *buffer = stretch->buffer;

	if (!stretch->limit)
		return;
	mark_entry(buffer, stretch->limit - spt_region_size(buffer), set ? ENTRY_INT : 0);
	mark_entry(buffer, stretch->limit, set ? ENTRY_INT | ENTRY_STOP : 0);
}

static struct pt_output begin_linked(const struct spt_stretch *stretch)
{
	mark_limit(stretch, true);
	return output_at(stretch->buffer, region_at(stretch->buffer, stretch->buffer->written));
}

static enum spt_ending end_linked(const struct spt_stretch *stretch, struct pt_output output,
				  bool stopped)
{
	struct spt_buffer *buffer = stretch->buffer;
	u64 offset = FIELD_GET(PT_POINTERS_OFFSET, output.pointers);
	const struct pt_topa *topa = buffer->hardware_data;
	int table = find_table(buffer, output.base);
	unsigned int lap = table / topa->tables_per_lap;
	u64 region = table % topa->tables_per_lap * PT_TOPA_ENTRIES +
		     FIELD_GET(PT_POINTERS_ENTRY, output.pointers);
	u64 in_lap = region * spt_region_size(buffer) + offset;
	u64 written = rounddown(buffer->written, buffer->size) + lap * buffer->size + in_lap;

	mark_limit(stretch, false);
	if (table < 0)
		return SPT_ENDED_TAKEN;
	if (in_lap > buffer->size || written < buffer->written)
		return SPT_ENDED_IN_ERROR;
	buffer->laps_unknown |= lap == NR_LAPS - 1;
	pt_publish(buffer, written);
	return ending_at(buffer, offset, stopped);
}

const struct pt_scheme pt_linked_tables = { begin_linked, owns_table, end_linked };

/* A stream's limit is always beyond the end of this region, so it needs no marking. */
static struct pt_output begin_single_entry(const struct spt_stretch *stretch)
{
	const struct spt_buffer *buffer = stretch->buffer;
	u64 *table = table_of(buffer, 0, 0);

	table[0] = entry_for(buffer, region_at(buffer, buffer->written)) | ENTRY_INT | ENTRY_STOP;
	table[1] = virt_to_phys(table) | ENTRY_END;
	return output_at(buffer, 0);
}

static enum spt_ending end_single_entry(const struct spt_stretch *stretch, struct pt_output output,
					bool stopped)
{
	struct spt_buffer *buffer = stretch->buffer;
	u64 offset = FIELD_GET(PT_POINTERS_OFFSET, output.pointers);
	size_t size = spt_region_size(buffer);
	u64 used = offset;

	if (!owns_table(buffer, output.base))
		return SPT_ENDED_TAKEN;
	if (offset > size || offset < buffer->written % size)
		return SPT_ENDED_IN_ERROR;
	/* The interrupt came early.  Fill the region's rest with zeros, which are PAD packets. */
	if (size - offset <= EARLY_INTERRUPT) {
		memset(buffer->regions[region_at(buffer, buffer->written)].bytes + offset, 0,
		       size - offset);
		used = size;
	}
	pt_publish(buffer, round_down(buffer->written, size) + used);
	return ending_at(buffer, offset, stopped);
}

const struct pt_scheme pt_single_entry = { begin_single_entry, owns_table, end_single_entry };
