/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The lines that "spt watch" prints, as text or JSON. They are buffered until output_flush(). */
#ifndef SPT_RECORD_WATCH_REPORT_H
#define SPT_RECORD_WATCH_REPORT_H

#include "lib/format/perf/record.h"
#include "record/host/event-formats.h"

/* @sample has the raw record of an event in @formats, and a time of CLOCK_MONOTONIC. */
void report_event(bool json, struct event_formats *formats, const struct perf_sample *sample);
void report_loss(bool json, u64 count);
/* The capture at @path ends at the @event that thread @tid hit on @cpu. */
void report_snapshot(bool json, const char *path, const char *event, u64 cpu, u64 tid);

#endif
