// SPDX-License-Identifier: GPL-2.0
/* Timestamp units, and how their time relates to the kernel's. */
#include <linux/delay.h>
#include <linux/math64.h>
#include <linux/timekeeping.h>

#include "riscv.h"

#define MEASUREMENT_MS 20
#define SAMPLES	       8
/* The slowest timebases tick once in a microsecond. */
#define MAX_SPINS 1000

static bool is_source(const struct rv_component *component)
{
	return component->timer.source == component;
}

/* A timestamp unit need not report its mode until it is active. */
static bool activate(struct rv_component *component)
{
	rv_write(component, TS_CONTROL, TS_CONTROL_ACTIVE);
	return rv_poll(component, TS_CONTROL, TS_CONTROL_ACTIVE, TS_CONTROL_ACTIVE);
}

static struct rv_component *source_after(const struct rv_component *component)
{
	while (component->output && !component->output->timer.source)
		component = component->output;
	return component->output ? component->output->timer.source : NULL;
}

/* The core's clock is never chosen, because it changes its rate and stops. */
static struct rv_component *choose_source(struct rv_component *component)
{
	struct rv_component *shared = source_after(component);

	if (shared && rv_ask(component, "trTsMode", TS_CONTROL, TS_CONTROL_MODE, TS_MODE_SHARED))
		return shared;
	if (rv_ask(component, "trTsMode", TS_CONTROL, TS_CONTROL_MODE, TS_MODE_SYSTEM))
		return rv_ask(component, "trTsCount", TS_CONTROL, TS_CONTROL_COUNT, 1) ? component :
											 NULL;
	if (rv_ask(component, "trTsMode", TS_CONTROL, TS_CONTROL_MODE, TS_MODE_EXTERNAL))
		return component;
	return NULL;
}

/* For discovery only.  The components nearer to the sink must have been discovered first. */
void rv_timer_discover(struct rv_component *component)
{
	struct rv_timer *timer = &component->timer;
	u32 control;

	if (!activate(component)) {
		rv_note_refusal(component, "trTsActive=1");
		return;
	}
	timer->source = choose_source(component);
	if (timer->source && component->report.kind == SIMPLE_PT_COMPONENT_ENCODER &&
	    !rv_ask(component, "trTsEnable", TS_CONTROL, TS_CONTROL_ENABLE, 1))
		timer->source = NULL;
	if (!timer->source)
		return;
	control = rv_read(component, TS_CONTROL);
	timer->control = control & (TS_CONTROL_ACTIVE | TS_CONTROL_COUNT | TS_CONTROL_MODE);
	timer->bits = FIELD_GET(TS_CONTROL_WIDTH, control);
}

/* Measures each counter's rate, which no register gives.  For discovery only; sleeps. */
void rv_timers_measure(void)
{
	struct rv_component *component;

	for_each_component(component) {
		if (is_source(component))
			component->timer.first = rv_timer_sample(component);
	}
	msleep(MEASUREMENT_MS);
	for_each_component(component) {
		struct rv_timer *timer = &component->timer;
		struct rv_instant now;

		if (!is_source(component))
			continue;
		now = rv_timer_sample(component);
		timer->hz = mul_u64_u64_div_u64((now.ticks - timer->first.ticks) &
							(BIT_ULL(timer->bits) - 1),
						NSEC_PER_SEC, now.ns - timer->first.ns);
		if (!timer->hz)
			rv_note_refusal(component, "trTsCounter");
		component->report.clock_hz = timer->hz;
		component->report.clock_bits = timer->bits;
	}
}

static bool is_external(const struct rv_component *source)
{
	return FIELD_GET(TS_CONTROL_MODE, source->timer.control) == TS_MODE_EXTERNAL;
}

/* A sink's encoders get timestamps only if they share a running clock.  For discovery only. */
void rv_timers_agree(struct rv_component *ram)
{
	const struct rv_component *first =
		list_first_entry(&ram->sink.encoders, struct rv_component, member)->timer.source;
	struct rv_component *encoder;
	bool agree = first && first->timer.hz;

	for_each_encoder(encoder, ram) {
		const struct rv_component *source = encoder->timer.source;

		agree = agree && source &&
			(source == first || (is_external(source) && is_external(first)));
	}
	for_each_encoder(encoder, ram) {
		if (!agree)
			encoder->timer = (struct rv_timer){};
	}
}

/* With @stamps, messages carry the time.  A counter that runs is not disturbed. */
bool rv_timer_set_up(struct rv_component *component, bool stamps)
{
	struct rv_timer *timer = &component->timer;
	u32 control = timer->control | (stamps ? TS_CONTROL_ENABLE : 0);

	if (!timer->control)
		return rv_set(component, TS_CONTROL, 0, TS_CONTROL_ENABLE);
	if (!(rv_read(component, TS_CONTROL) & TS_CONTROL_ACTIVE) && !activate(component))
		return rv_fail(component, "timed out waiting for its timestamp unit");
	if (!rv_set(component, TS_CONTROL, control,
		    timer->control | TS_CONTROL_MODE | TS_CONTROL_ENABLE))
		return false;
	if (is_source(component))
		timer->first = rv_timer_sample(component);
	return true;
}

/* Adds the high half to @low, which was read a moment ago and may have wrapped since. */
static u64 complete_count(const struct rv_component *source, u32 low)
{
	u32 high = rv_read(source, TS_COUNTER_HIGH), later = rv_read(source, TS_COUNTER_LOW);

	if (later < low)
		high = rv_read(source, TS_COUNTER_HIGH) - 1;
	return ((u64)high << 32 | low) & (BIT_ULL(source->timer.bits) - 1);
}

u64 rv_timer_read(const struct rv_component *source)
{
	return complete_count(source, rv_read(source, TS_COUNTER_LOW));
}

/* Waits for the kernel's clock to pass @ns.  It is coarse, and exact only as it ticks. */
static u64 await_tick(u64 ns)
{
	unsigned int spins = MAX_SPINS;
	u64 now;

	do {
		now = ktime_get_raw_fast_ns();
	} while (now == ns && --spins);
	return now;
}

/* Reads the counter between two reads of the kernel's clock, and keeps the quickest try. */
struct rv_instant rv_timer_sample(const struct rv_component *source)
{
	struct rv_instant best = {};
	u64 shortest = U64_MAX;
	unsigned int i;

	for (i = 0; i < SAMPLES; i++) {
		u64 began = ktime_get_raw_fast_ns(), before = await_tick(began);
		u32 low = rv_read(source, TS_COUNTER_LOW);
		u64 after = ktime_get_raw_fast_ns();

		if (after - began >= shortest)
			continue;
		shortest = after - began;
		best = (struct rv_instant){ complete_count(source, low),
					    before + (after - before) / 2 };
	}
	return best;
}
