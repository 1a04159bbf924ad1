/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes the sync interval of a gap repeatedly, to find a change that makes the gap go away. */
#ifndef SPT_LIB_DIAGNOSE_EXPERIMENT_H
#define SPT_LIB_DIAGNOSE_EXPERIMENT_H

#include "lib/trace/gap-log.h"

struct lab {
	struct flow_worker *worker;
	const struct gap *gap;
	struct chunk interval;
	s64 budget; /* the bytes of trace that may still be parsed */
};

void lab_init(struct lab *lab, struct flow *flow, const struct trace *trace,
	      const struct gap_group *group);
void lab_free(struct lab *lab);

/* Finds a mapping that really lies @shift bytes higher. Returns NULL if there is none. */
const struct mapping *lab_find_shift(struct lab *lab, const struct image *image, s64 *shift);
/* Finds one byte of the trace, near the gap, that should have another value. */
bool lab_find_bad_byte(struct lab *lab, size_t *offset);

#endif
