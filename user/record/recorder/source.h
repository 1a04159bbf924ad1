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

struct recording;

struct trace_source {
	const char *name;
	const char *title; /* after "the" in messages; NULL for "NAME source" */
	bool has_hardware;
	/* NULL if the source works here. Else the blocker and the next step, to be freed. */
	char *(*probe)(void);
	/* Optional: an option of the request that only the module honours, or NULL. */
	const char *(*find_refused_option)(const struct record_request *request);
	/* Optional, in place of @has_hardware: why it cannot honour the request, to be freed. */
	char *(*find_obstacle)(const struct record_request *request);
	/* Optional: indented lines for "spt info" about a source that works. */
	void (*describe)(FILE *out);

	/*
	 * recording_run() calls the rest in this order. Only open(), collect() and stop() are
	 * required. Those that return an int give 0, or say what is wrong and give -1.
	 */
	size_t state_size;
	/* In place of a plain child_create(). Returns 0 or the exit status. */
	int (*create_command)(struct recording *recording);
	int (*open)(struct recording *recording);
	/*
	 * Empties the rings until just before stop(), on a thread that storing code never holds
	 * up. With @flush it takes even the very latest trace.
	 */
	int (*drain)(struct recording *recording, bool flush);
	int drain_interval_ms; /* the longest wait for drain_fd, if less than between flushes */
	/* Comes just before the command's exec. */
	int (*start)(struct recording *recording);
	/* At SIGUSR2. Required of a source that takes triggers. */
	void (*snapshot)(struct recording *recording);
	/* Every few milliseconds. Returns false to end the recording early. */
	bool (*collect)(struct recording *recording);
	bool collect_sleeps; /* until it has work, so the loop does not */
	/* Ends the trace and writes the rest of it. Called even if the recording never began. */
	int (*stop)(struct recording *recording);
	/* Called even if open() has failed. @is_committed is said of recording->capture. */
	void (*close)(struct recording *recording, bool is_committed);
};

extern const struct trace_source module_source, perf_driver_source, software_source,
	emulator_source;
/* The preferred one first, up to a NULL. */
extern const struct trace_source *const trace_sources[];

#endif
