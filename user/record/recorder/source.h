/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A source runs a command and writes its trace into a capture. It never decodes. */
#ifndef SPT_RECORD_RECORDER_SOURCE_H
#define SPT_RECORD_RECORDER_SOURCE_H

#include <stdio.h>

#include "record/recorder/trace-options.h"

struct record_request {
	const char *output;
	const char *program;	  /* argv[0], found on PATH and executable */
	char *const *argv;	  /* NULL without a command */
	const char *command_line; /* for capture_header.command */
	struct trace_options options;
	u64 max_captures; /* with triggers */
	u64 max_size;	  /* without them or --ring; 0 for none */
	/* The first option given that only trace hardware can honour, or NULL. */
	const char *hardware_option;
	bool names_source; /* with --source */
};

struct trace_source {
	const char *name;
	bool has_hardware;
	/* NULL if the source works here. Else the blocker and the next step, to be freed. */
	char *(*probe)(void);
	/* Optional: an option of the request that only the module honours, or NULL. */
	const char *(*find_refused_option)(const struct record_request *request);
	/* Optional, in place of @has_hardware: why it cannot honour the request, to be freed. */
	char *(*find_obstacle)(const struct record_request *request);
	/* Optional: indented lines for "spt info" about a source that works. */
	void (*describe)(FILE *out);
	/* Creates and commits the capture. Returns the exit status for spt, as env(1) would. */
	int (*record)(const struct record_request *request);
};

extern const struct trace_source module_source, perf_driver_source, software_source,
	emulator_source;
/* The preferred one first, up to a NULL. */
extern const struct trace_source *const trace_sources[];

#endif
