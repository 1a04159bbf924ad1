// SPDX-License-Identifier: GPL-2.0
/*
 * The state of each CPU:
 *
 *            arm            enable
 *     idle <-----> armed <---------> enabled
 *           disarm          disable
 *
 * A CPU is armed from a trace's start to its stop, and enabled while it runs a task that is to be
 * traced.  Only an enabled CPU has anything of ours in its registers.  All four transitions
 * concern the calling CPU, and need interrupts off.
 */
#include <linux/percpu.h>
#include <linux/smp.h>

#include "core.h"

struct spt_cpu {
	struct simple_pt_caps caps;
	bool has_caps;
	struct spt_ring *ring; /* NULL when idle */
	const struct simple_pt_config *config;
	bool enabled;
};

static DEFINE_PER_CPU(struct spt_cpu, spt_cpus);

/* Runs bound to a CPU that is coming online.  The cores of a hybrid processor differ. */
void spt_cpu_read_caps(void)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	if (cpu->has_caps || spt_hardware.read_caps(&cpu->caps))
		return;
	cpu->caps.cpu = smp_processor_id();
	/* The core does these itself, whatever the hardware. */
	cpu->caps.config_flags |= SIMPLE_PT_APPEND | SIMPLE_PT_FROM_EXEC;
	/* Pairs with spt_cpu_caps(). */
	smp_store_release(&cpu->has_caps, true);
}

/* Returns NULL unless @cpu has been online and can trace.  Any context. */
const struct simple_pt_caps *spt_cpu_caps(u64 cpu)
{
	struct spt_cpu *state;

	if (cpu >= nr_cpu_ids || !cpu_possible(cpu))
		return NULL;
	state = per_cpu_ptr(&spt_cpus, cpu);
	/* Pairs with spt_cpu_read_caps(). */
	return smp_load_acquire(&state->has_caps) ? &state->caps : NULL;
}

static void note_if_busy(void *busy_cpu)
{
	if (this_cpu_read(spt_cpus.has_caps) && spt_hardware.in_use())
		WRITE_ONCE(*(int *)busy_cpu, smp_processor_id());
}

/* Returns a CPU that is tracing already, or -1. */
int spt_cpu_find_busy(void)
{
	int busy_cpu = -1;

	on_each_cpu(note_if_busy, &busy_cpu, true);
	return busy_cpu;
}

/* @ring and @config stay valid and unchanged until the CPU is disarmed. */
void spt_cpu_arm(struct spt_ring *ring, const struct simple_pt_config *config)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	lockdep_assert_irqs_disabled();
	cpu->ring = ring;
	cpu->config = config;
}

void spt_cpu_disarm(void)
{
	spt_cpu_disable();
	this_cpu_write(spt_cpus.ring, NULL);
}

/* Does nothing unless the CPU is armed. */
void spt_cpu_enable(void)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	lockdep_assert_irqs_disabled();
	if (!cpu->ring || cpu->enabled)
		return;
	if (spt_hardware.in_use()) {
		cpu->ring->interruptions++;
		return;
	}
	cpu->enabled = true;
	spt_hardware.enable(cpu->ring, cpu->config);
}

/* Does nothing unless the CPU is enabled. */
void spt_cpu_disable(void)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	lockdep_assert_irqs_disabled();
	if (!cpu->enabled)
		return;
	spt_hardware.disable(cpu->ring);
	cpu->enabled = false;
}
