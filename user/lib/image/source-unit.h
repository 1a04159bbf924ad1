/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What a compiler recorded of a piece of code, in one form for DWARF and for Go's table. */
#ifndef SPT_LIB_IMAGE_SOURCE_UNIT_H
#define SPT_LIB_IMAGE_SOURCE_UNIT_H

#include "lib/base/address-map.h"

/* A row of a line table. It holds up to the next one's address. */
struct line_row {
	u64 address;
	const char *path; /* may be NULL */
	u32 sequence;	  /* index of its sequence's first row; set by source_unit_sort() */
	int line;
	u16 column;
	bool is_statement;
	bool ends_sequence;
};

/* The function that inlined copies were made from. Any of its texts may be NULL. */
struct source_origin {
	const char *name;
	const char *linker_name;
	char *qualified_name; /* with its namespaces and classes, if it has no linker's name */
	/* Where it was declared. */
	const char *path;
	int line;
};

/* A function, or a copy of one that was inlined. Any of its texts may be NULL. */
struct source_scope {
	const char *name; /* of an inlined copy, the plain name; else the linker's */
	/* Where the copy was called, or else where the function was declared. */
	const char *path;
	int line;
	size_t caller; /* 1 + the index of the earlier scope that it was inlined in; else 0 */
	const struct source_origin *origin; /* of an inlined copy in DWARF */
	/* Of a function only: the range with its entry. */
	u64 start;
	u64 end;
	bool returns_value;
};

struct source_unit {
	const char *name;      /* of its main source file; these three may be NULL */
	const char *directory; /* that the compiler ran in */
	const char *producer;
	VEC(struct line_row) rows; /* whole sequences, each in the order of its addresses */
	VEC(struct source_scope) scopes;
	VEC(struct source_origin *) origins;
	struct address_map scope_map; /* to indexes of scopes */
	struct address_map sequences; /* to the index of each one's first row */
};

/* For after the rows and scopes have been added. */
void source_unit_sort(struct source_unit *unit);
const struct line_row *source_unit_row(const struct source_unit *unit, u64 address);
/* The innermost. */
const struct source_scope *source_unit_scope(const struct source_unit *unit, u64 address);
void source_unit_free(struct source_unit *unit);

/* A line of source. Its strings have not been made printable. */
struct source_spot {
	const char *path;      /* as the compiler wrote it; NULL if it is unknown */
	const char *directory; /* that the compiler ran in; may be NULL */
	int line;
};

/* The path to show: relative to the compilation directory, if the file is under it. */
const char *source_short_path(struct source_spot spot);
/* For opening the file. The caller frees it. */
char *source_full_path(struct source_spot spot);

#endif
