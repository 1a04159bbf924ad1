/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * JSON lines on standard output, through jansson:
 *
 *	json_line(json_pack("{s:o, s:I}", "function", json_text(name), "calls", calls));
 */
#ifndef SPT_CONSOLE_JSON_H
#define SPT_CONSOLE_JSON_H

#include <jansson.h>

/* Takes any bytes; what is not printable becomes '?'. NULL gives null. */
json_t *json_text(const char *text);
/* Prints @value and frees it. It is buffered as console/output.h's lines are. */
void json_line(json_t *value);

#endif
