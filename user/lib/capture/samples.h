/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Samples, whatever format they came from. There may be more than fit in memory, so they stay in
 * their file and are visited. Addresses get their names from the image, as those of a trace do.
 */
#ifndef SPT_LIB_CAPTURE_SAMPLES_H
#define SPT_LIB_CAPTURE_SAMPLES_H

#include "lib/base/vec.h"

struct sample_frame {
	u64 address;
	bool is_return; /* a return address, just after a call in progress */
};

struct sample_branch {
	u64 from;
	u64 to;
	bool mispredicted;
};

struct sample {
	u64 time; /* on the sideband's clock; may only give the order */
	bool timed;
	bool in_guest; /* the addresses are a virtual machine's, of which nothing is known */
	s32 cpu;       /* or -1 */
	u32 pid, tid;  /* or 0 */
	u32 event;     /* indexes samples.events */
	u64 period;    /* how many events it stands for */
	/* Innermost first. There is always one: the sampled address. */
	const struct sample_frame *frames;
	size_t nr_frames;
	const struct sample_branch *branches; /* latest first */
	size_t nr_branches;
};

struct sampled_event {
	const char *name; /* printable, and short enough for a line */
	u64 count;
};

/* @sample lasts only for the call. */
typedef void sample_handler(void *context, const struct sample *sample);

struct samples {
	VEC(struct sampled_event) events;
	u64 count;
	u64 lost;
	u64 throttles;	/* how often the kernel stopped sampling for a while */
	u64 first_time; /* U64_MAX if none is timed */

	/* In the order of time if @ordered, which costs more. */
	void (*visit)(struct samples *samples, bool ordered, sample_handler *handle, void *context);
	void (*free)(struct samples *samples);
};

#endif
