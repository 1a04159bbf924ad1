/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes the sync interval of a gap repeatedly, to find a change that makes the gap go away. */
#ifndef SPT_LIB_DIAGNOSE_EXPERIMENT_H
#define SPT_LIB_DIAGNOSE_EXPERIMENT_H

#include "lib/trace/gap-log.h"

struct trial {
	struct flow_worker *worker;
	const struct gap *gap;
	struct chunk interval;
	s64 budget; /* the bytes of trace that may still be parsed */
};

/* The caller frees its worker. */
void trial_init(struct trial *trial, struct flow *flow, const struct trace *trace,
		const struct gap_group *group);

/* Finds a mapping that really lies @shift bytes higher. Returns NULL if there is none. */
const struct mapping *trial_find_shift(struct trial *trial, const struct image *image, s64 *shift);
/* Finds one byte of the trace, near the gap, that should have another value. */
bool trial_find_bad_byte(struct trial *trial, size_t *offset);

#endif
