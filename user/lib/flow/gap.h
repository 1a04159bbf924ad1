/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Trace that was lost or cannot be followed. It is an event with a cause, not an error. */
#ifndef SPT_LIB_FLOW_GAP_H
#define SPT_LIB_FLOW_GAP_H

#include "lib/base/util.h"

enum gap_cause {
	GAP_OVERFLOW,
	GAP_NO_CODE,
	GAP_MISMATCH,
	GAP_DAMAGED,
	GAP_START_LOST, /* the stream begins in the middle, as a wrapped ring does */
	GAP_OVERRUN,	/* the recorder did not keep up */
	GAP_NO_FIRMWARE,
	GAP_TOO_LONG,
	GAP_AARCH32,
	GAP_NO_PATH, /* the trace says that code ran, but not which */
	GAP_TRANSACTION,
	NR_GAP_CAUSES,
};

struct mapping;
struct space;

struct gap {
	enum gap_cause cause;
	const char *detail; /* a constant, or NULL */
	u64 offset;
	u64 sync;    /* the offset of the sync point before it */
	u64 address; /* the last one known, or 0 */
	u64 skipped; /* bytes of the stream */
	u64 absent;  /* bytes that never reached the stream, where that is known */
	const struct space *space;
	const struct mapping *mapping; /* of @address, or NULL */
};

#endif
