/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shows annotated functions, as text or as JSON lines. */
#ifndef SPT_TOOLS_VIEWS_ANNOTATION_H
#define SPT_TOOLS_VIEWS_ANNOTATION_H

#include "tools/analysis/annotation.h"
#include "tools/views/figures.h"

struct annotation_style {
	struct code_profile *profile;
	struct source_texts *texts;
	const struct trace *trace;
	enum unit unit;
	bool shows_source;
	bool shows_instructions;
};

void show_annotation(const struct annotation_style *style, const struct annotation *annotation);
void show_annotation_json(const struct annotation_style *style,
			  const struct annotation *annotation);

#endif
