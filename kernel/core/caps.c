// SPDX-License-Identifier: GPL-2.0
/* What each CPU can do, and whether someone else is using it. */
#include <linux/percpu.h>
#include <linux/smp.h>

#include "core/config.h"

#define CORE_FLAGS                                                                               \
	(SIMPLE_PT_APPEND | SIMPLE_PT_FROM_EXEC | SIMPLE_PT_BY_COMM | SIMPLE_PT_NO_CHILDREN |    \
	 SIMPLE_PT_FORCE | SIMPLE_PT_STOP_TOGETHER | SIMPLE_PT_DETACHED | SIMPLE_PT_HOLD_FILES | \
	 SIMPLE_PT_ALL_MARKERS)

static DEFINE_PER_CPU(struct simple_pt_caps, spt_caps);
static DEFINE_PER_CPU(bool, spt_has_caps);

/*
 * Each CPU reads its own capabilities, because the cores of a hybrid processor differ.
 * Context: process, bound to the CPU that is coming online.
 */
void spt_caps_read(void)
{
	struct simple_pt_caps *caps = this_cpu_ptr(&spt_caps);

	if (this_cpu_read(spt_has_caps) || spt_hardware.read_caps(caps))
		return;
	caps->size = sizeof(*caps);
	caps->cpu = smp_processor_id();
	caps->config_flags |= CORE_FLAGS;
	/* Pairs with spt_cpu_caps(). */
	smp_store_release(this_cpu_ptr(&spt_has_caps), true);
}

/* Returns NULL unless @cpu has been online and can trace.  Context: any. */
const struct simple_pt_caps *spt_cpu_caps(u64 cpu)
{
	if (cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return NULL;
	/* Pairs with spt_caps_read(). */
	if (!smp_load_acquire(per_cpu_ptr(&spt_has_caps, cpu)))
		return NULL;
	return per_cpu_ptr(&spt_caps, cpu);
}

void spt_caps_fill_index(struct simple_pt_index *index)
{
	index->per_cpu_caps = (__force unsigned long)&spt_caps;
}

struct busy_search {
	const struct simple_pt_config *config;
	int cpu;
};

/* Context: interrupts off. */
static void note_if_busy(void *data)
{
	struct busy_search *search = data;

	if (spt_config_has_cpu(search->config, smp_processor_id()) && this_cpu_read(spt_has_caps) &&
	    spt_hardware.in_use())
		WRITE_ONCE(search->cpu, smp_processor_id());
}

/* Returns one of @config's CPUs that is tracing already, or -1. */
int spt_find_busy_cpu(const struct simple_pt_config *config)
{
	struct busy_search search = { config, -1 };

	on_each_cpu(note_if_busy, &search, true);
	return search.cpu;
}
