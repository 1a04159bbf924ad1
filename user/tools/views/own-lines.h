/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The lines of the user's own source by which slow calls came to a cause, such as a sort's loop. */
#ifndef SPT_TOOLS_VIEWS_OWN_LINES_H
#define SPT_TOOLS_VIEWS_OWN_LINES_H

#include "console/json.h"
#include "lib/image/source-lines.h"
#include "tools/analysis/causes.h"

/* Prints nothing if the cause itself is at such a line, or if there is none. */
void show_own_lines(struct source_lines *lines, struct stacks *stacks, const struct cause *cause);
json_t *own_lines_json(struct source_lines *lines, struct stacks *stacks,
		       const struct cause *cause);

#endif
