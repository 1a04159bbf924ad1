/* SPDX-License-Identifier: GPL-2.0 */
/* The operations on a trace, for its owner and its readers. */
#ifndef SPT_TRACE_H
#define SPT_TRACE_H

#include "core/ring.h"

/* A consistent snapshot of the current trace's rings and flags.  It holds a reference to @rings. */
struct spt_view {
	struct spt_rings *rings;
	u64 flags; /* SIMPLE_PT_STATUS_* */
};

/* Passed as @owner for the trace of the module's parameters, which no descriptor owns. */
#define SPT_KNOBS NULL

/* device.c */
int spt_device_init(void);
void spt_device_exit(void);

/* read.c */
int spt_read(struct spt_ring *ring, struct simple_pt_read *read);

/* trace.c */
int spt_trace_init(void);
void spt_trace_exit(void);
int spt_trace_configure(const struct file *owner, const struct simple_pt_config *config,
			struct simple_pt_refusal *why);
int spt_trace_start(const struct file *owner, struct simple_pt_refusal *why);
int spt_trace_stop(const struct file *owner, struct simple_pt_refusal *why);
int spt_trace_freeze(struct simple_pt_refusal *why);
int spt_trace_rearm(const struct file *caller, struct simple_pt_refusal *why);
int spt_trace_read(const struct file *caller, struct simple_pt_read *read);
void spt_trace_release(const struct file *owner);
void spt_trace_get_config(struct simple_pt_config *config);
void spt_trace_get_state(struct simple_pt_state *state);
int spt_trace_get_warning(struct simple_pt_warning *warning);
void spt_trace_view(struct spt_view *view);
bool spt_trace_knobs_running(void);

#endif
