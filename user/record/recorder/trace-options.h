/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What to trace and how, in the user's terms. All zeroes asks for every default. */
#ifndef SPT_RECORD_RECORDER_TRACE_OPTIONS_H
#define SPT_RECORD_RECORDER_TRACE_OPTIONS_H

#include <sched.h>

#include "lib/base/util.h"

#define MAX_FUNCTION_RANGES 4
#define MAX_TRIGGERS	    8
#define MAX_EVENT_OPTIONS   64
/* The hardware's value: every 8 ticks of the crystal, about a third of a microsecond. */
#define PREFERRED_MTC_FREQ 3

enum timing {
	TIMING_DEFAULT, /* MTC where the hardware has it, else TSC */
	TIMING_TSC,
	TIMING_MTC,
	TIMING_CYC,
};

enum trigger_kind {
	TRIGGER_FUNCTION,
	TRIGGER_TRACEPOINT,
	TRIGGER_SIGNAL,
	TRIGGER_CRASH,
	TRIGGER_LOG,
};

struct trigger {
	enum trigger_kind kind;
	const char *name; /* of the function or the tracepoint, or a part of the message */
};

struct function_range {
	const char *function; /* as find_function() takes it */
	bool stops;	      /* entering it ends the trace; otherwise only it is traced */
};

struct trace_options {
	/* Whom to trace. Without @pid, @comm and @cgroup, everyone. */
	pid_t pid;
	bool from_exec; /* follow @pid only from its next exec */
	pid_t tid;	/* follow only this thread of @pid */
	const char *comm;
	u64 cgroup;	/* its ID */
	cpu_set_t cpus; /* none means all */
	/* With neither, user space; and the kernel if everyone is traced, or an option names it. */
	bool user;
	bool kernel;

	const char *program; /* where a function's bare name is sought first; may be NULL */
	struct function_range ranges[MAX_FUNCTION_RANGES];
	size_t nr_ranges;

	enum timing timing;
	u64 buffer_size;	  /* for each CPU */
	bool stream;		  /* the rings will be drained as they fill, not left to wrap */
	bool detached;		  /* the knobs own the trace, and it outlives this process */
	bool all_markers;	  /* also those of tasks that are not traced */
	const char *crash_folder; /* for the kernel's code, if detached; NULL for the usual one */
	bool no_code;		  /* the capture says which files ran, but does not hold them */

	struct trigger triggers[MAX_TRIGGERS];
	size_t nr_triggers;
	u64 slower_than_ns; /* for every trigger that is a function */

	/* Patterns for ftrace's events, with commas between. */
	const char *events[MAX_EVENT_OPTIONS];
	size_t nr_events;
};

struct function_extent;

/* For each of @nr_cpus. @limit is the hardware's. */
u64 default_ring_size(size_t nr_cpus, u64 limit, bool stream);
/* Both seek a bare name in the traced program first, and say why they fail. */
int find_traced_function(const struct trace_options *options, const char *name,
			 struct function_extent *function);
int find_range(const struct trace_options *options, const struct function_range *range,
	       struct function_extent *function);
bool traces_user(const struct trace_options *options);
/* @names_kernel: a range or a trigger is in the kernel. */
bool traces_kernel(const struct trace_options *options, bool names_kernel);

#endif
