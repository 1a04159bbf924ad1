// SPDX-License-Identifier: GPL-2.0
/*
 * The tables of physical addresses (ToPA) that describe a buffer, and positions in them.
 * They are edited only while the trace is off, because the hardware may cache them.
 *
 * The hardware does not count how often it has gone round, but it does say which table it is in.
 * So a buffer has three tables, all listing the same regions:
 *
 *     first lap --> second lap --> later laps --.
 *                                      ^--------'
 *
 * Every stretch begins in the first, and interrupts end it long before it reaches the third.  So
 * the count of bytes is exact even if some interrupts are missed, and we know when it is not.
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

#define NR_TABLES 3

/* How long before the end of its region a single-entry part may interrupt. */
#define EARLY_INTERRUPT 512

struct pt_topa {
	u64 *tables[NR_TABLES];
};

static u64 *table_of(const struct spt_buffer *buffer, unsigned int lap)
{
	const struct pt_topa *topa = buffer->hardware_data;

	return topa->tables[lap];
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

	for (lap = 0; lap < NR_TABLES; lap++) {
		u64 *table = table_of(buffer, lap);

		for (region = 0; region < buffer->nr_regions; region++)
			table[region] = entry_for(buffer, region);
		table[region] =
			virt_to_phys(table_of(buffer, min(lap + 1, NR_TABLES - 1U))) | ENTRY_END;
	}
}

void pt_topa_detach(struct spt_buffer *buffer)
{
	unsigned int lap;

	for (lap = 0; buffer->hardware_data && lap < NR_TABLES; lap++)
		free_page((unsigned long)table_of(buffer, lap));
	kfree(buffer->hardware_data);
}

int pt_topa_attach(struct spt_buffer *buffer, const struct simple_pt_caps *caps)
{
	unsigned int lap, nr_tables = pt_has_linked_tables() ? NR_TABLES : 1;
	struct pt_topa *topa;

	if (buffer->single_range)
		return 0;
	topa = kzalloc(sizeof(*topa), GFP_KERNEL);
	if (!topa)
		return -ENOMEM;
	buffer->hardware_data = topa;

	for (lap = 0; lap < nr_tables; lap++) {
		topa->tables[lap] = (u64 *)get_zeroed_page(GFP_KERNEL);
		if (!topa->tables[lap]) {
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

/* Returns the index of the table at @base, or -1.  Any context, like all that follows. */
static int lap_of(const struct spt_buffer *buffer, u64 base)
{
	unsigned int lap;

	for (lap = 0; lap < NR_TABLES && table_of(buffer, lap); lap++) {
		if (virt_to_phys(table_of(buffer, lap)) == base)
			return lap;
	}
	return -1;
}

static bool owns_table(const struct spt_buffer *buffer, u64 base)
{
	return lap_of(buffer, base) >= 0;
}

static unsigned int region_at(const struct spt_buffer *buffer, u64 position)
{
	return position % buffer->size / spt_region_size(buffer);
}

static struct pt_output output_at(const struct spt_buffer *buffer, unsigned int entry)
{
	u64 offset = buffer->written % spt_region_size(buffer);

	return (struct pt_output){
		.base = virt_to_phys(table_of(buffer, 0)),
		.pointers = PT_POINTERS_ONES | FIELD_PREP(PT_POINTERS_ENTRY, entry) |
			    FIELD_PREP(PT_POINTERS_OFFSET, offset),
	};
}

/* At a STOP entry the offset stays at the region's end, where a stop range never leaves it. */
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

	table_of(buffer, lap)[region] = entry_for(buffer, region) | attributes;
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
	u64 in_lap =
		FIELD_GET(PT_POINTERS_ENTRY, output.pointers) * spt_region_size(buffer) + offset;
	int lap = lap_of(buffer, output.base);
	u64 written = rounddown(buffer->written, buffer->size) + lap * buffer->size + in_lap;

	mark_limit(stretch, false);
	if (lap < 0)
		return SPT_ENDED_TAKEN;
	if (in_lap > buffer->size || written < buffer->written)
		return SPT_ENDED_IN_ERROR;
	buffer->laps_unknown |= lap == NR_TABLES - 1;
	pt_publish(buffer, written);
	return ending_at(buffer, offset, stopped);
}

const struct pt_scheme pt_linked_tables = { begin_linked, owns_table, end_linked };

/* Any limit lies beyond the end of this region. */
static struct pt_output begin_single_entry(const struct spt_stretch *stretch)
{
	const struct spt_buffer *buffer = stretch->buffer;
	u64 *table = table_of(buffer, 0);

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
	/* Zeros are PAD packets. */
	if (size - offset <= EARLY_INTERRUPT) {
		memset(buffer->regions[region_at(buffer, buffer->written)].bytes + offset, 0,
		       size - offset);
		used = size;
	}
	pt_publish(buffer, round_down(buffer->written, size) + used);
	return ending_at(buffer, offset, stopped);
}

const struct pt_scheme pt_single_entry = { begin_single_entry, owns_table, end_single_entry };
