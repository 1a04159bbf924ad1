/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Standard output for listings of millions of lines, without printf(). A line is built in place:
 *
 *	char *at = line_begin();
 *	at = put_hex(at, address);
 *	line_end(at);
 */
#ifndef SPT_CONSOLE_OUTPUT_H
#define SPT_CONSOLE_OUTPUT_H

#include "lib/base/put.h"

#define MAX_LINE_SIZE	   (16 * KIB)
#define OUTPUT_BUFFER_SIZE (64 * KIB)

extern char output_buffer[OUTPUT_BUFFER_SIZE + MAX_LINE_SIZE];
extern char *output_end;

/* Ends the program if the output cannot be written. */
void output_flush(void);

static inline char *line_begin(void)
{
	return output_end;
}

static inline void line_end(char *at)
{
	*at = '\n';
	output_end = at + 1;
	if (unlikely(output_end >= output_buffer + OUTPUT_BUFFER_SIZE))
		output_flush();
}

#endif
