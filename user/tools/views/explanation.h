/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Says why some calls of a function were slow. */
#ifndef SPT_TOOLS_VIEWS_EXPLANATION_H
#define SPT_TOOLS_VIEWS_EXPLANATION_H

#include "lib/image/source-lines.h"
#include "tools/analysis/slow-calls.h"
#include "tools/views/figures.h"

/* Call after slow_calls_compare(). @unit is the unit of the values that were compared. */
void show_explanation(struct slow_calls *calls, const char *name, enum unit unit, bool json);

/* The user's own lines that led to @cause. No text is printed for a line that it is at. */
void show_own_lines(struct source_lines *lines, struct stacks *stacks, const struct cause *cause);
json_t *own_lines_json(struct source_lines *lines, struct stacks *stacks,
		       const struct cause *cause);

#endif
