/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Gives samples their threads and names, and applies the selection to them. */
#ifndef SPT_LIB_MERGE_SAMPLES_H
#define SPT_LIB_MERGE_SAMPLES_H

#include "lib/trace/names.h"
#include "lib/merge/timeline.h"

struct location {
	u64 address;
	bool is_return; /* the instruction of interest ends at @address */
	struct place place;
	const struct mapping *mapping; /* or NULL */
};

struct located_sample {
	const struct sample *sample;
	struct moment now; /* its stream has only a name and a CPU */
	/* Innermost first, and limited to the selection's functions and depth. */
	const struct location *frames;
	size_t nr_frames;
};

/* @sample is valid only during the call, but its places, mappings and space stay valid. */
typedef void located_sample_handler(void *context, const struct located_sample *sample);

static inline bool has_samples(const struct trace *trace)
{
	return trace->capture.samples && trace->capture.samples->count;
}

/* Whether the capture was sampled and has no trace streams. */
static inline bool is_sampled(const struct trace *trace)
{
	return trace->capture.samples && !trace->capture.streams.count;
}

/* Returns how many were selected. @handle may be NULL, to count only. */
u64 samples_run(const struct trace *trace, const struct selection *selection, bool ordered,
		located_sample_handler *handle, void *context);
/* Looks up another address in the sample's context, such as that of one of its branches. */
struct location sample_locate(const struct trace *trace, const struct located_sample *sample,
			      u64 address);

#endif
