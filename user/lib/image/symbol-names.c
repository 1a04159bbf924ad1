// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <string.h>

/* libiberty has its own. */
#undef ARRAY_SIZE

#include "lib/base/text.h"
#include "lib/image/symbol-names.h"

#define ELLIPSIS   "..."
#define DIGITS	   "0123456789"
#define FULL_STYLE (DMGL_AUTO | DMGL_ANSI | DMGL_PARAMS)

/* What compilers put after a '.' to name a copy of a function. Numbers may follow each. */
static const char *const clone_suffixes[] = {
	"constprop", "isra",  "part",	     "lto_priv",    "localalias", "clone",
	"simdclone", "llvm",  "__uniq",	     "specialized", "argprom",	  "argelim",
	"cfi",	     "abi0",  "abiinternal", "default",	    "arch_*",	  "avx*",
	"sse*",	     "ssse3", "fma*",	     "bmi*",	    "popcnt",	  NULL,
};

/* The C library's indirect function NAME runs as __NAME_VARIANT, which suits the processor. */
static const char *const processor_variants[] = { "_sse",  "_ssse", "_avx", "_evex",
						  "_erms", "_fma",  "_ia32" };

static bool shortens_names;

void symbol_names_shorten(bool shorten)
{
	shortens_names = shorten;
}

bool symbol_names_are_short(void)
{
	return shortens_names;
}

static char *name_for_people(const char *linker_name, bool shorten)
{
	/* What follows an '@' is no part of the mangled name: "@plt". */
	const char *suffix = strchrnul(linker_name, '@');
	__autofree char *mangled = xasprintf("%.*s", (int)(suffix - linker_name), linker_name);
	__autofree char *plain = cplus_demangle(mangled, FULL_STYLE), *shorter = NULL;
	char *name;

	if (shorten && is_long_name(plain ?: mangled)) {
		__autofree char *bare = cplus_demangle(mangled, FULL_STYLE | DMGL_RET_DROP);

		shorter = short_name(plain ?: mangled, bare ?: plain ?: mangled);
	}
	name = xasprintf("%s%s", shorter ?: plain ?: mangled, suffix);
	if (strlen(name) > MAX_SYMBOL_LENGTH)
		memcpy(name + MAX_SYMBOL_LENGTH - strlen(ELLIPSIS), ELLIPSIS, sizeof(ELLIPSIS));
	return make_printable(name);
}

char *symbol_shown_name(const char *linker_name)
{
	return name_for_people(linker_name, shortens_names);
}

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, DIGITS)];
}

/* A number alone is a suffix too, but not in Go's "main.f.func1.2", which is another function. */
static void cut_clone_suffixes(char *name)
{
	__autofree char *rest = xstrdup(name);

	for (char *dot; (dot = strrchr(rest, '.')) && dot > rest;) {
		bool is_last = dot == strchr(rest, '.');

		if (matches_any(clone_suffixes, dot + 1) || (is_last && is_number(dot + 1)))
			name[dot - rest] = '\0';
		else if (!is_number(dot + 1))
			break;
		*dot = '\0';
	}
}

/* OCaml numbers its functions: "camlList__map_233". */
static void cut_ocaml_number(char *name)
{
	char *last = strrchr(name, '_');

	if (has_prefix(name, "caml") && isupper((u8)name[4]) && last && is_number(last + 1))
		*last = '\0';
}

/*
 * Removes the brackets after an identifier, with their contents: C++'s "<int>" and "[abi:cxx11]",
 * Rust's "::<u8>" and Go's "[...]". Rust's "<T as Trait>::f" follows no identifier, and stays.
 */
static char *without_arguments(const char *name, const char *brackets)
{
	char *plain = xstrdup(name), *out = plain;
	unsigned int depth = 0;

	for (const char *at = name; *at; at++) {
		bool is_operator = out - plain >= 8 && !strncmp(out - 8, "operator", 8);
		bool after_path = out - plain > 2 && !strncmp(out - 2, "::", 2);
		bool after_name = out > plain && (isalnum((u8)out[-1]) || out[-1] == '_');

		if (depth) {
			depth += *at == brackets[0];
			depth -= *at == brackets[1] && at[-1] != '-';
		} else if (*at == brackets[0] && !is_operator && (after_name || after_path)) {
			out -= after_path ? 2 : 0;
			depth = 1;
		} else {
			*out++ = *at;
		}
	}
	*out = '\0';
	return plain;
}

/* Turns "box<long>::get<int>" into "box<long>::get". NULL if it does not end in arguments. */
static char *without_last_arguments(const char *name)
{
	size_t length = strlen(name);
	unsigned int depth = 0;

	if (!has_suffix(name, ">"))
		return NULL;
	do {
		length--;
		depth += (name[length] == '>') - (name[length] == '<');
	} while (depth && length);
	/* A space separates the arguments from "operator<<". */
	return length ? xasprintf("%.*s", (int)length - (name[length - 1] == ' '), name) : NULL;
}

/* Takes over @spelling, which may be NULL. */
static void add_spelling(struct symbol_spellings *spellings, char *spelling)
{
	bool is_new = spelling;

	for (size_t i = 0; is_new && i < spellings->list.count; i++)
		is_new = strcmp(spellings->list.items[i], spelling) != 0;
	if (is_new)
		*vec_push(&spellings->list) = spelling;
	else
		free(spelling);
}

/* The same, and it adds the shorter forms too. */
static void add_forms(struct symbol_spellings *spellings, char *spelling)
{
	char *untagged;

	if (!spelling)
		return;
	untagged = without_arguments(spelling, "[]");
	add_spelling(spellings, without_arguments(untagged, "<>"));
	add_spelling(spellings, without_last_arguments(untagged));
	add_spelling(spellings, untagged);
	add_spelling(spellings, spelling);
}

static char *indirect_function_of(const char *name)
{
	for (size_t i = 0; has_prefix(name, "__") && i < ARRAY_SIZE(processor_variants); i++) {
		const char *variant = strstr(name + 2, processor_variants[i]);

		if (variant)
			return xasprintf("%.*s", (int)(variant - name - 2), name + 2);
	}
	return NULL;
}

static void add_spellings(struct symbol_spellings *spellings, const char *linker_name)
{
	__autofree char *name = xstrdup(linker_name);
	__autofree char *full = NULL;

	add_spelling(spellings, name_for_people(name, false));
	if (is_long_name(*vec_last(&spellings->list)))
		add_spelling(spellings, name_for_people(name, true));
	/* A stub is not the function that it leads to. */
	if (has_suffix(name, "@plt"))
		return;
	cut_clone_suffixes(name);
	full = cplus_demangle(name, FULL_STYLE);
	if (!full) {
		add_spelling(spellings, indirect_function_of(name));
		add_forms(spellings, xstrdup(name));
		cut_ocaml_number(name);
		add_spelling(spellings, xstrdup(name));
		/* A JIT compiler may give a name that has been demangled already. */
		if (strchr(name, '(') > name && isalnum((u8)strchr(name, '(')[-1]))
			add_spelling(spellings, xasprintf("%.*s", (int)strcspn(name, "("), name));
		return;
	}
	/* Any suffix that is left marks a part of a function, such as ".cold". */
	if (strstr(full, " [clone ."))
		return;
	add_spelling(spellings, xstrdup(full));
	add_forms(spellings, cplus_demangle(name, FULL_STYLE | DMGL_RET_DROP));
	add_forms(spellings, cplus_demangle(name, FULL_STYLE & ~DMGL_PARAMS));
	/* With Rust's hash, which tells the instances of a generic function apart. */
	add_spelling(spellings, cplus_demangle(name, DMGL_RUST | DMGL_VERBOSE));
}

/* The spellings are cached, since callers match every frame or sample. */
static const struct symbol_spellings *spellings_of(const struct symbol *symbol)
{
	struct symbol_spellings *spellings = symbol->spellings;

	if (spellings)
		return spellings;
	spellings = xcalloc(1, sizeof(*spellings));
	((struct symbol *)symbol)->spellings = spellings;
	for (u32 i = 0; i < symbol->nr_linker_names; i++) {
		add_spellings(spellings, symbol->linker_names[i]);
		spellings->nr_own = spellings->nr_own ?: spellings->list.count;
	}
	return spellings;
}

enum name_match symbol_match(const struct symbol *symbol, const char *wanted)
{
	const struct symbol_spellings *spellings;

	if (!symbol->nr_linker_names)
		return MATCH_NONE;
	spellings = spellings_of(symbol);
	/* Compare literally too: as a pattern, "operator[]" does not match itself. */
	for (size_t i = 0; i < spellings->list.count; i++)
		if (!strcmp(wanted, spellings->list.items[i]) ||
		    !fnmatch(wanted, spellings->list.items[i], 0))
			return i < spellings->nr_own ? MATCH_OWN : MATCH_ALIAS;
	for (u32 i = 0; i < symbol->nr_linker_names; i++)
		if (!strcmp(wanted, symbol->linker_names[i]))
			return i ? MATCH_ALIAS : MATCH_OWN;
	return MATCH_NONE;
}

void symbol_free_names(struct symbol *symbol)
{
	free(symbol->name);
	if (!symbol->spellings)
		return;
	vec_free_each(&symbol->spellings->list, spelling, free(*spelling));
	free(symbol->spellings);
}
