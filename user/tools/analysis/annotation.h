/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One function's instructions and lines of source, each with what it cost. Those that did not run
 * are there too. A line's figures include the code that was inlined at it.
 */
#ifndef SPT_TOOLS_ANALYSIS_ANNOTATION_H
#define SPT_TOOLS_ANALYSIS_ANNOTATION_H

#include "lib/image/source-text.h"
#include "tools/analysis/code-profile.h"

struct annotated_instruction {
	struct instruction_profile profile; /* if it never ran, its block is one nearby */
	u64 address;
	struct source_spot line;	  /* in the annotated function */
	const struct inlined_copy *outer; /* that function's inlined copy, if any */
	const struct inlined_copy *inner; /* the innermost copy that it is in */
	u64 entries; /* its runs, less those that came from within the same inlined call */
	/* These point into the code profile. */
	const struct call_arc *calls;
	size_t nr_calls;
	const struct jump_arc *jumps;
	size_t nr_jumps;
	struct cost called; /* the sum of its calls. In a recursion, each level counts. */
};

struct annotated_line {
	struct source_spot spot;
	char *text;    /* printable; NULL if the source was not found */
	bool has_code; /* else it is shown only as context */
	u64 runs;
	struct cost self;
	struct cost called;
};

struct annotation {
	const char *name;
	struct code_file *file;
	/* One of these two is set. */
	const struct function *function;
	const struct inlined_function *inlined;
	struct cost self; /* the sum of its instructions */
	VEC(struct annotated_instruction) instructions;
	VEC(struct annotated_line)
	lines; /* by file and number; empty without debugging information */
};

struct annotations {
	VEC(struct annotation) list;
};

/* Call after code_profile_settle(). @function is a non-inlined function of @profile's stacks. */
struct annotation annotate_function(struct code_profile *profile, const struct function *function,
				    struct source_texts *texts);
/* The functions that have one of the @names, inlined or not; the costliest first. */
struct annotations annotate_named(struct code_profile *profile, const struct selection *names,
				  struct source_texts *texts);
/* Adds only the inlined ones to @found. */
void annotate_inlined(struct code_profile *profile, const struct selection *names,
		      struct source_texts *texts, struct annotations *found);
void annotation_disassemble(const struct code_profile *profile,
			    const struct annotated_instruction *instruction, char *text,
			    size_t size);
void annotation_free(struct annotation *annotation);

#endif
