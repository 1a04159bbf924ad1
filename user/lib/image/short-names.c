// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>

#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"
#include "lib/image/symbol-names.h"

#define ELLIPSIS     "..."
#define CLONE_SUFFIX " [clone ."
#define HASH_DIGITS  "0123456789abcdefghijklmnopqrstuvwxyz"
#define HASH_LENGTH  6
#define ROOM	     (MAX_SHORT_NAME - HASH_LENGTH - 1)
/* Arguments that are nested more deeply never fit. */
#define MAX_DEPTH 8

/* The standard libraries' own shorter names. They are applied in this order. */
static const char *const synonyms[][2] = {
	{ "std::__cxx11::", "std::" },
	{ "std::__1::", "std::" },
	{ "[abi:cxx11]", "" },
	{ "std::basic_string<char, std::char_traits<char>, std::allocator<char> >", "std::string" },
	{ "std::basic_string_view<char, std::char_traits<char> >", "std::string_view" },
	{ "std::basic_ostream<char, std::char_traits<char> >", "std::ostream" },
	{ "std::basic_istream<char, std::char_traits<char> >", "std::istream" },
	{ " >", ">" },
};

static size_t length_without_clone(const char *name)
{
	const char *clone = strstr(name, CLONE_SUFFIX);

	return clone ? (size_t)(clone - name) : strlen(name);
}

/* A name without brackets or "::" is left alone, however long: its author chose it. */
bool is_long_name(const char *name)
{
	return length_without_clone(name) > MAX_SHORT_NAME &&
	       (strpbrk(name, "<(") || strstr(name, "::"));
}

/* Replaces every @text in @name. @shorter must not be longer than @text. */
static void replace(char *name, const char *text, const char *shorter)
{
	const char *at = name;
	char *out = name;

	for (const char *found; (found = strstr(at, text)); at = found + strlen(text)) {
		out = (char *)memmove(out, at, found - at) + (found - at);
		out = mempcpy(out, shorter, strlen(shorter));
	}
	memmove(out, at, strlen(at) + 1);
}

static bool is_in_word(char c)
{
	return isalnum((u8)c) || c == '_';
}

/* The length of the token at @at. "operator<" and "->" are single tokens, not brackets. */
static size_t token_length(const char *at)
{
	size_t length = 0;

	while (is_in_word(at[length]))
		length++;
	if (length != strlen("operator") || !has_prefix(at, "operator"))
		return length ?: at[0] == '-' && at[1] == '>' ? 2 : 1;
	if (has_prefix(at + length, "()") || has_prefix(at + length, "[]"))
		return length + 2;
	length += strspn(at + length, "<>=-");
	return length + has_prefix(at + length, " <");
}

/* In brackets, "std::vector" becomes "vector". */
static void drop_inner_paths(char *name)
{
	unsigned int depth = 0;
	char *out = name;

	replace(name, "<(anonymous namespace)::", "<");
	replace(name, "((anonymous namespace)::", "(");
	replace(name, ", (anonymous namespace)::", ", ");
	for (const char *at = name; *at;) {
		size_t length = token_length(at);

		depth += *at == '<' || *at == '(';
		depth -= depth && (*at == '>' || *at == ')');
		if (depth && is_in_word(*at) && has_prefix(at + length, "::") &&
		    is_in_word(at[length + 2]) && out[-1] != ':') {
			at += length + 2;
			continue;
		}
		out = (char *)memmove(out, at, length) + length;
		at += length;
	}
	*out = '\0';
}

/* Rust's "<T as Trait>::f" and "(anonymous namespace)" follow no name, and are not arguments. */
static bool opens_arguments(const char *name, const char *at)
{
	if (at == name)
		return false;
	return at[-1] == ':' ? *at == '<' && !has_prefix(at, "<impl ") : !strchr("<(,&", at[-1]);
}

/* Replaces by "..." each argument list that opens with @bracket, inside exactly @outer others. */
static void drop_arguments(char *name, char bracket, unsigned int outer)
{
	__autofree char *original = xstrdup(name);
	__autovec VEC(const char *) open = {};
	const char *dropped = NULL;
	unsigned int depth = 0;
	char *out = name;

	for (const char *at = original; *at;) {
		size_t length = token_length(at);

		if (open.count && *at == (**vec_last(&open) == '<' ? '>' : ')')) {
			const char *start = open.items[--open.count];

			depth -= opens_arguments(original, start);
			if (start == dropped && at - start > (long)strlen(ELLIPSIS) + 1)
				out = mempcpy(out - (at - start - 1), ELLIPSIS, strlen(ELLIPSIS));
		} else if (*at == '<' || *at == '(') {
			*vec_push(&open) = at;
			if (opens_arguments(original, at) && depth++ == outer && *at == bracket)
				dropped = at;
		}
		out = mempcpy(out, at, length);
		at += length;
	}
	*out = '\0';
}

char *short_name(const char *whole, const char *bare)
{
	__autofree char *name = xasprintf("%.*s", (int)length_without_clone(bare), bare);
	u64 hash = hash_bytes(whole, length_without_clone(whole));
	char digits[HASH_LENGTH + 1] = "";
	size_t excess;

	for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++)
		replace(name, synonyms[i][0], synonyms[i][1]);
	if (strlen(name) > ROOM)
		drop_inner_paths(name);
	for (unsigned int step = 2 * MAX_DEPTH; step-- && strlen(name) > ROOM;)
		drop_arguments(name, step % 2 ? '<' : '(', step / 2);
	for (int i = 0; i < HASH_LENGTH; i++, hash /= strlen(HASH_DIGITS))
		digits[i] = HASH_DIGITS[hash % strlen(HASH_DIGITS)];
	/* If it is still too long, keep the end, which is the most specific part. */
	excess = strlen(name) > ROOM ? strlen(name) - ROOM + strlen(ELLIPSIS) : 0;
	return xasprintf("%s%s#%s%s", excess ? ELLIPSIS : "", name + excess, digits,
			 whole + length_without_clone(whole));
}
