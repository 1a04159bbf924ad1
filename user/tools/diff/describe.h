/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Describes a thread's position by its functions and source lines. */
#ifndef SPT_TOOLS_DIFF_DESCRIBE_H
#define SPT_TOOLS_DIFF_DESCRIBE_H

#include "tools/diff/compare.h"
#include "lib/image/source-lines.h"

struct source_place {
	const char *function;
	/* NULL without debugging information. Neither string is sanitised for printing. */
	const char *file;
	int line;
	const struct code_file *code;
	u64 offset;  /* in that file */
	bool is_own; /* it is the innermost frame in the user's own source */
};

struct description {
	const char *action;		/* "taken", "not taken", "indirect", "enter" or "end" */
	struct source_place target;	/* of a branch; its function is NULL if there is none */
	VEC(struct source_place) stack; /* the innermost first, with inlined functions */
	bool timed;
	u64 nanoseconds;
};

/* The strings last as long as @lines and @run. The caller frees the stack. */
struct description describe_position(struct source_lines *lines, struct run *run,
				     const struct position *position);
/* NULL if no frame is known to be in the user's own source. */
const struct source_place *own_frame(const struct description *description);

#endif
