// SPDX-License-Identifier: GPL-2.0
/*
 * Starting and stopping.  A sink and its funnels are enabled for the first of their encoders, and
 * disabled and drained after the last.  Each CPU enables and disables its own encoder.
 */
#include <linux/delay.h>
#include <linux/threads.h>
#include <asm/asm-extable.h>
#include <asm/csr.h>

#include "riscv.h"

/* As for Intel PT: a ring stays below 2 GiB. */
#define MAX_REGIONS 511
/* How long to wait for another CPU to start or drain a sink.  A hypervisor may preempt it. */
#define SINK_TIMEOUT_US (2 * USEC_PER_SEC)

static struct rv_component *this_encoder(void)
{
	return rv_encoder_of(smp_processor_id());
}

/* Tests the scontext CSR by writing it: nothing announces it, and firmware may forbid it. */
static bool context_can_hold_ids(void)
{
	unsigned long value = 0;

	/* clang-format off */
	asm volatile("1: csrw " __stringify(CSR_TRACE_SCONTEXT) ", %1\n"
		     "csrrw %0, " __stringify(CSR_TRACE_SCONTEXT) ", zero\n"
		     "2:\n"
		     _ASM_EXTABLE(1b, 2b)
		     : "+r"(value) : "r"(PID_MAX_LIMIT - 1));
	/* clang-format on */
	return value == PID_MAX_LIMIT - 1;
}

static void rv_set_thread(pid_t tid)
{
	if (this_encoder()->encoder.has_context)
		csr_write(CSR_TRACE_SCONTEXT, tid);
}

static int rv_read_caps(struct simple_pt_caps *caps)
{
	struct rv_component *encoder = this_encoder();
	const struct rv_component *ram, *clock;

	if (!encoder)
		return -ENODEV;
	ram = encoder->encoder.sink;
	clock = encoder->timer.source;
	encoder->encoder.has_context =
		(encoder->control & TE_CONTROL_CONTEXT) && context_can_hold_ids();

	caps->protocol = SIMPLE_PT_PROTOCOL_N_TRACE;
	caps->features = encoder->encoder.has_context ? SIMPLE_PT_HAS_THREAD_IDS : 0;
	caps->config_flags = SIMPLE_PT_USER | SIMPLE_PT_KERNEL | SIMPLE_PT_TIMESTAMPS;
	if (encoder->encoder.optional_returns)
		caps->config_flags |= SIMPLE_PT_NO_RET_COMPRESSION;
	if (!encoder->encoder.privileges)
		caps->required_flags = SIMPLE_PT_USER | SIMPLE_PT_KERNEL;
	/* A shared sink cannot be drained at will, and an SRAM is full long before the timer. */
	if (rv_is_shared(ram))
		caps->shared_sink = ram->report.address;
	else if (ram->sink.device)
		caps->config_flags |= SIMPLE_PT_STREAM;
	caps->max_regions = MAX_REGIONS;
	caps->max_buffer_size = MAX_REGIONS * SPT_MAX_REGION_SIZE;
	caps->source_bits = rv_encoder_source_bits(encoder);
	caps->source_id = rv_encoder_source_id(encoder);
	caps->clock_hz = clock ? clock->timer.hz : 0;
	caps->clock_bits = clock ? clock->timer.bits : 0;
	return 0;
}

static bool is_active(const struct rv_component *component)
{
	return rv_read(component, TR_CONTROL) & TR_CONTROL_ACTIVE;
}

static int rv_read_clock(unsigned int cpu, struct simple_pt_clock *clock)
{
	const struct rv_component *source = rv_encoder_of(cpu)->timer.source;
	struct rv_instant now;

	if (!source || !is_active(source))
		return -ENODATA;
	now = rv_timer_sample(source);
	clock->first_ticks = source->timer.first.ticks;
	clock->first_ns = source->timer.first.ns;
	clock->ticks = now.ticks;
	clock->ns = now.ns;
	return 0;
}

static u64 rv_now(void)
{
	const struct rv_component *encoder = this_encoder();
	const struct rv_component *source = encoder ? encoder->timer.source : NULL;

	return source && is_active(source) ? rv_timer_read(source) : 0;
}

/* Never matters: the capabilities have no address ranges, so any range is refused earlier. */
static bool rv_can_match(u64 address)
{
	return true;
}

static int rv_attach_buffer(struct spt_buffer *buffer, const struct simple_pt_caps *caps)
{
	buffer->needs_timer = caps->config_flags & SIMPLE_PT_STREAM;
	return 0;
}

static void rv_detach_buffer(struct spt_buffer *buffer)
{
}

/* Programs all settings of a disabled component. */
static bool set_up(struct rv_component *component)
{
	if (!is_active(component) && !rv_reset(component))
		return false;
	switch (component->report.kind) {
	case SIMPLE_PT_COMPONENT_ENCODER:
		return rv_encoder_set_up(component);
	case SIMPLE_PT_COMPONENT_FUNNEL:
		/* An input that cannot be disabled is either silent or carries another's trace. */
		return rv_set(component, FUNNEL_DISABLED_INPUTS,
			      FUNNEL_ALL_INPUTS & ~component->inputs, component->inputs) &&
		       rv_timer_set_up(component, false);
	default:
		return rv_sink_set_up(component);
	}
}

/* A component forgets its settings when it loses power, in a suspend or with its idle hart. */
static bool is_ready(struct rv_component *component)
{
	return !component->fault && (is_active(component) || set_up(component));
}

static void rv_close(void)
{
	struct rv_component *component;

	for_each_component(component) {
		if (rv_is_driven(component, SIMPLE_PT_COMPONENT_ENCODER))
			component->encoder.chosen = false;
		else if (rv_is_driven(component, SIMPLE_PT_COMPONENT_RAM_SINK))
			rv_sink_free(component);
	}
}

/* Resets the component first if it has failed, or if a forced start takes it from its user. */
static int open_component(struct rv_component *component, struct simple_pt_refusal *why)
{
	bool needs_reset = component->fault || (rv_read(component, TR_CONTROL) & TR_CONTROL_ENABLE);

	component->fault = NULL;
	if ((!needs_reset || rv_reset(component)) && set_up(component))
		return 0;
	return spt_refuse(why, -EIO, "the trace component at %#llx failed: %s",
			  component->report.address, component->fault);
}

static int open_sink(struct rv_component *ram, u64 ring_size, struct simple_pt_refusal *why)
{
	struct rv_component *component;
	int error;

	if (ram->sink.memory)
		return 0;
	if (rv_sink_allocate(ram, ring_size))
		return spt_refuse(why, -ENOMEM, "no memory for the sink at %#llx",
				  ram->report.address);
	atomic_set(&ram->sink.users, 0);
	for_each_in_chain(component, ram) {
		error = open_component(component, why);
		if (error)
			return error;
	}
	return 0;
}

/* CPUs that are offline are set up too, since they may join. */
static int rv_open(const struct simple_pt_config *config, struct simple_pt_refusal *why)
{
	unsigned int cpu;
	int error;

	for_each_possible_cpu(cpu) {
		struct rv_component *encoder = rv_encoder_of(cpu);

		if (!encoder || !spt_config_has_cpu(config, cpu))
			continue;
		encoder->encoder.chosen = true;
		encoder->encoder.flags = config->flags;
		error = open_sink(encoder->encoder.sink, config->buffer_size, why) ?:
				open_component(encoder, why);
		if (error) {
			rv_close();
			return error;
		}
	}
	return 0;
}

/* Nothing to do: rv_open() has dealt with a forced start. */
static void rv_prepare_cpu(bool force)
{
}

static bool rv_in_use(void)
{
	const struct rv_component *encoder = this_encoder();

	return !encoder->fault && (rv_read(encoder, TR_CONTROL) & TR_CONTROL_ENABLE);
}

/* Disables the funnels before the sink.  Returns whether all trace has reached its memory. */
static bool stop_chain(struct rv_component *ram)
{
	struct rv_component *component;
	bool whole = true;

	list_for_each_entry_reverse(component, &ram->sink.chain, member) {
		if (!(rv_read(component, TR_CONTROL) & TR_CONTROL_ENABLE) || !rv_disable(component))
			whole = false;
	}
	return whole;
}

static bool start_chain(struct rv_component *ram)
{
	struct rv_component *component;

	for_each_in_chain(component, ram) {
		if (!is_ready(component) || (component == ram && !rv_sink_rewind(ram)) ||
		    !rv_enable(component)) {
			stop_chain(ram);
			return false;
		}
	}
	return true;
}

/* Becomes a user of @ram, and starts it if we are the first.  Waits while it is busy. */
static bool join_sink(struct rv_component *ram)
{
	atomic_t *users = &ram->sink.users;
	unsigned int waited = 0;

	while (waited < SINK_TIMEOUT_US) {
		int count = atomic_read(users);
		bool started;

		if (count == RV_SINK_BUSY) {
			udelay(1);
			waited++;
		} else if (atomic_try_cmpxchg(users, &count, count ? count + 1 : RV_SINK_BUSY)) {
			if (count)
				return true;
			started = start_chain(ram);
			/* Pairs with the exchanges, here and in leave_sink(). */
			atomic_set_release(users, started);
			return started;
		}
	}
	return false;
}

/*
 * The last user stops and drains @ram.  Never waits for another CPU.  @whole is false if the
 * caller's encoder has lost the end of its trace.
 */
static enum spt_ending leave_sink(struct rv_component *ram, const struct spt_stretch *stretch,
				  bool whole)
{
	atomic_t *users = &ram->sink.users;
	int count = atomic_read(users);
	enum spt_ending ending;

	while (!atomic_try_cmpxchg(users, &count, count > 1 ? count - 1 : RV_SINK_BUSY))
		;
	if (count > 1)
		return whole ? SPT_ENDED_WELL : SPT_ENDED_IN_ERROR;
	ending = rv_drain(ram, stretch, stop_chain(ram) && whole);
	/* Pairs with the exchange in join_sink(). */
	atomic_set_release(users, 0);
	return ending;
}

static u64 rv_enable_cpu(const struct spt_stretch *stretch)
{
	struct rv_component *encoder = this_encoder();

	encoder->encoder.joined = !encoder->fault && join_sink(encoder->encoder.sink);
	if (encoder->encoder.joined && is_ready(encoder) && rv_enable(encoder))
		rv_set(encoder, TR_CONTROL,
		       encoder->control | TR_CONTROL_ENABLE | TE_CONTROL_TRACING,
		       TE_CONTROL_TRACING);
	return (u64)rv_encoder_features(encoder) << 32 | encoder->control;
}

static enum spt_ending rv_disable_cpu(const struct spt_stretch *stretch)
{
	struct rv_component *encoder = this_encoder();
	bool whole;

	if (!encoder->encoder.joined)
		return SPT_ENDED_IN_ERROR;
	whole = (rv_read(encoder, TR_CONTROL) & TR_CONTROL_ENABLE) && rv_disable(encoder) &&
		!encoder->fault;
	return leave_sink(encoder->encoder.sink, stretch, whole);
}

const struct spt_hardware spt_hardware = {
	/* A sink of 4 MiB then keeps up with 400 MB a second. */
	.timer_period = DIV_ROUND_UP(HZ, 100),
	.probe = rv_topology_probe,
	.remove = rv_topology_remove,
	.describe = rv_topology_describe,
	.read_caps = rv_read_caps,
	.read_clock = rv_read_clock,
	.now = rv_now,
	.can_match = rv_can_match,
	.attach_buffer = rv_attach_buffer,
	.detach_buffer = rv_detach_buffer,
	.open = rv_open,
	.close = rv_close,
	.prepare_cpu = rv_prepare_cpu,
	.set_thread = rv_set_thread,
	.in_use = rv_in_use,
	.enable = rv_enable_cpu,
	.disable = rv_disable_cpu,
	.is_sync = rv_is_sync,
};
