/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns a trace into a file for another tool. */
#ifndef SPT_TOOLS_EXPORT_EXPORT_H
#define SPT_TOOLS_EXPORT_EXPORT_H

#include "lib/merge/timeline.h"

/* What a flame graph's widths stand for. */
enum weight {
	WEIGHT_INSTRUCTIONS,
	WEIGHT_TIME,
	WEIGHT_CALLS,
};

/* Shell patterns for the full paths of source files. */
struct source_filter {
	VEC(const char *) included; /* empty for all */
	VEC(const char *) excluded;
};

struct export_options {
	FILE *out; /* the caller checks it for write errors */
	const char *out_name;
	const struct trace *trace;
	const char *capture_name;
	/* The options and capture, if any, for a command that exports this trace again. */
	char *const *repeated;
	size_t nr_repeated;
	const char *capture_path;
	u64 max_size; /* 0 for no limit */
	bool is_size_given;
	enum weight weight;
	u64 period;	/* taken branches from one sample to the next */
	u64 stack_size; /* branches that a sample holds */
	const struct selection *selection;
	bool shows_inlined;
	bool shows_sources;
	const char *source_folder;
	struct source_filter sources;
};

struct exporter {
	struct view *view;
	/* Called after the timeline has run, even if the view never began. Frees the exporter. */
	int (*finish)(struct exporter *exporter, const struct timeline *timeline);
};

#define MAX_BRANCH_STACK 1024

/* @options outlast the exporter. NULL on failure. */
struct exporter *callgrind_exporter(const struct export_options *options);
struct exporter *folded_exporter(const struct export_options *options);
struct exporter *html_exporter(const struct export_options *options);
struct exporter *lcov_exporter(const struct export_options *options);
struct exporter *perf_exporter(const struct export_options *options);
struct exporter *perfetto_exporter(const struct export_options *options);

/* For an input that has samples and no trace. Returns how many were selected. */
u64 fold_samples(const struct export_options *options);

#endif
