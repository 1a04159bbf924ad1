/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A trace of the kernel ends in spt's own module, as that writes the register. This finds the place
 * before that, at which each CPU left the code that the user cares about: a probe, a tracepoint, a
 * message, or the interrupt that told it to stop. The caller numbers each stream's steps and events.
 */
#ifndef SPT_TOOLS_VIEWS_PROBE_SITES_H
#define SPT_TOOLS_VIEWS_PROBE_SITES_H

#include "lib/stack/stack.h"

struct probe_site {
	const struct stream *stream; /* NULL if there is none */
	u64 end;		     /* the number of the first step or event after it */
	bool leaves_code;	     /* the step before that branches to the probe */
};

struct frame_sites {
	VEC(struct probe_site) by_depth; /* where each frame was entered */
};

struct probe_sites {
	struct stacks stacks;
	bool is_active;			      /* the module's code is in the capture */
	const struct sideband_event *trigger; /* NULL unless one froze the trace */
	VEC(struct frame_sites) by_stack;
	struct probe_site *by_stream; /* while tracing is off */
	u64 number;		      /* of the step in hand */
};

/* Takes zeroed @sites. */
void probe_sites_begin(struct probe_sites *sites, const struct timeline *timeline);
void probe_sites_step(struct probe_sites *sites, const struct moment *now, const struct step *step,
		      u64 number);
void probe_sites_event(struct probe_sites *sites, const struct moment *now,
		       const struct flow_event *event);
void probe_sites_gap(struct probe_sites *sites, const struct moment *now, const struct gap *gap);
/* Where the stream would end if no more came. */
struct probe_site probe_site_of(const struct probe_sites *sites, const struct stream *stream);
/* The lowest number at which it may yet turn out to end, or U64_MAX. */
u64 probe_sites_earliest(struct probe_sites *sites, const struct stream *stream);
void probe_sites_free(struct probe_sites *sites);

#endif
