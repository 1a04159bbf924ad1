/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Parses and sanitises text from users and files. */
#ifndef SPT_LIB_BASE_TEXT_H
#define SPT_LIB_BASE_TEXT_H

#include <sched.h>

#include "lib/base/util.h"

/* Replaces control characters and invalid UTF-8 with '?', in place. Returns @text. */
char *make_printable(char *text);

/* Each takes the whole of @text or fails. A @base of 0 means decimal, or hex after "0x". */
bool parse_u64(const char *text, int base, u64 *value);
bool parse_s64(const char *text, s64 *value);
/* Parses from @least to @most numbers, none above @limit, with @separator between them. */
bool parse_list(const char *text, const char *separator, int base, u64 limit, size_t least,
		size_t most, u64 *values);
/* Such as "4096", "512K" or "64MiB"; never 0. */
bool parse_size(const char *text, u64 *bytes);
/* Adds to @cpus a list such as "0,4-7". */
bool parse_cpu_list(const char *text, cpu_set_t *cpus);

/* Trims spaces and line ends from both ends, and a byte-order mark from the start. */
char *trim(char *text);

/* Takes the first word of *@line, after any spaces and tabs. Empty at the end of the line. */
char *next_word(char **line);

bool has_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
/* @patterns are shell patterns, and end with NULL. */
bool matches_any(const char *const *patterns, const char *text);

struct size_text {
	char text[16];
};

/* For people: "1 byte", "12.3 MB". */
struct size_text size_text(u64 bytes);

static inline const char *plural(u64 count)
{
	return count == 1 ? "" : "s";
}

#endif
