// SPDX-License-Identifier: GPL-2.0
/* The memory that trace goes into. */
#include <linux/nospec.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "core.h"

/* Pages that are still mapped live on until they are unmapped. */
static void ring_free(struct spt_ring *ring)
{
	unsigned int region, page;

	for (region = 0; region < ring->nr_regions; region++) {
		for (page = 0; page < 1U << ring->order; page++)
			put_page(ring->regions[region] + page);
	}
	kfree(ring);
}

static struct spt_ring *ring_alloc(u64 size, unsigned int order, int node, gfp_t effort)
{
	gfp_t flags = GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN | effort;
	unsigned int nr_regions = size >> (PAGE_SHIFT + order);
	struct spt_ring *ring;

	ring = kzalloc_node(struct_size(ring, regions, nr_regions), GFP_KERNEL, node);
	if (!ring)
		return NULL;
	ring->size = size;
	ring->order = order;

	while (ring->nr_regions < nr_regions) {
		struct page *region = alloc_pages_node(node, flags, order);

		if (!region) {
			ring_free(ring);
			return NULL;
		}
		/* A mapping counts its references page by page. */
		split_page(region, order);
		ring->regions[ring->nr_regions++] = region;
		cond_resched();
	}
	return ring;
}

/* Hardware writes faster into large regions, but small ones are easier to come by. */
static struct spt_ring *ring_alloc_best(u64 size, const struct simple_pt_caps *caps)
{
	unsigned int min_order = get_order(DIV_ROUND_UP_ULL(size, caps->max_regions));
	int node = cpu_to_node(caps->cpu);
	unsigned int order;

	size = round_up(size, PAGE_SIZE << min_order);
	for (order = __ffs(size | SPT_MAX_REGION_SIZE) - PAGE_SHIFT; order > min_order; order--) {
		struct spt_ring *ring = ring_alloc(size, order, node, __GFP_NORETRY);

		if (ring)
			return ring;
	}
	return ring_alloc(size, min_order, node, __GFP_RETRY_MAYFAIL);
}

/* The caller holds the CPU hotplug lock, and has checked the size against @cpu's limit. */
int spt_rings_add_cpu(struct spt_rings *rings, unsigned int cpu)
{
	const struct simple_pt_caps *caps = spt_cpu_caps(cpu);
	struct spt_ring *ring;
	int error;

	if (rings->of_cpu[cpu])
		return 0;

	ring = ring_alloc_best(rings->requested_size, caps);
	if (!ring)
		return -ENOMEM;
	error = spt_hardware.attach_ring(ring, caps);
	if (error) {
		ring_free(ring);
		return error;
	}
	/* Pairs with spt_rings_find(). */
	smp_store_release(&rings->of_cpu[cpu], ring);
	return 0;
}

/* Returns NULL if @cpu has no ring.  Any context. */
struct spt_ring *spt_rings_find(struct spt_rings *rings, u64 cpu)
{
	if (cpu >= nr_cpu_ids)
		return NULL;
	/* Pairs with spt_rings_add_cpu(). */
	return smp_load_acquire(&rings->of_cpu[array_index_nospec(cpu, nr_cpu_ids)]);
}

/* Makes a ring for each online CPU.  The caller holds the CPU hotplug lock. */
struct spt_rings *spt_rings_create(u64 size, struct simple_pt_refusal *why)
{
	struct spt_rings *rings;
	unsigned int cpu;

	if ((size >> PAGE_SHIFT) * num_online_cpus() > totalram_pages() / 2) {
		spt_refuse(why, -ENOMEM, "%u rings of %llu bytes would take over half of memory",
			   num_online_cpus(), size);
		return NULL;
	}

	rings = kzalloc(struct_size(rings, of_cpu, nr_cpu_ids), GFP_KERNEL);
	if (!rings)
		goto no_memory;
	kref_init(&rings->users);
	rings->requested_size = size;

	for_each_online_cpu(cpu) {
		if (spt_rings_add_cpu(rings, cpu))
			goto no_memory;
	}
	return rings;

no_memory:
	spt_rings_put(rings);
	spt_refuse(why, -ENOMEM, "no memory for a ring of %llu bytes on each CPU", size);
	return NULL;
}

static void rings_free(struct kref *users)
{
	struct spt_rings *rings = container_of(users, struct spt_rings, users);
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		if (rings->of_cpu[cpu]) {
			spt_hardware.detach_ring(rings->of_cpu[cpu]);
			ring_free(rings->of_cpu[cpu]);
		}
	}
	kfree(rings);
}

/* @rings may be NULL. */
void spt_rings_put(struct spt_rings *rings)
{
	if (rings)
		kref_put(&rings->users, rings_free);
}

/* Zeroes the ring too: old clients take anything else after the write offset for a wrap. */
static void ring_empty(struct spt_ring *ring)
{
	bool dirty = ring->written || ring->interruptions || ring->errors;
	unsigned int region;

	for (region = 0; dirty && region < ring->nr_regions; region++) {
		memset(page_address(ring->regions[region]), 0, spt_region_size(ring));
		cond_resched();
	}
	ring->written = 0;
	ring->laps_unknown = false;
	ring->interruptions = 0;
	ring->errors = 0;
}

/* No CPU may be armed with any of @rings. */
void spt_rings_empty(struct spt_rings *rings)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct spt_ring *ring = spt_rings_find(rings, cpu);

		if (ring)
			ring_empty(ring);
	}
}

/* Maps as much of @ring as @vma covers, which is no more than all of it. */
int spt_ring_map(const struct spt_ring *ring, struct vm_area_struct *vma)
{
	unsigned long index;

	for (index = 0; index < vma_pages(vma); index++) {
		struct page *region = ring->regions[index >> ring->order];
		int error = vm_insert_page(vma, vma->vm_start + index * PAGE_SIZE,
					   region + index % BIT(ring->order));

		if (error)
			return error;
		cond_resched();
	}
	return 0;
}
