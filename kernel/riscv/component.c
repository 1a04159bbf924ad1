// SPDX-License-Identifier: GPL-2.0
/* What all components have in common.  Nearly any field may silently refuse a value. */
#include <linux/delay.h>

#include "riscv.h"

/* The specification sets no limit.  Delays are counted, since the time may be unsafe to read. */
#define TIMEOUT_US 10000

bool rv_poll(const struct rv_component *component, unsigned int offset, u32 mask, u32 value)
{
	unsigned int waited;

	for (waited = 0; (rv_read(component, offset) & mask) != value; waited++) {
		if (waited == TIMEOUT_US)
			return false;
		udelay(1);
	}
	return true;
}

/* Keeps the first fault.  It cannot be printed here, under the scheduler's locks. */
bool rv_fail(struct rv_component *component, const char *fault)
{
	if (!component->fault)
		WRITE_ONCE(component->fault, fault);
	return false;
}

/* Writes a register, in which the bits of @mask must take their @value. */
bool rv_set(struct rv_component *component, unsigned int offset, u32 value, u32 mask)
{
	rv_write(component, offset, value);
	if ((rv_read(component, offset) ^ value) & mask)
		return rv_fail(component, "it refused a setting that it needs");
	return true;
}

/* Changes one field, and tells whether it took @value.  A refusal is no fault. */
bool rv_try(struct rv_component *component, unsigned int offset, u32 field, u32 value)
{
	u32 bits = value << __ffs(field);

	rv_write(component, offset, (rv_read(component, offset) & ~field) | bits);
	return (rv_read(component, offset) & field) == bits;
}

/* This and the next two are for the time of discovery. */
void rv_note_refusal(struct rv_component *component, const char *name)
{
	char *list = component->report.refused;

	if (list[0])
		strlcat(list, " ", sizeof(component->report.refused));
	strlcat(list, name, sizeof(component->report.refused));
}

/* As rv_try(), and a refusal is reported under the field's @name in the specification. */
bool rv_ask(struct rv_component *component, const char *name, unsigned int offset, u32 field,
	    u32 value)
{
	char setting[48];

	if (rv_try(component, offset, field, value))
		return true;
	snprintf(setting, sizeof(setting), "%s=%u", name, value);
	rv_note_refusal(component, setting);
	return false;
}

/* Says why @component will not be driven, and returns false. */
bool rv_reject(struct rv_component *component, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(component->report.problem, sizeof(component->report.problem), format, arguments);
	va_end(arguments);
	return false;
}

static bool change_state(struct rv_component *component, u32 control, u32 mask, u32 state,
			 const char *fault)
{
	rv_write(component, TR_CONTROL, control);
	return rv_poll(component, TR_CONTROL, mask, state) || rv_fail(component, fault);
}

bool rv_deactivate(struct rv_component *component)
{
	return change_state(component, 0, TR_CONTROL_ACTIVE, 0,
			    "timed out waiting for Active to clear");
}

/* Leaves it active, with undefined values in most registers. */
bool rv_reset(struct rv_component *component)
{
	return rv_deactivate(component) &&
	       change_state(component, TR_CONTROL_ACTIVE, TR_CONTROL_ACTIVE, TR_CONTROL_ACTIVE,
			    "timed out waiting for Active");
}

bool rv_enable(struct rv_component *component)
{
	return change_state(component, component->control | TR_CONTROL_ENABLE, TR_CONTROL_ENABLE,
			    TR_CONTROL_ENABLE, "timed out waiting for Enable");
}

/* On success, all that it held has been passed on. */
bool rv_disable(struct rv_component *component)
{
	return change_state(component, component->control, TR_CONTROL_ENABLE | TR_CONTROL_EMPTY,
			    TR_CONTROL_EMPTY, "timed out waiting for Empty");
}
