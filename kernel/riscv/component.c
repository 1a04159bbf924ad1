// SPDX-License-Identifier: GPL-2.0
/* Register access for all kinds of component.  Nearly any field may silently ignore a write. */
#include <linux/delay.h>

#include "riscv.h"

/* The specification sets no limit.  We count delays, since the clock may be unsafe to read. */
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

/* Records the first fault, and returns false.  Printing is not safe under the scheduler's locks. */
bool rv_fail(struct rv_component *component, const char *fault)
{
	if (!component->fault)
		WRITE_ONCE(component->fault, fault);
	return false;
}

/* Writes a register, and records a fault unless the bits of @mask read back as written. */
bool rv_set(struct rv_component *component, unsigned int offset, u32 value, u32 mask)
{
	rv_write(component, offset, value);
	if ((rv_read(component, offset) ^ value) & mask)
		return rv_fail(component, "it refused a setting that it needs");
	return true;
}

/* Writes one field, and returns whether it reads back as @value.  Records no fault. */
bool rv_try(struct rv_component *component, unsigned int offset, u32 field, u32 value)
{
	u32 bits = value << __ffs(field);

	rv_write(component, offset, (rv_read(component, offset) & ~field) | bits);
	return (rv_read(component, offset) & field) == bits;
}

/* Adds @name to the list of refused settings that "spt info" shows.  For discovery only. */
void rv_note_refusal(struct rv_component *component, const char *name)
{
	char *list = component->report.refused;

	if (list[0])
		strlcat(list, " ", sizeof(component->report.refused));
	strlcat(list, name, sizeof(component->report.refused));
}

/* Like rv_try(), but notes a refusal under the field's @name.  For discovery only. */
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

/* Records why @component will not be driven, and returns false.  For discovery only. */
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

/* On success, the component has flushed all its trace to its output. */
bool rv_disable(struct rv_component *component)
{
	return change_state(component, component->control, TR_CONTROL_ENABLE | TR_CONTROL_EMPTY,
			    TR_CONTROL_EMPTY, "timed out waiting for Empty");
}
