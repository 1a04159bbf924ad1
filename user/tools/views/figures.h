/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Formats counts and durations for the summary views. */
#ifndef SPT_TOOLS_VIEWS_FIGURES_H
#define SPT_TOOLS_VIEWS_FIGURES_H

#include "console/json.h"
#include "lib/calls/functions.h"
#include "lib/merge/timeline.h"

enum unit {
	UNIT_INSTRUCTIONS,
	UNIT_TICKS,
	UNIT_NANOSECONDS,
};

struct figure {
	char text[48];
};

/* What the times of a trace are shown in. UNIT_INSTRUCTIONS if it has none. */
enum unit time_unit(const struct trace *trace, bool raw_ticks);
const char *unit_name(enum unit unit);
/* Converts a duration on the sideband's clock. Instruction counts stay as they are. */
u64 in_unit(const struct trace *trace, enum unit unit, u64 amount);

/* "1,234,567" */
struct figure count_figure(u64 count);
/* "1.23 ms", "1,234 ticks", "1,234 instructions" */
struct figure unit_figure(enum unit unit, u64 value);

/* The interval between timestamps, on the sideband's clock; 0 if the settings do not fix it. */
u64 time_resolution(const struct trace *trace, bool has_cycles);
/* The same, as text. */
struct figure resolution_figure(const struct trace *trace, enum unit unit, bool has_cycles);
/* Prints a summary's first line: instructions, duration, share decoded and gaps. */
void show_basis(const struct timeline *timeline, enum unit unit);

/* Sets the member named @prefix followed by the unit's name. */
void json_set_figure(json_t *object, const char *prefix, enum unit unit, u64 value);

/* The same for the instructions of @cost, and for its time if the trace has any. */
static inline void json_set_cost(json_t *object, const char *prefix, const struct trace *trace,
				 enum unit unit, struct cost cost)
{
	json_set_figure(object, prefix, UNIT_INSTRUCTIONS, cost.instructions);
	if (unit != UNIT_INSTRUCTIONS)
		json_set_figure(object, prefix, unit, in_unit(trace, unit, cost.time));
}

/* For a column whose heading names the unit, unless that is time. */
static inline struct figure column_figure(const struct trace *trace, enum unit unit, u64 amount)
{
	amount = in_unit(trace, unit, amount);
	return unit == UNIT_NANOSECONDS ? unit_figure(unit, amount) : count_figure(amount);
}

/* A time as --time takes it. */
static inline u64 time_in_unit(const struct trace *trace, enum unit unit, u64 time)
{
	return unit == UNIT_NANOSECONDS ? trace_nanoseconds(trace, time) : time;
}

/* Takes seconds, or a number with a unit: "12ms". */
bool parse_nanoseconds(const char *text, u64 *nanoseconds);

#endif
