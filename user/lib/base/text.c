// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the UTF-8 character at @text, or 0 if a terminal might act on it. */
static size_t printable_length(const u8 *text)
{
	size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;

	if (text[0] < 0x80)
		return text[0] >= ' ' && text[0] != 0x7f;
	/* c2 80 to c2 9f are the C1 controls. */
	if (text[0] < 0xc2 || text[0] > 0xf4 || (text[0] == 0xc2 && text[1] < 0xa0))
		return 0;
	/* Overlong forms, surrogates, and what lies past the last character. */
	if ((text[0] == 0xe0 && text[1] < 0xa0) || (text[0] == 0xed && text[1] > 0x9f) ||
	    (text[0] == 0xf0 && text[1] < 0x90) || (text[0] == 0xf4 && text[1] > 0x8f))
		return 0;
	for (size_t i = 1; i < length; i++)
		if ((text[i] & 0xc0) != 0x80)
			return 0;
	return length;
}

char *make_printable(char *text)
{
	for (char *at = text; *at;) {
		size_t length = printable_length((u8 *)at);

		if (length)
			at += length;
		else
			*at++ = '?';
	}
	return text;
}

bool parse_u64(const char *text, int base, u64 *value)
{
	char *end;

	/* Left to itself, strtoull() takes signs, spaces and octal. */
	if (!isxdigit((u8)text[0]))
		return false;
	if (!base)
		base = strncasecmp(text, "0x", 2) ? 10 : 16;
	errno = 0;
	*value = strtoull(text, &end, base);
	return !errno && !*end;
}

bool parse_s64(const char *text, s64 *value)
{
	bool negative = text[0] == '-';
	u64 magnitude;

	if (!parse_u64(text + negative, 0, &magnitude) || magnitude >> 63)
		return false;
	*value = negative ? -(s64)magnitude : (s64)magnitude;
	return true;
}

bool parse_list(const char *text, const char *separator, int base, u64 limit, size_t least,
		size_t most, u64 *values)
{
	__autofree char *copy = xstrdup(text);
	char *rest = copy;
	size_t count;

	for (count = 0; rest && count < most; count++)
		if (!parse_u64(strsep(&rest, separator), base, &values[count]) ||
		    values[count] > limit)
			return false;
	return !rest && count >= least;
}

bool parse_size(const char *text, u64 *bytes)
{
	static const char units[] = "KMG";
	char *suffix;
	u64 number = strtoull(text, &suffix, 10);
	const char *unit = *suffix ? strchr(units, toupper((u8)*suffix)) : NULL;

	if (!isdigit((u8)*text) || !number || number > U32_MAX)
		return false;
	*bytes = unit ? number << 10 * (unit - units + 1) : number;
	suffix += !!unit;
	return !*suffix || !strcasecmp(suffix, "B") || (unit && !strcasecmp(suffix, "iB"));
}

bool parse_cpu_list(const char *text, cpu_set_t *cpus)
{
	__autofree char *copy = xstrdup(text);

	for (char *rest = copy, *to; (to = strsep(&rest, ","));) {
		const char *from = strsep(&to, "-");
		u64 first, last;

		if (!parse_u64(from, 10, &first) || !parse_u64(to ?: from, 10, &last) ||
		    first > last || last >= CPU_SETSIZE)
			return false;
		for (; first <= last; first++)
			CPU_SET(first, cpus);
	}
	return true;
}

char *trim(char *text)
{
	size_t length;

	if (has_prefix(text, BYTE_ORDER_MARK))
		text += strlen(BYTE_ORDER_MARK);
	while (isspace((u8)*text))
		text++;
	length = strlen(text);
	while (length && isspace((u8)text[length - 1]))
		text[--length] = '\0';
	return text;
}

char *next_word(char **line)
{
	char *word = *line + strspn(*line, " \t"), *end = word + strcspn(word, " \t");

	*line = end + !!*end;
	*end = '\0';
	return word;
}

bool has_prefix(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool has_suffix(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && !strcmp(text + length - suffix_length, suffix);
}

bool matches_any(const char *const *patterns, const char *text)
{
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, text, 0))
			return true;
	return false;
}

struct size_text size_text(u64 bytes)
{
	const char *unit = "kMGTPE";
	double size = (double)bytes / 1000;
	struct size_text result;

	for (u64 rest = bytes / 1000; rest >= 1000; rest /= 1000) {
		size /= 1000;
		unit++;
	}
	if (bytes < 10000)
		snprintf(result.text, sizeof(result.text), "%llu byte%s", bytes, plural(bytes));
	else
		snprintf(result.text, sizeof(result.text), "%.1f %cB", size, *unit);
	return result;
}
