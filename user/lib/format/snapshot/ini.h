/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The .ini files of a snapshot, which tools on Linux and Windows write, and people edit. */
#ifndef SPT_LIB_FORMAT_SNAPSHOT_INI_H
#define SPT_LIB_FORMAT_SNAPSHOT_INI_H

#include "lib/base/vec.h"

struct ini_entry {
	const char *section; /* the same pointer for all entries under one heading */
	char *key;
	char *value;
	size_t line;
};

struct ini {
	char *path;
	char *text;
	VEC(struct ini_entry) entries;
};

/* Takes over @path. Free @ini even if this fails. */
int ini_read(struct ini *ini, char *path);
void ini_free(struct ini *ini);

/* Names match in any letter case. Both return NULL if there is no such entry. */
const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key);
const char *ini_text(const struct ini *ini, const char *section, const char *key);
/* Fails, and says why, unless the value is a number. */
int ini_number(const struct ini *ini, const struct ini_entry *entry, u64 *value);

/* The path of the file that an entry calls @name, whether or not it exists. The caller frees it. */
char *ini_resolve(const char *folder, const char *name);

#endif
