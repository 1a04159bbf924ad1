// SPDX-License-Identifier: GPL-2.0
/* Rings at physical addresses of the user's choice, where they can outlast a warm reset. */
#include <linux/io.h>
#include <linux/ioport.h>
#include <linux/module.h>
#include <linux/slab.h>

#include "core/config.h"
#include "core/ring.h"
#include "simple-pt/knobs.h"

static unsigned long sro_bases[MAX_NUMNODES];
static unsigned int nr_sro_bases;

/* The kernel refuses a hardware parameter such as this under any level of lockdown. */
module_param_hw_array(sro_bases, ulong, iomem, &nr_sro_bases, 0400);
MODULE_PARM_DESC(sro_bases, "For single_range: the page frame of reserved memory on each node");

/* Context: any. */
bool spt_reserved_is_given(void)
{
	return nr_sro_bases;
}

/* Runs in the process that loads the module. */
int spt_reserved_check(bool single_range, struct simple_pt_refusal *why)
{
	if (!nr_sro_bases)
		return 0;
	if (!capable(CAP_SYS_RAWIO))
		return spt_refuse(why, -EPERM, "sro_bases needs CAP_SYS_RAWIO");
	if (!single_range)
		return spt_refuse(why, -EINVAL, "sro_bases needs single_range=1");
	if (nr_sro_bases != nr_node_ids)
		return spt_refuse(why, -EINVAL, "sro_bases needs %u values, one for each node",
				  nr_node_ids);
	return 0;
}

/* The rings of a node's CPUs lie side by side, in the order of their numbers. */
static int find_address(u64 size, unsigned int cpu, phys_addr_t *address,
			struct simple_pt_refusal *why)
{
	unsigned long frame = sro_bases[cpu_to_node(cpu)];
	unsigned int other;

	if (frame >> (MAX_PHYSMEM_BITS - PAGE_SHIFT) || !IS_ALIGNED(PFN_PHYS(frame), size))
		return spt_refuse(why, -EINVAL,
				  "sro_bases: frame %#lx is too high, or not aligned to the ring",
				  frame);
	*address = PFN_PHYS(frame);
	for_each_possible_cpu(other) {
		if (other < cpu && cpu_to_node(other) == cpu_to_node(cpu))
			*address += size;
	}
	return 0;
}

/* Returns an ERR_PTR() on failure.  @size is a power of two. */
struct spt_buffer *spt_reserved_claim(u64 size, unsigned int cpu, struct simple_pt_refusal *why)
{
	struct spt_buffer *buffer;
	phys_addr_t address = 0;
	int error = find_address(size, cpu, &address, why);

	if (error)
		return ERR_PTR(error);
	/* This refuses the kernel's own memory, and that of other drivers. */
	if (!request_mem_region(address, size, "simple-pt"))
		return ERR_PTR(spt_refuse(why, -EBUSY, "sro_bases: the memory at %pa is in use",
					  &address));

	buffer = kzalloc(struct_size(buffer, regions, 1), GFP_KERNEL);
	if (!buffer)
		goto release;
	buffer->size = size;
	buffer->single_range = true;
	buffer->reserved = true;
	buffer->order = get_order(size);
	buffer->nr_regions = 1;
	buffer->regions[0] = (struct spt_region){ memremap(address, size, MEMREMAP_WB), address };
	if (!buffer->regions[0].bytes)
		goto free;
	if (spt_hardware.attach_buffer(buffer, spt_cpu_caps(cpu)))
		goto unmap;
	/* The memory will be mapped into user space, so erase what it held. */
	spt_buffer_zero(buffer);
	return buffer;

unmap:
	memunmap(buffer->regions[0].bytes);
free:
	kfree(buffer);
release:
	release_mem_region(address, size);
	return ERR_PTR(spt_refuse(why, -ENOMEM, "sro_bases: cannot map %pa", &address));
}

void spt_reserved_release(struct spt_buffer *buffer)
{
	memunmap(buffer->regions[0].bytes);
	release_mem_region(buffer->regions[0].address, buffer->size);
	kfree(buffer);
}
