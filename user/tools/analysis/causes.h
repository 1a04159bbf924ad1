/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sets slow calls against typical ones, and names what made the difference. */
#ifndef SPT_TOOLS_ANALYSIS_CAUSES_H
#define SPT_TOOLS_ANALYSIS_CAUSES_H

#include "tools/analysis/call-profile.h"
#include "tools/analysis/call-tree.h"

enum cause_kind {
	CAUSE_BRANCH, /* went a way that it seldom goes */
	CAUSE_LOOP,   /* turned more often */
	CAUSE_CALLEE, /* did the same work more slowly */
	CAUSE_PAGE_FAULT,
	CAUSE_INTERRUPT,
	CAUSE_OFF_CPU,
};

struct slow_call {
	const struct call_profile *call_profile;
	u64 cost;  /* more than in a typical call */
	u64 count; /* how often it took the cause's arc */
};

struct cause {
	enum cause_kind kind;
	const struct arc *arc;
	VEC(const struct arc *) arcs; /* that one, and its like on other paths of calls */
	double usual_count;	      /* how often a typical call takes it */
	u64 cost;
	size_t rank; /* in the order in which the causes were found */
	VEC(struct slow_call) slow_calls;
};

/* What typical calls do with an arc: sums over all of them. */
struct arc_usage {
	u64 nr_calls;
	u64 count;
	struct cost cost;
};

struct comparison {
	const struct block *blocks;
	bool by_time;
	u64 usual;     /* the cost of a typical call */
	u64 margin;    /* by which a call must exceed that to be slow */
	u64 noise;     /* a cost up to this may be the clock's doing */
	bool is_alone; /* there is one call, and none to compare it with */
	/* The rest is zeroes to begin with. */
	u64 nr_typical;
	VEC(struct arc_usage)
	usages; /* the first is that of every arc which no typical call takes */
	VEC(u32) usage_of_arc;
	u32 nr_usages;
	VEC(struct cause) causes;
};

/* All the typical calls come first. */
void compare_typical(struct comparison *comparison, const struct call_profile *call_profile);
/* Adds the blames of the slow call @call_profile to @kept, which may be the same. */
void compare_slow(struct comparison *comparison, const struct call_profile *call_profile,
		  struct call_profile *kept);
/* Adds a slow call's blames to the causes. It must last as long as they do. */
void comparison_add(struct comparison *comparison, const struct call_profile *call_profile);
/* The costliest first, and the slow calls of each in the order in which they began. */
void comparison_sort(struct comparison *comparison);
void comparison_free(struct comparison *comparison);
/* Since 2.41, glibc makes every system call that may wait from these. Their caller tells which. */
bool is_cancellation_helper(const struct function *function);

#endif
