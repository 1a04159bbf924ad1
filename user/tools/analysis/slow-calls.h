/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A view that compares the slowest calls of a function with a fair sample of the typical ones. It
 * first takes only the lengths of the calls, which is quick. It then goes back for the profiles of the
 * typical calls, and once more for those of the slow ones.
 */
#ifndef SPT_TOOLS_ANALYSIS_SLOW_CALLS_H
#define SPT_TOOLS_ANALYSIS_SLOW_CALLS_H

#include "tools/analysis/call-order.h"
#include "tools/analysis/call-paths.h"
#include "tools/analysis/causes.h"
#include "tools/analysis/latency.h"
#include "tools/analysis/replay.h"
#include "tools/analysis/shortlist.h"
#include "lib/calls/inlined.h"

#define MAX_SLOWEST 10000

struct slow_calls_request {
	bool by_time;
	size_t limit; /* on how many of the slowest are explained */
	/*
	 * A call is slow if it costs more than @threshold. If that is 0, it must stand out from the
	 * spread of the calls, and from the @resolution of the clock. If that is 0 too, or the trace
	 * counts cycles, the usual distance between timestamps is taken.
	 */
	u64 threshold;
	u64 resolution;
	/* If set, the view gives up at its end if an inlined copy of the function has run. */
	struct inlined_code *inlined;
};

/* What is known of the outermost selected call on a stack. */
struct open_call {
	/* In the first pass. */
	struct measured_call call;
	u64 number;
	struct call_ticket ticket; /* while that is 0 */
	/* In the others. */
	struct call_profile *kept; /* if it is followed */
	u64 next_kept;		   /* no kept call begins before so many instructions */
};

struct wanted_call {
	struct call_identity identity;
	struct call_profile *call;
	bool has_begun;
};

struct slow_calls {
	struct stacks stacks;
	struct slow_calls_request request;
	void (*end_stacks)(struct view *view);
	bool has_given_up;
	enum {
		FOLLOWS_ALL, /* where the view cannot go back */
		FOLLOWS_NONE,
		FOLLOWS_TYPICAL,
		FOLLOWS_SLOW,
	} follows;
	struct replay replay;
	struct call_order order;
	VEC(struct open_call) open;   /* by stack */
	VEC(struct wanted_call) kept; /* the calls to follow, by their identities */
	size_t nr_followed;	      /* that have begun and not ended */
	struct call_profile_tracker tracker;
	struct call_paths paths;
	struct latency latency;
	struct partial_calls partial;
	struct shortlist slowest;
	struct shortlist sample;
	/* The results, if there is a whole call. */
	u64 threshold;
	u64 nr_slow;
	u64 nr_explained;
	u64 nr_slow_partial;
	struct comparison comparison;
};

/* Returns the view to run, with a selection that names the function. */
struct view *slow_calls_init(struct slow_calls *calls, const struct slow_calls_request *request);
void slow_calls_free(struct slow_calls *calls);

#endif
