// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Totals, as "name value" lines for scripts. */
#include "console/output.h"
#include "tools/views/views.h"

static void show(const char *name, u64 value)
{
	line_end(put_decimal(put_text(put_text(line_begin(), name), " "), value));
}

static void show_duration(const struct timeline *timeline, const struct view_options *options)
{
	const struct totals *totals = &timeline->totals;
	const struct trace *trace = timeline->trace;

	if (totals->first_time == UNKNOWN_TIME)
		return;
	if (options->raw_ticks || !trace->clock_hz)
		show("ticks", totals->last_time - totals->first_time);
	else
		show("nanoseconds", trace_nanoseconds(trace, totals->last_time) -
					    trace_nanoseconds(trace, totals->first_time));
}

void show_stat(const struct timeline *timeline, const struct view_options *options)
{
	const struct totals *totals = &timeline->totals;
	const struct gap_log *gaps = &timeline->gaps;

	show("instructions", totals->instructions);
	show("gaps", gaps->count);
	show("streams", totals->streams);
	show("bytes", totals->bytes);
	show("lost_bytes", gaps->skipped + gaps->absent);
	if (gaps->unverified.count)
		show("unverified", 1);
	show_duration(timeline, options);
	if (timeline->has_cycles)
		show("cycles", totals->cycles);
	output_flush();
}

void show_sample_stat(const struct samples *samples, u64 nr_selected)
{
	show("samples", nr_selected);
	show("lost_samples", samples->lost);
	show("throttles", samples->throttles);
	output_flush();
}
