/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How a symbol is shown, and the names under which a user may ask for it. For one thread only. */
#ifndef SPT_LIB_IMAGE_SYMBOL_NAMES_H
#define SPT_LIB_IMAGE_SYMBOL_NAMES_H

#include "lib/image/code-file.h"

/* Demangled, cut to MAX_SYMBOL_LENGTH and printable. The caller frees it. */
char *symbol_shown_name(const char *linker_name);
/* Sets whether long names are shortened from now on (see short-names.h). The default is no. */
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

#endif
