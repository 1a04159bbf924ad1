// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Timestamp units. One that leads into a funnel can only share that funnel's time. Any other counts
 * by itself, at a rate and from an offset that no other clock of the board has.
 */
#include "model.h"

#define TIMER_ACTIVE		BIT(0)
#define TIMER_COUNTS		BIT(1)
#define TIMER_MODE_BITS		0x70
#define TIMER_MODE_SYSTEM	0x20
#define TIMER_MODE_SHARED	0x40
#define TIMER_PRESCALE(control) ((control) >> 8 & 3)
#define TIMER_STAMPS		BIT(15)

#define WIDTH 40
/* 93.75 MHz in an encoder, 156.25 MHz in a funnel. */
#define TICKS_PER_32_NS(component) ((component)->kind == ENCODER ? 3 : 5)
#define OFFSET(component)	   (((component)->address - RISCV_WINDOW_BASE + 1) * 1000003)

static bool shares(const struct component *component)
{
	return component->output && component->output->kind == FUNNEL;
}

u32 timer_legalize(struct component *component, u32 value)
{
	u32 mode = shares(component) ? TIMER_MODE_SHARED : TIMER_MODE_SYSTEM;

	if ((value & TIMER_MODE_BITS) != mode)
		value &= ~TIMER_MODE_BITS;
	if (shares(component))
		value &= TIMER_ACTIVE | TIMER_MODE_BITS | TIMER_STAMPS;
	if (component->kind != ENCODER)
		value &= ~TIMER_STAMPS;
	return value | WIDTH << 24;
}

static bool is_on(const struct component *component)
{
	u32 control = REGISTER(component, TIMER_CONTROL);

	return component->state & CONTROL_ACTIVE && control & TIMER_ACTIVE &&
	       control & TIMER_MODE_BITS;
}

bool timer_stamps_messages(const struct component *encoder)
{
	return is_on(encoder) && REGISTER(encoder, TIMER_CONTROL) & TIMER_STAMPS;
}

/* Needs no lock while the component is enabled, because no setting may change then. */
u64 timer_now(const struct component *component)
{
	u32 control;

	while (is_on(component) && shares(component))
		component = component->output;
	control = REGISTER(component, TIMER_CONTROL);
	if (!is_on(component) || !(control & TIMER_COUNTS))
		return 0;
	return (OFFSET(component) + (machine->nanoseconds() * TICKS_PER_32_NS(component) / 32 >>
				     2 * TIMER_PRESCALE(control))) &
	       (BIT(WIDTH) - 1);
}

/* Any register of a component that may have a timer. */
u32 timer_read(const struct component *component, u32 offset)
{
	if (offset == TIMER_LOW || offset == TIMER_HIGH)
		return timer_now(component) >> (offset == TIMER_HIGH ? 32 : 0);
	return REGISTER(component, offset);
}
