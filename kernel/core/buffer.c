// SPDX-License-Identifier: GPL-2.0
/* Allocates and maps the memory that the hardware writes trace into. */
#include <linux/io.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "core/config.h"
#include "core/ring.h"
#include "simple-pt/knobs.h"

/* Pages that are still mapped live on until they are unmapped. */
static void free_memory(struct spt_buffer *buffer)
{
	unsigned int region, page;

	for (region = 0; region < buffer->nr_regions; region++) {
		for (page = 0; page < 1U << buffer->order; page++)
			put_page(virt_to_page(buffer->regions[region].bytes) + page);
	}
	kvfree(buffer);
}

static struct spt_buffer *allocate(u64 size, unsigned int order, int node, gfp_t effort)
{
	gfp_t flags = GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | effort;
	unsigned int nr_regions = size >> (PAGE_SHIFT + order);
	struct spt_buffer *buffer;

	buffer = kvzalloc_node(struct_size(buffer, regions, nr_regions), GFP_KERNEL, node);
	if (!buffer)
		return NULL;
	buffer->size = size;
	buffer->order = order;

	while (buffer->nr_regions < nr_regions) {
		struct page *page = alloc_pages_node(node, flags, order);

		if (!page) {
			free_memory(buffer);
			return NULL;
		}
		/* vm_insert_page() takes a reference to each page by itself. */
		split_page(page, order);
		buffer->regions[buffer->nr_regions++] =
			(struct spt_region){ page_address(page), page_to_phys(page) };
		cond_resched();
	}
	return buffer;
}

/*
 * Tries the largest regions first, because the hardware writes those faster, and falls back to
 * smaller ones if memory is fragmented.  The hardware can interrupt only at the end of a region, so
 * a buffer should have at least SPT_SERVICES_PER_LAP of them.
 */
static struct spt_buffer *allocate_best(u64 size, u64 max_regions, int node)
{
	unsigned int min_order = get_order(DIV_ROUND_UP_ULL(size, max_regions));
	unsigned int order;

	for (order = __ffs(size | SPT_MAX_REGION_SIZE) - PAGE_SHIFT; order > min_order; order--) {
		struct spt_buffer *buffer;

		if (size >> (PAGE_SHIFT + order) < SPT_SERVICES_PER_LAP)
			continue;
		buffer = allocate(size, order, node, __GFP_NORETRY);
		if (buffer)
			return buffer;
	}
	return allocate(size, min_order, node, __GFP_RETRY_MAYFAIL);
}

/* Returns NULL for lack of memory.  @size is within @cpu's limit. */
struct spt_buffer *spt_buffer_create(u64 size, bool single_range, unsigned int cpu)
{
	const struct simple_pt_caps *caps = spt_cpu_caps(cpu);
	u64 few_regions = single_range ? 1 : caps->max_buffer_size / SPT_MAX_REGION_SIZE;
	struct spt_buffer *buffer;

	/* Round the size up, so that it can be divided into large regions. */
	size = round_up(size, PAGE_SIZE << get_order(DIV_ROUND_UP_ULL(size, few_regions)));
	buffer = allocate_best(size, single_range ? 1 : caps->max_regions, cpu_to_node(cpu));
	if (!buffer)
		return NULL;
	buffer->single_range = single_range;
	if (spt_hardware.attach_buffer(buffer, caps)) {
		free_memory(buffer);
		return NULL;
	}
	return buffer;
}

/* @buffer may be NULL. */
void spt_buffer_free(struct spt_buffer *buffer)
{
	if (!buffer)
		return;
	spt_hardware.detach_buffer(buffer);
	if (buffer->reserved)
		spt_reserved_release(buffer);
	else
		free_memory(buffer);
}

void spt_buffer_zero(struct spt_buffer *buffer)
{
	unsigned int region;

	for (region = 0; region < buffer->nr_regions; region++) {
		memset(buffer->regions[region].bytes, 0, spt_region_size(buffer));
		cond_resched();
	}
}

/* Maps as much of @buffer as @vma covers, which is no more than all of it. */
int spt_buffer_map(const struct spt_buffer *buffer, struct vm_area_struct *vma)
{
	unsigned long index;

	if (buffer->reserved)
		return remap_pfn_range(vma, vma->vm_start, PHYS_PFN(buffer->regions[0].address),
				       vma->vm_end - vma->vm_start, vma->vm_page_prot);

	for (index = 0; index < vma_pages(vma); index++) {
		struct page *first = virt_to_page(buffer->regions[index >> buffer->order].bytes);
		int error = vm_insert_page(vma, vma->vm_start + index * PAGE_SIZE,
					   first + index % BIT(buffer->order));

		if (error)
			return error;
		cond_resched();
	}
	return 0;
}
