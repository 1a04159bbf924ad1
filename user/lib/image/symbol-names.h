/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How a symbol is shown, and the names under which a user may ask for it. For one thread only. */
#ifndef SPT_LIB_IMAGE_SYMBOL_NAMES_H
#define SPT_LIB_IMAGE_SYMBOL_NAMES_H

#include "lib/image/code-file.h"

/* Demangled, cut to MAX_SYMBOL_LENGTH and printable. The caller frees it. */
char *symbol_shown_name(const char *linker_name);
/* Sets whether long names are shortened from now on. The default is no. */
void symbol_names_shorten(bool shorten);
bool symbol_names_are_short(void);
/* Frees its shown name and its spellings. */
void symbol_free_names(struct symbol *symbol);

enum name_match {
	MATCH_NONE,
	MATCH_ALIAS, /* another symbol with the same code */
	MATCH_OWN,
};

/*
 * Whether the name or shell pattern @wanted means @symbol, which is from code_file_symbol(). It may
 * leave out what the compiler added to the name in the source: the return type, the parameters,
 * the arguments of templates, and the suffix of a clone.
 */
enum name_match symbol_match(const struct symbol *symbol, const char *wanted);

/* Shortens the long names that templates and generics give, so that they fit a line. */

/* Not counting a suffix such as " [clone .isra.0]", which is kept. */
#define MAX_SHORT_NAME 80

bool is_long_name(const char *name);
/*
 * Shortens @bare, which is the name @whole, perhaps without its return type. The result ends with
 * '#' and a hash of @whole, so it is still unique, and the same in each run. The caller frees it.
 */
char *short_name(const char *whole, const char *bare);

#endif
