/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Colour and a pager for results. Neither has any effect unless standard output is a terminal. */
#ifndef SPT_CONSOLE_TERMINAL_H
#define SPT_CONSOLE_TERMINAL_H
#include "lib/base/util.h"

enum colour {
	COLOUR_NONE, /* ends any other */
	COLOUR_BOLD,
	COLOUR_DIM,
	COLOUR_RED,
	COLOUR_GREEN,
	COLOUR_CYAN,
};

/* A command asks for these before it decodes. */
void terminal_use_colour(void);
void terminal_use_pager(void);
/*
 * Results are about to be written: ends the line of progress, and starts the pager. Until then,
 * messages reach the terminal directly. output_flush() calls it; a user of stdio must do so itself.
 */
void terminal_begin_results(void);

/* Prints @text, which need not be printable, as the only "%s" of @format. */
void print_text(const char *format, const char *text);
/* The escape sequence, or "" without colour. */
const char *colour(enum colour which);

/* Clears what progress_show() has shown, for good. */
void progress_end(void);

#endif
