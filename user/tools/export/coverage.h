/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Computes source coverage from the executed instructions and a file's debugging information. */
#ifndef SPT_TOOLS_EXPORT_COVERAGE_H
#define SPT_TOOLS_EXPORT_COVERAGE_H

#include "lib/image/source-lines.h"
#include "tools/export/export.h"

struct instruction_count {
	u64 offset;
	u64 runs;
	u64 outcomes[2]; /* of a conditional branch: not taken, taken */
};

struct executed_code {
	struct code_file *file;
	enum code_mode mode;
	VEC(struct instruction_count) counts; /* by offset */
};

/* In the order in which a tracefile lists them. */
enum point_kind {
	POINT_FUNCTION,
	POINT_BRANCH,
	POINT_LINE,
};

/* A place in the source that can be covered. */
struct cover_point {
	const char *path;
	enum point_kind kind;
	int line;
	const char *function; /* mangled; only of a POINT_FUNCTION */
	struct instruction_count count;
	u64 owner; /* the offset of the function that holds the code */
};

struct coverage {
	const struct source_filter *filter;
	VEC(struct cover_point) points; /* by path, kind and line */
	struct table paths;
	size_t nr_lost_paths;	  /* source files that do not exist */
	size_t nr_unwanted_paths; /* that the filter leaves out */
	size_t nr_folded;	  /* executed functions that share code with another */
};

/* Zero @coverage and set its filter first. It stays empty if there is no debugging information. */
void coverage_read(struct coverage *coverage, struct source_lines *lines,
		   const struct executed_code *code);
void coverage_free(struct coverage *coverage);

/* @path is a full one. */
bool source_filter_admits(const struct source_filter *filter, const char *path);

#endif
