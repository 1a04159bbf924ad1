// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>

#include "console/output.h"
#include "lib/base/text.h"
#include "tools/views/figures.h"

enum unit time_unit(const struct trace *trace, bool raw_ticks)
{
	if (trace->origin == UNKNOWN_TIME)
		return UNIT_INSTRUCTIONS;
	return raw_ticks || !trace->clock_hz ? UNIT_TICKS : UNIT_NANOSECONDS;
}

const char *unit_name(enum unit unit)
{
	static const char *const names[] = { "instructions", "ticks", "nanoseconds" };

	return names[unit];
}

u64 in_unit(const struct trace *trace, enum unit unit, u64 amount)
{
	return unit == UNIT_NANOSECONDS ? mul_div(amount, NSEC_PER_SEC, trace->clock_hz) : amount;
}

struct figure count_figure(u64 count)
{
	struct figure digits, figure = {};
	int length = sprintf(digits.text, "%llu", count);
	char *at = figure.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits.text[i];
	}
	return figure;
}

struct figure unit_figure(enum unit unit, u64 value)
{
	static const char *const scales[] = { "ns", "us", "ms", "s" };
	struct figure figure = count_figure(value);
	double scaled = (double)value;
	size_t scale = 0;

	if (unit != UNIT_NANOSECONDS) {
		put_text(put_text(strchr(figure.text, '\0'), " "), unit_name(unit));
		return figure;
	}
	for (; scaled >= 999.5 && scale + 1 < ARRAY_SIZE(scales); scale++)
		scaled /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.*f %s",
		 scale ? (scaled < 9.995) + (scaled < 99.95) : 0, scaled, scales[scale]);
	return figure;
}

u64 time_resolution(const struct trace *trace, bool has_cycles)
{
	const struct protocol *protocol = first_protocol(trace);

	if (!trace->capture.streams.count || has_cycles || !protocol->time_resolution)
		return 0;
	return protocol->time_resolution(trace->capture.streams.items);
}

struct figure resolution_figure(const struct trace *trace, enum unit unit, bool has_cycles)
{
	u64 ticks = time_resolution(trace, has_cycles);
	struct figure figure = {};

	if (trace->capture.header.translated)
		put_text(figure.text, "100s of branches; measured under translation");
	else if (ticks)
		sprintf(figure.text, "%llu %s", in_unit(trace, unit, ticks),
			unit == UNIT_TICKS ? "ticks" : "ns");
	else
		put_text(figure.text,
			 has_cycles ? "about a packet" : first_protocol(trace)->time_spacing);
	return figure;
}

void show_basis(const struct timeline *timeline, enum unit unit)
{
	const struct totals *totals = &timeline->totals;
	const struct trace *trace = timeline->trace;
	u64 tenths = gap_log_tenths(&timeline->gaps, totals->bytes);

	printf("# %s instructions", count_figure(totals->instructions).text);
	if (unit != UNIT_INSTRUCTIONS && totals->first_time != UNKNOWN_TIME)
		printf(" in %s%s (time resolution: %s)",
		       unit_figure(unit,
				   in_unit(trace, unit, totals->last_time - totals->first_time))
			       .text,
		       trace->capture.header.emulated ? " of emulated time" : "",
		       resolution_figure(trace, unit, timeline->has_cycles).text);
	printf("; %llu.%llu%% decoded, %llu gap%s%s\n", tenths / 10, tenths % 10,
	       timeline->gaps.count, plural(timeline->gaps.count), gap_log_caveat(&timeline->gaps));
}

void json_set_figure(json_t *object, const char *prefix, enum unit unit, u64 value)
{
	__autofree char *name = xasprintf("%s%s", prefix, unit_name(unit));

	json_object_set_new(object, name, json_integer(value));
}

static const struct {
	const char *suffix;
	u64 nanoseconds;
} time_suffixes[] = {
	{ "", NSEC_PER_SEC }, { "s", NSEC_PER_SEC }, { "ms", 1000000 }, { "us", 1000 }, { "ns", 1 },
};

bool parse_nanoseconds(const char *text, u64 *nanoseconds)
{
	char *suffix;
	long double value = strtold(text, &suffix);

	if (!isdigit((u8)*text) && *text != '.')
		return false;
	for (size_t i = 0; suffix != text && i < ARRAY_SIZE(time_suffixes); i++) {
		if (strcasecmp(trim(suffix), time_suffixes[i].suffix) != 0)
			continue;
		value = value * time_suffixes[i].nanoseconds + 0.5L;
		*nanoseconds = value < (long double)BIT(62) ? (u64)value : BIT(62);
		return true;
	}
	return false;
}
