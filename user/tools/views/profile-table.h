/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shows a profile, as a table or as JSON lines. */
#ifndef SPT_TOOLS_VIEWS_PROFILE_TABLE_H
#define SPT_TOOLS_VIEWS_PROFILE_TABLE_H

#include "tools/analysis/profile.h"
#include "tools/views/figures.h"

struct table_style {
	const struct trace *trace;
	enum unit unit;
	enum profile_order order; /* the share is of this */
	const char *subject;	  /* the heading of the last column */
	const char *counted;	  /* that of the calls */
	bool is_tree;
};

void show_profile_heading(const struct table_style *style);
void show_profile_row(const struct table_style *style, const struct profile *profile,
		      const struct profile_row *row);
json_t *profile_row_json(const struct table_style *style, const struct profile_row *row);
/* The last column of a row, and the members that say the same in JSON. */
void show_row_subject(const struct profile_row *row);
json_t *row_subject_json(const struct profile_row *row);

#endif
