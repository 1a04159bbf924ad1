// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What all components have. A write to Active or Enable takes effect only while the driver polls
 * for it, and what a component holds back moves on only then.
 */
#include <string.h>

#include "model.h"

#define POLLS_PER_CHANGE 2
#define QUEUE_BYTES	 32
#define STATE_BITS	 (CONTROL_ACTIVE | CONTROL_ENABLE)

#define FUNNEL_DISABLED_INPUTS 0x08

#define VERSION_1_0	  0x01
#define PROTOCOL_1_0	  BIT(16)
#define HAS_SRAM	  BIT(12)
#define HAS_SYSTEM_MEMORY BIT(13)
#define SINKS_BEFORE_1_0  0x190

static u32 funnel_legalize(struct component *funnel, u32 offset, u32 value)
{
	return offset == TIMER_CONTROL ? timer_legalize(funnel, value) : value;
}

static u32 funnel_read(struct component *funnel, u32 offset)
{
	return timer_read(funnel, offset);
}

static const struct component_type funnel_type = {
	.rules = (const struct register_rule[]){ { CONTROL, 0xb, 0x3 },
						 { FUNNEL_DISABLED_INPUTS, 0xffff, 0xff },
						 TIMER_RULE,
						 {} },
	.read = funnel_read,
	.legalize = funnel_legalize,
};

static const struct component_type bridge_type = {
	.rules = (const struct register_rule[]){ { CONTROL, 0x7f0b, 0x7f03 }, {} },
};

static const struct component_type *type_of(const struct component *component)
{
	static const struct component_type *const types[] = {
		[ENCODER] = &encoder_type,
		[FUNNEL] = &funnel_type,
		[RAM_SINK] = &sink_type,
		[ATB_BRIDGE] = &bridge_type,
	};

	return types[component->kind];
}

static void store(struct component *component, const struct register_rule *rule, u32 value)
{
	const struct component_type *type = type_of(component);

	value &= rule->writable;
	REGISTER(component, rule->offset) =
		type->legalize ? type->legalize(component, rule->offset, value) : value;
}

/* Only Active and Enable have a value after a reset. All other bits come up as ones. */
void component_reset(struct component *component)
{
	const struct register_rule *rule = type_of(component)->rules;

	component->state = 0;
	component->queue.count = 0;
	for (store(component, rule++, ~(u32)STATE_BITS); rule->defined; rule++)
		store(component, rule, U32_MAX);
}

static bool is_enabled(const struct component *component)
{
	return component->state & CONTROL_ENABLE;
}

static bool is_empty(const struct component *component)
{
	return !component->queue.count && !(component->hart && component->hart->watched);
}

bool component_is_idle(const struct component *component)
{
	return !is_enabled(component) && is_empty(component);
}

static void pass_on(struct component *component, bool all)
{
	struct component *output = component->output;

	if (component->kind == RAM_SINK) {
		sink_store(component, all);
		return;
	}
	if (!component->queue.count || (!all && component->queue.count < QUEUE_BYTES))
		return;
	if (!output || !is_enabled(output))
		log_error(component, "has messages for an output that is not enabled");
	else if (output->kind != FUNNEL ||
		 !(REGISTER(output, FUNNEL_DISABLED_INPUTS) & BIT(component->port)))
		component_receive(output, component->queue.items, component->queue.count);
	component->queue.count = 0;
}

void component_receive(struct component *component, const u8 *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*vec_push(&component->queue) = bytes[i];
	pass_on(component, false);
}

static void take_effect(struct component *component)
{
	u32 wanted = REGISTER(component, CONTROL) & STATE_BITS;

	if (component->traits & STUCK || wanted == component->state)
		return;
	if (!(wanted & CONTROL_ACTIVE)) {
		component_reset(component);
		return;
	}
	if (is_enabled(component))
		pass_on(component, true);
	component->state = wanted;
}

static u32 read_control(struct component *component)
{
	bool hart_runs_on = component->hart && component->hart->watched;

	if (component->delay && !hart_runs_on && !--component->delay)
		take_effect(component);
	return (REGISTER(component, CONTROL) & ~STATE_BITS) | component->state |
	       (is_empty(component) && !component->delay ? CONTROL_EMPTY : 0);
}

static u32 read_implementation(const struct component *component)
{
	u32 value = VERSION_1_0 | component->kind << 8;

	if (component->traits & BEFORE_1_0)
		return SINKS_BEFORE_1_0;
	if (component->kind == RAM_SINK)
		return value | (component->traits & SRAM ? HAS_SRAM : HAS_SYSTEM_MEMORY);
	return value | (component->kind == ENCODER ? PROTOCOL_1_0 : 0);
}

static bool check_access(const struct component *component, u32 offset)
{
	if (!(component->state & CONTROL_ACTIVE))
		log_error(component, "register %#x is used without Active", offset);
	else if (component->traits & BEFORE_1_0 && offset != IMPLEMENTATION)
		log_error(component, "register %#x has another meaning before 1.0", offset);
	else
		return true;
	return false;
}

u32 component_read(struct component *component, u32 offset)
{
	const struct component_type *type = type_of(component);

	if (offset == CONTROL)
		return read_control(component);
	if (!check_access(component, offset))
		return U32_MAX;
	if (offset == IMPLEMENTATION)
		return read_implementation(component);
	return type->read ? type->read(component, offset) : REGISTER(component, offset);
}

static void check_order(struct component *component, u32 value)
{
	u32 before = REGISTER(component, CONTROL);

	if (value & CONTROL_ENABLE & ~before) {
		if (!(component->state & value & CONTROL_ACTIVE) || !component_is_idle(component))
			log_error(component, "is enabled before it is ready");
		if (component->output && !is_enabled(component->output))
			log_error(component, "is enabled before its output");
	}
	for (int i = 0; before & CONTROL_ENABLE & ~value && i < nr_components; i++)
		if (components[i].output == component && !component_is_idle(&components[i]))
			log_error(component, "is disabled before its input %u", components[i].port);
}

static void write_control(struct component *component, u32 value)
{
	const struct component_type *type = type_of(component);
	u32 before = REGISTER(component, CONTROL);

	check_order(component, value);
	store(component, type->rules, value);
	if ((value ^ before) & STATE_BITS)
		component->delay = POLLS_PER_CHANGE;
	if (value & CONTROL_ENABLE & ~before && type->check_settings)
		type->check_settings(component);
	if (component->hart && component->hart->watched != encoder_wants_trace(component))
		machine->request_visit(component->hart->id);
}

void component_write(struct component *component, u32 offset, u32 value)
{
	const struct register_rule *rule = type_of(component)->rules;

	if (offset != CONTROL && !check_access(component, offset))
		return;
	while (rule->defined && rule->offset != offset)
		rule++;
	/* A register that is not there ignores writes. */
	if (!rule->defined)
		return;
	if (value & ~rule->defined)
		log_error(component, "register %#x gets ones in reserved bits: %#x", offset, value);
	if (offset == CONTROL)
		write_control(component, value);
	else if (is_enabled(component) || component->delay)
		log_error(component, "register %#x is written while enabled", offset);
	else
		store(component, rule, value);
}
