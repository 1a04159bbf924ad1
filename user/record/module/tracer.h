/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A trace through the kernel module, with the sideband that decodes it:
 *
 *	tracer_open(), tracer_configure(), tracer_start(), tracer_collect() now and then,
 *	tracer_stop(), tracer_save(), tracer_close()
 *
 * Nothing here uses threads or signals. A tracer must not move once it is open.
 */
#ifndef SPT_RECORD_MODULE_TRACER_H
#define SPT_RECORD_MODULE_TRACER_H

#include "record/module/backlog.h"
#include "record/module/event-log.h"
#include "record/module/sideband.h"
#include "record/module/rings.h"
#include "record/module/sideband-writer.h"
#include "record/recorder/trace-options.h"

struct tracer {
	struct module_device device;
	struct simple_pt_config config;
	struct module_sideband *sideband;
	struct backlog backlog;
	struct event_log event_log;
	struct rings rings;
	struct capture_crash crash;   /* that froze the snapshot, if one did */
	struct simple_pt_state state; /* at the snapshot */
	/* If set, a capture that has the kernel's code, in place of the running kernel. */
	const char *kernel_code;
	bool no_code;			/* as in struct trace_options */
	struct clock_pair first_clocks; /* as in struct jit_collector */
};

/* Close it even if this fails. */
int tracer_open(struct tracer *tracer);
/* Ends the trace, unless that is detached. */
void tracer_close(struct tracer *tracer);

int tracer_configure(struct tracer *tracer, const struct trace_options *options);
/* The rings begin empty. Nothing is traced before tracer_resume(), so that spt can get ready. */
int tracer_start_paused(struct tracer *tracer);
int tracer_resume(struct tracer *tracer);
/* Both of the above. */
int tracer_start(struct tracer *tracer);
/* Holds the trace still, but leaves its probes in the kernel's code, which is yet to be saved. */
int tracer_stop(struct tracer *tracer);

/* Moves the sideband so far into the backlog, before ftrace overwrites it. */
void tracer_collect(struct tracer *tracer);
/* Copies the rings into memory, which is quick, and trims the backlog to them. */
int tracer_snapshot(struct tracer *tracer);
/* Writes the snapshot as a capture, and sets rings.totals. @command may be NULL. */
int tracer_write(struct tracer *tracer, const char *path, const char *command);
/* Both of the above. The trace may be running. */
int tracer_save(struct tracer *tracer, const char *path, const char *command);

/* For those who write a capture themselves. */
struct capture_writer *tracer_create_capture(const struct tracer *tracer, const char *path,
					     const char *command);
struct sideband_writer tracer_sideband_writer(const struct tracer *tracer,
					      struct capture_writer *capture);
void tracer_finish_sideband(const struct tracer *tracer, struct sideband_writer *writer);
void tracer_store_kernel(const struct tracer *tracer, struct capture_writer *capture);

/* For people: what the last capture holds, and what caused a freeze (to be freed). */
void tracer_report(const struct tracer *tracer, const char *verb, const char *path);
char *describe_freeze(const struct simple_pt_state *state);

#endif
