// SPDX-License-Identifier: GPL-2.0
/*
 * Programs Intel PT's registers.
 *
 * perf's driver caches what it wrote to the output and address registers, and does not write the
 * same value again.  If we left our values there, perf would trace into our pages, even after they
 * were freed.  So each enable saves the registers, and each disable restores them.
 * Context: the CPU concerned, with interrupts off.
 */
#include <linux/bitfield.h>
#include <linux/percpu.h>
#include <asm/msr.h>

#include "pt.h"
#include "simple-pt/pttp.h"

#define CONTROL_RANGE_SHIFT(range) (RTIT_CTL_ADDR0_OFFSET + 4 * (range))
#define MSR_RANGE_FIRST(range)	   (MSR_IA32_RTIT_ADDR0_A + 2 * (range))
#define MSR_RANGE_LAST(range)	   (MSR_IA32_RTIT_ADDR0_B + 2 * (range))

struct pt_registers {
	u64 control;
	u64 status;
	struct pt_output output;
	u64 range_first[SIMPLE_PT_MAX_RANGES];
	u64 range_last[SIMPLE_PT_MAX_RANGES];
};

struct pt_cpu {
	u64 control; /* ours while we have the registers, otherwise 0 */
	struct pt_registers found;
};

static DEFINE_PER_CPU(struct pt_cpu, pt_cpus);

static u64 read_register(u32 number)
{
	u64 value;

	rdmsrq(number, value);
	trace_msr(number, value, true, false);
	return value;
}

/* Older parts refuse TraceEn while VMX is on.  pt_disable() notices, and counts it. */
static void write_register(u32 number, u64 value)
{
	int error = wrmsrq_safe(number, value);

	trace_msr(number, value, false, error);
}

static struct pt_output read_output(void)
{
	return (struct pt_output){
		.base = read_register(MSR_IA32_RTIT_OUTPUT_BASE),
		.pointers = read_register(MSR_IA32_RTIT_OUTPUT_MASK),
	};
}

/* Like write_registers(), leaves out the ranges that @config does not use. */
static void read_registers(struct pt_registers *registers, const struct simple_pt_config *config)
{
	unsigned int i;

	registers->control = read_register(MSR_IA32_RTIT_CTL);
	registers->status = read_register(MSR_IA32_RTIT_STATUS);
	registers->output = read_output();
	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		if (!config->ranges[i].action)
			continue;
		registers->range_first[i] = read_register(MSR_RANGE_FIRST(i));
		registers->range_last[i] = read_register(MSR_RANGE_LAST(i));
	}
}

/* Writing any other register faults once TraceEn is set, so the control register is last. */
static void write_registers(const struct pt_registers *registers,
			    const struct simple_pt_config *config)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		if (!config->ranges[i].action)
			continue;
		write_register(MSR_RANGE_FIRST(i), registers->range_first[i]);
		write_register(MSR_RANGE_LAST(i), registers->range_last[i]);
	}
	write_register(MSR_IA32_RTIT_OUTPUT_BASE, registers->output.base);
	write_register(MSR_IA32_RTIT_OUTPUT_MASK, registers->output.pointers);
	write_register(MSR_IA32_RTIT_STATUS, registers->status);
	write_register(MSR_IA32_RTIT_CTL, registers->control);
}

static u64 control_for(const struct simple_pt_config *config)
{
	/* Each flag inverts its bit in the default value below. */
	static const struct {
		u64 flag;
		u64 bit;
	} switches[] = {
		{ SIMPLE_PT_USER, RTIT_CTL_USR },
		{ SIMPLE_PT_KERNEL, RTIT_CTL_OS },
		{ SIMPLE_PT_TIMESTAMPS, RTIT_CTL_TSC_EN },
		{ SIMPLE_PT_NO_RET_COMPRESSION, RTIT_CTL_DISRETC },
		{ SIMPLE_PT_NO_BRANCHES, RTIT_CTL_BRANCH_EN },
		{ SIMPLE_PT_PTWRITE, RTIT_CTL_PTW_EN },
		{ SIMPLE_PT_PTWRITE_ADDRESS, RTIT_CTL_FUP_ON_PTW },
		{ SIMPLE_PT_POWER_EVENTS, RTIT_CTL_PWR_EVT_EN },
		{ SIMPLE_PT_SINGLE_RANGE, RTIT_CTL_TOPA },
	};
	u64 control = RTIT_CTL_TRACEEN | RTIT_CTL_TOPA | RTIT_CTL_BRANCH_EN;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(switches); i++) {
		if (config->flags & switches[i].flag)
			control ^= switches[i].bit;
	}
	/* SIMPLE_PT_RANGE_* have the same values as the hardware's ADDRn_CFG. */
	for (i = 0; i < SIMPLE_PT_MAX_RANGES; i++)
		control |= config->ranges[i].action << CONTROL_RANGE_SHIFT(i);
	if (config->mtc_freq)
		control |= RTIT_CTL_MTC_EN | FIELD_PREP(RTIT_CTL_MTC_RANGE, config->mtc_freq - 1);
	if (config->cyc_thresh)
		control |=
			RTIT_CTL_CYCLEACC | FIELD_PREP(RTIT_CTL_CYC_THRESH, config->cyc_thresh - 1);
	if (config->psb_freq)
		control |= FIELD_PREP(RTIT_CTL_PSB_FREQ, config->psb_freq - 1);
	return control;
}

static const struct pt_scheme *scheme_of(const struct spt_buffer *buffer)
{
	if (buffer->single_range)
		return &pt_single_range;
	return pt_has_linked_tables() ? &pt_linked_tables : &pt_single_entry;
}

static bool pt_in_use(void)
{
	return read_register(MSR_IA32_RTIT_CTL) & RTIT_CTL_TRACEEN;
}

/* Whether this CPU is tracing for another driver. */
bool pt_is_anothers(void)
{
	return !this_cpu_read(pt_cpus.control) && pt_in_use();
}

/* KVM faults if the write that clears TraceEn changes anything else. */
static void clear_trace_enable(u64 control)
{
	write_register(MSR_IA32_RTIT_CTL, control & ~RTIT_CTL_TRACEEN);
	/* Trace stores are weakly ordered.  Readers must see them before the new position. */
	wmb();
}

static void pt_prepare_cpu(bool force)
{
	if (force)
		clear_trace_enable(read_register(MSR_IA32_RTIT_CTL));
	pt_interrupt_unmask();
}

static u64 pt_enable(const struct spt_stretch *stretch)
{
	struct pt_cpu *cpu = this_cpu_ptr(&pt_cpus);
	struct pt_registers ours = {
		.control = control_for(stretch->config),
		.status = 0, /* A byte count of zero asks for a PSB. */
		.output = scheme_of(stretch->buffer)->begin(stretch),
	};

	memcpy(ours.range_first, stretch->range_first, sizeof(ours.range_first));
	memcpy(ours.range_last, stretch->range_last, sizeof(ours.range_last));
	read_registers(&cpu->found, stretch->config);
	WRITE_ONCE(cpu->control, ours.control);
	write_registers(&ours, stretch->config);
	return ours.control;
}

static enum spt_ending pt_disable(const struct spt_stretch *stretch)
{
	const struct pt_scheme *scheme = scheme_of(stretch->buffer);
	struct pt_cpu *cpu = this_cpu_ptr(&pt_cpus);
	u64 control = read_register(MSR_IA32_RTIT_CTL);
	u64 base = read_register(MSR_IA32_RTIT_OUTPUT_BASE);
	enum spt_ending ending;
	u64 status;

	if (scheme->owns(stretch->buffer, base)) {
		clear_trace_enable(control);
		/* Only now are the status and the position up to date. */
		status = read_register(MSR_IA32_RTIT_STATUS);
		ending = scheme->end(stretch, read_output(), status & RTIT_STATUS_STOPPED);
		write_registers(&cpu->found, stretch->config);
		if (status & RTIT_STATUS_ERROR)
			ending = SPT_ENDED_IN_ERROR;
		else if (control != cpu->control)
			ending = SPT_ENDED_TAKEN;
	} else {
		/*
		 * Another driver has taken over without our noticing.  Leave its registers alone.
		 */
		ending = scheme->end(stretch, (struct pt_output){ .base = base }, false);
	}
	WRITE_ONCE(cpu->control, 0);
	return ending;
}

static bool pt_can_match(u64 address)
{
	return __is_canonical_address(address, boot_cpu_data.x86_virt_bits);
}

static bool pt_is_sync(const u8 *bytes)
{
	return !memcmp(bytes, "\2\202\2\202\2\202\2\202\2\202\2\202\2\202\2\202", SPT_SYNC_WINDOW);
}

static u64 pt_now(void)
{
	return rdtsc();
}

const struct spt_hardware spt_hardware = {
	.timer_period = HZ / 20,
	.probe = pt_probe,
	.read_caps = pt_read_caps,
	.now = pt_now,
	.can_match = pt_can_match,
	.attach_buffer = pt_topa_attach,
	.detach_buffer = pt_topa_detach,
	.open = pt_interrupt_open,
	.close = pt_interrupt_close,
	.prepare_cpu = pt_prepare_cpu,
	.in_use = pt_in_use,
	.enable = pt_enable,
	.disable = pt_disable,
	.is_sync = pt_is_sync,
};
