/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The exact profile of a trace: a view that gathers it, and shows it afterwards. */
#ifndef SPT_TOOLS_VIEWS_REPORT_H
#define SPT_TOOLS_VIEWS_REPORT_H

#include "tools/analysis/flat-counts.h"
#include "tools/analysis/group-profile.h"
#include "tools/analysis/hot-paths.h"
#include "tools/analysis/irqs-off.h"
#include "tools/analysis/latency.h"
#include "tools/analysis/profile.h"
#include "tools/analysis/thread-profile.h"
#include "tools/views/figures.h"

enum report_kind {
	REPORT_FUNCTIONS,
	REPORT_THREADS,
	REPORT_LIBRARIES,
	REPORT_LINES,
	REPORT_TREE,
	REPORT_CALLERS,
	REPORT_CALLEES,
	REPORT_IRQS_OFF, /* see irqs-off.h */
};

struct report_options {
	enum report_kind kind;
	enum profile_order order;
	struct selection subjects; /* the functions whose callers or callees are wanted */
	u64 top;		   /* how many rows; 0 for all */
	double least_share;	   /* of a path in the tree */
	bool samples;		   /* and not the trace beside them */
	bool json;
	bool raw_ticks;
	bool shows_inlined;
};

struct report {
	struct block_counts counts;  /* most kinds need only its stacks */
	struct flat_counts flat;     /* in place of those, for lines */
	struct timeline again;	     /* if that turns out not to be enough */
	struct functions *functions; /* of the one that is in use */
	const struct report_options *options;
	struct profile profile;
	struct call_tree tree;
	struct hot_paths hot_paths;
	struct group_profile groups;
	struct inlined_code source;
	struct inlined_totals inlined;
	struct thread_profile threads;
	VEC(struct latency) latencies; /* by function, of those that the selection names */
};

/* Whether the report finds the inlined functions by itself, and needs no frames for them. */
bool report_counts_inlined(const struct report_options *options, const struct selection *selection);
/* Returns the view to run. */
struct view *report_init(struct report *report, const struct report_options *options,
			 const struct trace *trace, const struct selection *selection);
/* For a timeline that has run, and decoded something. */
int report_show(struct report *report, const struct timeline *timeline);
void report_free(struct report *report);

/* What the report of samples shares with this one. */
const char *report_subject(enum report_kind kind);
/* Fails, and says so, if none of the subjects is among @functions. */
int report_check_subjects(const struct functions *functions, const struct report_options *options);
/* An empty one for the kind of report, if that has groups. */
struct group_profile report_groups(const struct report_options *options, struct profile *profile);
/* Adds the rows of those kinds that a tree gives, and puts all rows in order. */
void report_cut_tree(struct profile *profile, struct call_tree *tree,
		     const struct report_options *options);

/* For a timeline that has run. Shows the first @top sites. */
void show_irqs_off(struct irqs_off *irqs, enum unit unit, u64 top, bool json);

#endif
