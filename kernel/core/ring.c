// SPDX-License-Identifier: GPL-2.0
/* The rings of a trace, one for each CPU. */
#include <linux/nospec.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "core/config.h"
#include "core/ring.h"
#include "simple-pt/knobs.h"

/* A smaller spill buffer would interrupt too often while it counts lost trace. */
#define SPILL_SIZE SZ_512K

static void ring_free(struct spt_ring *ring)
{
	if (!ring || --ring->nr_cpus)
		return;
	spt_buffer_free(ring->buffer);
	spt_buffer_free(ring->spill);
	kfree(ring);
}

static int no_memory(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	return spt_refuse(why, -ENOMEM, "no memory for a ring of %llu bytes on each CPU",
			  setup->config.buffer_size);
}

static int add_buffers(struct spt_ring *ring, const struct spt_setup *setup, unsigned int cpu,
		       struct simple_pt_refusal *why)
{
	const struct simple_pt_config *config = &setup->config;
	struct spt_buffer *buffer;

	if (spt_setup_uses_reserved(setup))
		buffer = spt_reserved_claim(config->buffer_size, cpu, why);
	else
		buffer = spt_buffer_create(config->buffer_size,
					   config->flags & SIMPLE_PT_SINGLE_RANGE, cpu);
	if (IS_ERR_OR_NULL(buffer))
		return buffer ? PTR_ERR(buffer) : no_memory(setup, why);
	ring->buffer = buffer;

	if (!(config->flags & SIMPLE_PT_STREAM))
		return 0;
	ring->spill = spt_buffer_create(SPILL_SIZE, false, cpu);
	return ring->spill ? 0 : no_memory(setup, why);
}

static struct spt_ring *find_shared_ring(struct spt_rings *rings, unsigned int cpu)
{
	u64 sink = spt_cpu_caps(cpu)->shared_sink;
	unsigned int other;

	if (!sink)
		return NULL;
	for_each_possible_cpu(other) {
		if (rings->of_cpu[other] && spt_cpu_caps(other)->shared_sink == sink)
			return rings->of_cpu[other];
	}
	return NULL;
}

/* The caller holds the CPU hotplug lock, and has checked @setup against @cpu. */
int spt_rings_add_cpu(struct spt_rings *rings, const struct spt_setup *setup, unsigned int cpu,
		      struct simple_pt_refusal *why)
{
	struct spt_ring *ring;
	int error;

	if (rings->of_cpu[cpu])
		return 0;

	ring = find_shared_ring(rings, cpu) ?:
		       kzalloc_node(sizeof(*ring), GFP_KERNEL, cpu_to_node(cpu));
	if (!ring)
		return no_memory(setup, why);
	error = ring->nr_cpus++ ? 0 : add_buffers(ring, setup, cpu, why);
	if (error) {
		ring_free(ring);
		return error;
	}
	/* Pairs with spt_rings_find(). */
	smp_store_release(&rings->of_cpu[cpu], ring);
	return 0;
}

/* Returns NULL if @cpu has no ring.  Context: any. */
struct spt_ring *spt_rings_find(struct spt_rings *rings, u64 cpu)
{
	if (cpu >= nr_cpu_ids)
		return NULL;
	/* Pairs with spt_rings_add_cpu(). */
	return smp_load_acquire(&rings->of_cpu[array_index_nospec(cpu, nr_cpu_ids)]);
}

bool spt_rings_are_none(const struct spt_rings *rings)
{
	return !memchr_inv(rings->of_cpu, 0, flex_array_size(rings, of_cpu, nr_cpu_ids));
}

static int check_total(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	u64 size = setup->config.buffer_size;
	unsigned int cpu, count = 0;

	for_each_online_cpu(cpu)
		count += spt_config_traces_cpu(&setup->config, cpu);
	if ((size >> PAGE_SHIFT) * count <= totalram_pages() / 2 || spt_setup_uses_reserved(setup))
		return 0;
	return spt_refuse(why, -ENOMEM, "%u rings of %llu bytes would take over half of memory",
			  count, size);
}

/* Returns an ERR_PTR() on failure.  The caller holds the CPU hotplug lock. */
struct spt_rings *spt_rings_create(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	struct spt_rings *rings;
	unsigned int cpu;
	int error = check_total(setup, why);

	if (error)
		return ERR_PTR(error);
	rings = kzalloc(struct_size(rings, of_cpu, nr_cpu_ids), GFP_KERNEL);
	if (!rings)
		return ERR_PTR(no_memory(setup, why));
	kref_init(&rings->users);

	for_each_online_cpu(cpu) {
		if (!spt_config_traces_cpu(&setup->config, cpu))
			continue;
		error = spt_rings_add_cpu(rings, setup, cpu, why);
		if (error) {
			spt_rings_put(rings);
			return ERR_PTR(error);
		}
	}
	return rings;
}

/* Whether rings that were made for @one can be reused for @other. */
bool spt_rings_interchangeable(const struct spt_setup *one, const struct spt_setup *other)
{
	u64 differences = one->config.flags ^ other->config.flags;

	return one->config.buffer_size == other->config.buffer_size &&
	       !(differences & (SIMPLE_PT_STREAM | SIMPLE_PT_SINGLE_RANGE)) &&
	       spt_setup_uses_reserved(one) == spt_setup_uses_reserved(other) &&
	       !memcmp(one->config.cpus, other->config.cpus, sizeof(one->config.cpus));
}

static void rings_free(struct kref *users)
{
	struct spt_rings *rings = container_of(users, struct spt_rings, users);
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		ring_free(rings->of_cpu[cpu]);
	kfree(rings);
}

/* @rings may be NULL. */
void spt_rings_put(struct spt_rings *rings)
{
	if (rings)
		kref_put(&rings->users, rings_free);
}

static void rewind_buffer(struct spt_buffer *buffer)
{
	WRITE_ONCE(buffer->written, 0);
	buffer->laps_unknown = false;
}

/* Also zeroes the memory.  simple-pt's tools assume a wrap if they find data after the offset. */
static void ring_empty(struct spt_ring *ring)
{
	if (ring->buffer->written || ring->interruptions || ring->errors)
		spt_buffer_zero(ring->buffer);
	rewind_buffer(ring->buffer);
	if (ring->spill)
		rewind_buffer(ring->spill);
	ring->consumed = 0;
	ring->loss = 0;
	ring->spilled = 0;
	ring->interruptions = 0;
	ring->errors = 0;
	ring->overflows = 0;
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
