/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds and reads the files of source that debugging information names. For one thread only. */
#ifndef SPT_LIB_IMAGE_SOURCE_TEXT_H
#define SPT_LIB_IMAGE_SOURCE_TEXT_H

#include "lib/base/table.h"
#include "lib/image/code-file.h"
#include "lib/image/source-unit.h"

/* A longer line is cut. */
#define MAX_SOURCE_LINE 1000

/* All zeroes to begin with, but for @folder. */
struct source_texts {
	const char *folder; /* that the sources have been moved to; may be NULL */
	struct table files;
	unsigned int nr_missed;
};

/*
 * The line at @spot, which is in the source of @code: printable, and with spaces for tabs. NULL if
 * there is none; a notice says why. The caller frees it.
 */
char *source_text_at(struct source_texts *texts, const struct code_file *code,
		     struct source_spot spot);
void source_texts_free(struct source_texts *texts);

#endif
